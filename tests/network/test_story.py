"""Two laptops, one memory, by the command line."""

import json

import pytest

QUESTION = "Why did checkout deadlock under load?"
ANSWER = "Checkout deadlocked because the cart and the stock rows were locked in opposite orders."
ON_B = "The invoice job needs the billing migration to have run first."


def write_history(device, session, day, *turns):
    folder = device.user_home / ".claude" / "projects" / "-gone-shop"
    folder.mkdir(parents=True)
    lines = [
        {
            "type": role,
            "uuid": f"{session}-{number}",
            "sessionId": session,
            "cwd": "/gone/shop",
            "timestamp": f"{day}T09:00:0{number}.000Z",
            "message": {"role": role, "content": [{"type": "text", "text": text}]},
        }
        for number, (role, text) in enumerate(zip(("user", "assistant"), turns, strict=True))
    ]
    (folder / f"{session}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


def play(a, b, over_mdns):
    write_history(a, "checkout", "2026-03-04", QUESTION, ANSWER)
    write_history(b, "invoices", "2026-05-06", "What does the invoice job need?", ON_B)
    assert a.json("up")["shards"] == b.json("up")["shards"] == 2

    invited = a.json("invite")
    where = () if over_mdns else ("--at", invited["addresses"][0])
    joined = b.run("join", invited["code"], *where, input="y\n")
    assert "gets the 2 shards" in joined.stderr
    assert joined.stdout.strip().endswith(f"Joined personal as admin, with {a.name}.")

    hits = b.json("recall", "why did checkout deadlock")["hits"]
    assert {hit["body"] for hit in hits[:2]} == {QUESTION, ANSWER}
    assert {(hit["event_time"][:10], hit["device"]) for hit in hits[:2]} == {("2026-03-04", a.name)}
    assert "2026-03-04" in b.run("recall", "why did checkout deadlock").stdout
    assert ON_B in a.bodies("billing migration")
    for each in (a, b):
        [lane] = each.call("status")["lanes"]
        assert (lane["shards"], lane["heads"]) == (4, a.lane()["heads"])
        assert not each.files_holding("opposite orders") + each.files_holding("billing migration")


def test_on_loopback(device):
    play(device("a"), device("b"), over_mdns=False)


@pytest.mark.parametrize("address", ["192.0.2.{}/24", None], ids=["ipv4", "link-local ipv6 only"])
def test_over_mdns(lan, address):
    play(lan.host("a", address), lan.host("b", address), over_mdns=True)


def test_recovery_finds_the_keeper_over_mdns(lan):
    laptop, server, new = (lan.host(name) for name in ("laptop", "server", "new"))
    laptop.capture(ON_B)
    code = laptop.call("recovery-key")["code"]
    laptop.invite(server, role="keeper")
    laptop.stop()
    assert new.json("recover", input=code)["lane"] == "personal"
    assert new.bodies("billing migration") == [ON_B]
