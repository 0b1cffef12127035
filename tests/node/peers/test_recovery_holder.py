import os

import pytest

from node.peers.transport import Unreachable, dial
from protocol import recovery
from protocol.primitives import encode
from protocol.recovery import Call, Challenge, Fetch, Holdings, Secret
from tests.node.peers.nodes import address_of, invite, personal


@pytest.mark.parametrize("caller", ["stranger", "relay", "old code"])
async def test_a_caller_without_the_code_gets_nothing(start, caller):
    holder = await start("holder")
    codes = {"stranger": recovery.new_code(os.urandom)}
    codes["old code"], codes["relay"] = [await holder.vault.recovery.replace() for _ in range(2)]
    await invite(holder)
    async with dial(address_of(holder), "/recover") as wire:
        call = Call(recovery.VERSION, os.urandom(32))
        await wire.send(encode(call))
        challenge = recovery.read(await wire.receive(), Challenge)
        certificate = b"the relay's own" if caller == "relay" else wire.certificate
        bound = recovery.binding(certificate, call, challenge)
        await wire.send(encode(recovery.claim(Secret(codes[caller]).identity, bound)))
        assert await wire.receive() == encode(Holdings([]))
        with pytest.raises(Unreachable):
            await wire.send(encode(Fetch(personal(holder).id)))
            await wire.receive()
