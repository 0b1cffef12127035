import random

import pytest

from protocol import pairing
from protocol.errors import InvalidInput, Rejected
from protocol.facts import Role
from protocol.pairing import Invitation, Inviter, Joiner, PairingRefused, Terms, Welcome
from protocol.primitives import Identity, encode

CODE, WRONG = "0123456789AB", "0123456789AC"
MEMBER, LANE, KEY = Identity(bytes(32)).public, bytes([7]) * 32, bytes([9]) * 32


class Pairing:
    def __init__(self):
        terms = Terms("the inviter", MEMBER, LANE, "the lane", Role.WRITER, 3)
        self.invitation = Invitation(CODE, terms, pairing.LIFETIME)
        self.entropy, self.said = random.Random(0).randbytes, []

    def start(self, code=CODE, certificate=b"certificate", now=0.0):
        joiner = Joiner(code, certificate, self.entropy)
        inviter = Inviter({CODE[:4]: self.invitation}.get, b"certificate", self.entropy)
        answer = inviter.answer(self.tap(joiner.knock()), now)
        return joiner, inviter, self.tap(joiner.confirm(self.tap(answer)))

    def run(self, now=0.0, member=MEMBER, **options):
        joiner, inviter, confirmation = self.start(now=now, **options)
        terms = joiner.read_terms(self.tap(inviter.offer_terms(confirmation, now)))
        request = inviter.read_request(self.tap(joiner.request(member, "the joiner")), now)
        return (
            terms,
            request,
            joiner.read_welcome(self.tap(inviter.reply(Welcome([KEY], [], [])))),
        )

    def refusal(self, **options):
        with pytest.raises(PairingRefused) as refused:
            self.run(**options)
        return refused.value.reason

    def tap(self, message):
        self.said.append(message)
        return message


def test_the_right_code_pairs_once_and_shows_a_listener_nothing():
    scene = Pairing()
    terms, request, welcome = scene.run()
    assert (terms, request.member, welcome.keys) == (scene.invitation.terms, MEMBER, [KEY])
    for secret in (CODE[4:].encode(), LANE, KEY, MEMBER, b"the "):
        assert secret not in b"".join(scene.said)
    assert scene.refusal() == "spent"


def test_two_wrong_codes_leave_a_try_and_three_do_not():
    scene = Pairing()
    assert [scene.refusal(code=WRONG) for _ in range(2)] == ["wrong"] * 2
    joiner, inviter, confirmation = scene.start()
    assert joiner.read_terms(inviter.offer_terms(confirmation, 0.0)).lane == LANE
    assert (scene.refusal(code=WRONG), scene.refusal()) == ("wrong", "spent")


def test_guesses_made_at_once_still_get_three_tries():
    scene, reasons = Pairing(), []
    for _, inviter, confirmation in [scene.start(code) for code in (WRONG, WRONG, WRONG, CODE)]:
        with pytest.raises(PairingRefused) as refused:
            inviter.offer_terms(confirmation, 0.0)
        reasons.append(refused.value.reason)
    assert reasons == ["wrong", "wrong", "wrong", "spent"]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"now": pairing.LIFETIME}, "expired"),
        ({"code": "ZZZZ" + CODE[4:]}, "unknown"),
        ({"certificate": b"of a machine in the middle"}, "wrong"),
    ],
)
def test_refusals(options, reason):
    assert Pairing().refusal(**options) == reason


def test_a_refusal_reaches_the_joiner_as_advice():
    with pytest.raises(PairingRefused, match="memlane invite"):
        Joiner(CODE, b"", Pairing().entropy).confirm(Inviter.refusal(PairingRefused("expired")))


def test_a_later_joiner_is_told_to_upgrade_and_costs_no_try():
    scene = Pairing()
    inviter = Inviter({CODE[:4]: scene.invitation}.get, b"certificate", scene.entropy)
    with pytest.raises(PairingRefused, match="upgrade memlane"):
        inviter.answer(encode(pairing.Knock(pairing.VERSION + 1, CODE[:4], b"")), 0.0)
    assert scene.invitation.tries == pairing.TRIES


def test_a_key_off_the_curve_is_not_admitted():
    with pytest.raises(Rejected, match="not a valid key"):
        Pairing().run(member=bytes(32))


def test_an_inviters_names_cannot_carry_control_characters():
    scene = Pairing()
    scene.invitation.terms.inviter = "a\x1b[2J"
    assert scene.run()[0].inviter == "a\ufffd[2J"


def test_codes_are_read_forgivingly():
    code = pairing.new_code(random.Random(0).randbytes)
    assert pairing.read_code(pairing.spell_code(code)) == code
    assert pairing.read_code(" ol23-4567 89ab\n") == CODE
    with pytest.raises(InvalidInput):
        pairing.read_code("0123-4567")
