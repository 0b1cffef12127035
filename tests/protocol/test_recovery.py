import random

import pytest

from protocol import recovery
from protocol.errors import InvalidInput, Rejected
from protocol.pairing import ALPHABET, spell_code
from protocol.recovery import Call, Challenge, Secret

CODE = recovery.new_code(random.Random(1).randbytes)
CALL, CHALLENGE = Call(recovery.VERSION, bytes(32)), Challenge(recovery.VERSION, bytes(32))


def test_a_code_always_gives_the_same_key():
    secret = Secret("NH52-ARQH-ZAHR-GY1D-4V63-H47G-WMC1-VMYT")
    assert secret.identity.public.hex()[:32] == "2fa91d6a3c8c3d836b290a8fd40e790f"
    assert secret.voucher.hex()[:32] == "18a841fce8dd355138f3f240cc4b0030"


@pytest.mark.parametrize("dash", ["", " ", "\u2013", "\u00a0", "\n"])
def test_how_it_is_typed_does_not_matter(dash):
    typed = spell_code(CODE).lower().replace("-", dash).replace("0", "O").replace("1", "I")
    assert Secret(f'\ufeff"{typed}"\r\n').voucher == Secret(CODE).voucher


def test_every_slip_is_caught_and_not_repeated():
    slips = {CODE[:i] + char + CODE[i + 1 :] for i in range(32) for char in ("", *ALPHABET)}
    slips |= {CODE[:i] + CODE[i + 1] + CODE[i] + CODE[i + 2 :] for i in range(31)}
    for slip in slips - {CODE}:
        with pytest.raises(InvalidInput) as error:
            Secret(slip)
        assert slip[:8] not in str(error.value)


def test_a_claim_holds_on_one_connection_and_needs_the_seed():
    identity, bound = Secret(CODE).identity, recovery.binding(b"holder", CALL, CHALLENGE)
    keys, claim = [identity.public], recovery.claim(identity, bound)
    assert recovery.claimant(claim, bound, keys) == identity.public
    relayed = recovery.binding(b"a relay", CALL, CHALLENGE)
    replayed = recovery.binding(b"holder", CALL, Challenge(recovery.VERSION, b"1" * 32))
    for other in (relayed, replayed):
        forged = recovery.Claim(recovery.claim(identity, other).tag, claim.signature)
        assert recovery.claimant(forged, other, keys) is None


def test_another_version_is_told_to_upgrade():
    with pytest.raises(Rejected, match="upgrade"):
        recovery.binding(b"", CALL, Challenge(recovery.VERSION + 1, bytes(32)))
