"""Keeping a person's recovery keys in each lane that their devices administer.

The personal lane says which keys are the person's. Its admins hand each other the vouchers, and
each brings its other lanes into line by itself, so the code is needed only to recover.
"""

from collections.abc import Collection

from lanes.log import members
from lanes.log.lane import BOXES_PER_FACT, Lane
from lanes.log.lanes import PERSONAL, Log
from protocol import recovery
from protocol.facts import Admit, Fact, Recovery, Role, Voucher
from protocol.keyring import box_key, unbox_key
from protocol.recovery import Label, Secret
from protocol.roster import Roster
from protocol.sealing import key_id

NAME = "recovery-key"


def replace_code(log: Log) -> str:
    """Make a code, and retire every earlier one."""
    personal = log.named(PERSONAL)
    personal.require(Role.ADMIN, "make a recovery key")
    code = recovery.new_code(log.world.entropy)
    secret = Secret(code)
    _take_vouchers(personal)
    # A key that a fork left behind is known only by its voucher, and may still be in other lanes.
    _retire(personal, personal.roster.recovery_keys | personal.membership.vouchers.keys())
    keep_voucher(personal, secret.identity.public, secret.voucher)
    _vouch(personal, personal, secret.identity.public, secret.voucher)
    cover(log)
    return code


def cover(log: Log) -> None:
    """Admit the person's keys wherever they are lacking, and retire those that were replaced."""
    for lane in (lane for lane in log.lanes.values() if lane.has_arrived):
        lane.remember(recovering=False)
    if not log.has_name(PERSONAL):
        return
    personal = log.named(PERSONAL)
    own, replaced = {}, set[bytes]()
    if _may_cover(personal):
        _take_vouchers(personal)
        vouchers = personal.membership.vouchers
        own = {key: vouchers[key] for key in recovery.in_force(personal.roster) if key in vouchers}
        # A key without a voucher may be a colleague's, which this lane has no say over.
        replaced = recovery.retired(personal.roster) & vouchers.keys()
        for key, voucher in own.items():
            _pass_on(personal, key, voucher)
    for lane in filter(_may_cover, log.lanes.values()):
        _retire(lane, replaced & lane.roster.recovery_keys)
        if lane.membership.forked_to or (lane.name == PERSONAL and lane is not personal):
            continue
        known = lane.membership.vouchers
        recovered = {key: known[key] for key in recovery.in_force(lane.roster) if key in known}
        for key, voucher in (own | recovered).items():
            _vouch(lane, personal, key, voucher)


def carry(old: Lane, roster: Roster, suspects: Collection[bytes], new: Lane) -> None:
    """Bring the keys of a personal lane into its successor. `roster` is the old lane as the fork
    judges it, so a key that a suspect made stays behind."""
    _take_vouchers(old)
    vouchers = old.membership.vouchers
    replaced = recovery.retired(roster, suspects) & vouchers.keys()
    carried = {*recovery.in_force(roster)} & vouchers.keys() - {*suspects}
    new.remember(vouchers=vouchers | new.membership.vouchers)
    _retire(new, replaced)
    for key in sorted(carried):
        _vouch(new, new, key, vouchers[key])


def keep_voucher(lane: Lane, key: bytes, voucher: bytes) -> None:
    lane.remember(vouchers=lane.membership.vouchers | {key: voucher})


def _may_cover(lane: Lane) -> bool:
    own = lane.membership
    return lane.role == Role.ADMIN and not (own.hidden or own.shares_key)


def _retire(lane: Lane, keys: Collection[bytes]) -> None:
    if due := keys and sorted({*keys} - recovery.retired(lane.roster)):
        lane.state(*members.retiring(due))
        lane.sealing_key()


def _vouch(lane: Lane, personal: Lane, key: bytes, voucher: bytes) -> None:
    """Unlike an invitation, this settles no key: a thief could otherwise cut a contest short."""
    roster, me = lane.roster, lane.identity.public
    if key in roster.removed or me in recovery.labels_of(roster, key):
        return
    device = personal.roster.name_of(personal.identity.public)
    label = recovery.seal_label(voucher, lane.id, me, Label(lane.name, device, lane.world.now()))
    facts: list[Fact] = [Recovery(key, lane is personal, label)]
    if key not in roster.admitted:
        name = NAME if lane is personal else f"{NAME}@{roster.name_of(me)}"
        facts.insert(0, Admit(key, Role.ADMIN, members.free_name(roster.members.values(), name)))
    lane.state(*facts)


def _take_vouchers(lane: Lane) -> None:
    for envelope, fact in lane.roster.facts(Voucher):
        is_news = fact.member not in lane.membership.vouchers
        if is_news and lane.roster.role_of(envelope) == Role.ADMIN:
            for member, box in fact.boxes:
                is_own = member == lane.identity.public
                if is_own and (voucher := unbox_key(lane.identity, fact.key_id, box, lane.id)):
                    keep_voucher(lane, fact.member, voucher)


def _pass_on(lane: Lane, key: bytes, voucher: bytes) -> None:
    roster = lane.roster
    sent = {
        member
        for envelope, fact in roster.facts(Voucher)
        if fact.member == key and roster.role_of(envelope) == Role.ADMIN
        for member, _ in fact.boxes
    }
    admins = {admin for admin, member in roster.devices.items() if member.role == Role.ADMIN}
    if lacking := sorted(admins - sent - {lane.identity.public})[:BOXES_PER_FACT]:
        boxes = [(admin, box_key(voucher, admin, lane.id)) for admin in lacking]
        lane.state(Voucher(key, key_id(voucher), boxes))
