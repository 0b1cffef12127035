"""Working the nodes that the `start` fixture makes."""

import asyncio

from node.peers.addresses import Address
from node.peers.catching_up import CatchingUp
from node.peers.pairing.joining import Joining
from protocol.facts import Role


def personal(node):
    return node.vault.peering.lanes[node.vault.lanes.id_of("personal")]


def names(node):
    return sorted(member.name for member in personal(node).roster.members.values())


def address_of(node):
    return Address("127.0.0.1", node.port.number)


async def invite(node):
    return await node.invite(personal(node).id, Role.ADMIN)


async def join(node, code, at, agreed=True):
    async def is_agreed(_):
        return agreed

    return await Joining(node, code, node.vault.settings.device, is_agreed).run(at)


async def level(node):
    return await CatchingUp(node).run()


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)
