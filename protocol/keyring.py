"""Lane keys: how one is sent to a member, who still lacks one, and which one to seal under."""

from collections import defaultdict
from collections.abc import Callable

from nacl import bindings as sodium
from nacl.exceptions import CryptoError

from protocol.facts import Key, Role
from protocol.graph import includes
from protocol.primitives import NONCE_BYTES, Identity, digest
from protocol.roster import Roster
from protocol.sealing import key_id

# A lookup takes a key's id, and returns the key if this node has it.
KeyLookup = Callable[[bytes], bytes | None]


def box_key(key: bytes, member: bytes, lane: bytes = b"") -> bytes:
    """Put a lane key in a libsodium sealed box that only the member can open.

    The box's one-time key derives from the lane key. So whoever has the lane key can tell a true
    box from a false one, and nobody can be shut out by being sent noise.

    A recovery key is the same in all of its lanes, so its boxes name their `lane`. A keeper of one
    lane could otherwise copy a box into another, and have the key passed on to it there.
    """
    recipient = sodium.crypto_sign_ed25519_pk_to_curve25519(member)
    secret = digest(b"box", member + lane, key)
    public = sodium.crypto_scalarmult_base(secret)
    nonce = sodium.crypto_generichash_blake2b_salt_personal(public + recipient, NONCE_BYTES)
    return public + sodium.crypto_box(key + lane, nonce, recipient, secret)


def unbox_key(identity: Identity, wanted_id: bytes, box: bytes, lane: bytes = b"") -> bytes | None:
    secret = identity.signing_key.to_curve25519_private_key()
    try:
        opened = sodium.crypto_box_seal_open(box, bytes(secret.public_key), bytes(secret))
    except (CryptoError, TypeError):
        return None
    key = opened[:32]
    return key if len(key) == 32 and opened[32:] == lane and key_id(key) == wanted_id else None


def readers(roster: Roster) -> list[bytes]:
    return [key for key, member in roster.members.items() if member.role >= Role.READER]


def choose_key(roster: Roster, find_key: KeyLookup) -> bytes | None:
    """Return the newest key if a current member made it after every revoke, and after every
    lowering of a member to keeper.

    If this returns None, the caller has to make a new key.
    """
    facts, entitled = list(roster.facts(Key)), set(readers(roster))
    exposed = {f.key_id for _, f in facts if any(member not in entitled for member, _ in f.boxes)}
    revokes = [revoke for found in roster.revokes.values() for revoke in found]
    changes = (change for found in roster.role_changes.values() for change in found)
    revokes += [envelope for envelope, role in changes if role == Role.KEEPER]
    for envelope, fact in reversed(facts):
        trusted = envelope.author in entitled and roster.role_of(envelope) is not None
        if trusted and fact.fresh and fact.key_id not in exposed and (key := find_key(fact.key_id)):
            own = envelope.number
            follows = (
                r.number <= own and includes(roster.ancestry(own), r.number) for r in revokes
            )
            return key if all(follows) else None
    return None


def keys_to_send(
    roster: Roster, find_key: KeyLookup, box: Callable[[bytes, bytes], bytes] = box_key
) -> list[Key]:
    """For each key that this node has, return the true boxes that no envelope carries yet."""
    sent: dict[bytes, set[tuple[bytes, bytes]]] = defaultdict(set)
    for _, fact in roster.facts(Key):
        sent[fact.key_id].update(fact.boxes)
    entitled, facts = readers(roster), []
    for identifier, boxes in sent.items():
        if key := find_key(identifier):
            owed = ((member, box(key, member)) for member in entitled)
            if lacking := [pair for pair in owed if pair not in boxes]:
                facts.append(Key(identifier, False, lacking))
    return facts
