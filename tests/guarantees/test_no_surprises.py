"""Random everyday commands on three real nodes: no shard vanishes, and none reaches a new lane or
device, outside a confirmed plan or a standing route.

Each shard has a text of its own. After every step the nodes sync, and what each one holds is
compared with what it held before. MEMLANE_SURPRISE_SEEDS=50 plays more stories.
"""

import json
import os
import random
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime

import pytest

from protocol.errors import MemlaneError

STEPS = 45
PROJECTS = ("shop", "diary")
SEEDS = range(int(os.environ.get("MEMLANE_SURPRISE_SEEDS", 2)))


class Story:
    def __init__(self, devices, seed):
        self.chance, self.devices = random.Random(seed), devices
        self.texts, self.backups, self.asked, self.routed = 0, [], [], set()
        self.done = Counter()
        self.held = self.look()

    def look(self):
        """Return {(device, text): the ids of the lanes in which that device has it}."""
        for device in (*self.devices, *self.devices[:2]):
            with suppress(MemlaneError):
                device.call("sync")
        found = {}
        self.lanes = {device.name: device.call("lane/list")["lanes"] for device in self.devices}
        for device in self.devices:
            for lane in self.lanes[device.name]:
                hits = device.call("timeline", lane=lane["name"], retracted=True, limit=1000)
                for hit in hits["hits"]:
                    found.setdefault((device.name, hit["body"]), set()).add(lane["id"])
        return found

    def play(self):
        moves = [self.capture, self.say, self.say, self.retract, self.invite, self.route]
        moves += [self.back_up, self.rebuild, self.copy_by_hand]
        moves += [self.ask] * 8 + [self.confirm] * 7
        self.devices[0].call("lane/create", lane="team")
        for _ in range(STEPS):
            move, device = self.chance.choice(moves), self.chance.choice(self.devices)
            self.fresh, self.effects, self.invited = set(), [], None
            with suppress(MemlaneError):  # A refusal is fine, if it too changes nothing.
                move(device)
            self.check(move.__name__)

    def check(self, move):
        before, self.held = self.held, self.look()
        allowed = Counter()
        for effect in self.effects:
            allowed[effect["action"]] += effect["shards"]
        lost = {text for _, text in before.keys() - self.held.keys()}
        assert len(lost) <= allowed["erase"] + allowed["hide"], (move, lost, self.effects)
        spread = {
            (name, text)
            for (name, text), lanes in self.held.items()
            if text not in self.fresh and lanes - before.get((name, text), set())
        }
        # A device that asks for a lane or a backup, or forks one, gets what is in it.
        received = {(name, text) for name, text in spread if name != self.invited}
        sent = allowed["send"] + allowed["revive"]
        assert len({text for _, text in received}) <= sent, (move, received, self.effects)
        told = {name for effect in self.effects for name in effect["devices"]}
        for name, text in received:
            assert name == self.actor or any(t.startswith(name) for t in told), (move, name, text)
        for (name, text), lanes in self.held.items():
            if text in self.fresh:
                assert lanes <= self.fresh_lanes, (move, name, text)

    # What needs no plan.

    def new_text(self, device, lanes):
        self.texts += 1
        self.fresh = {text := f"text{self.texts}x of {self.chance.choice(('red', 'blue'))}"}
        self.fresh_lanes = {each["id"] for each in self.lanes[device.name] if each["name"] in lanes}
        return text

    def lane_of(self, device):
        return self.chance.choice([lane["name"] for lane in self.lanes[device.name]])

    def routes_of(self, device, project):
        return ["team"] if (device.name, project) in self.routed else []

    def capture(self, device):
        lane, project = self.lane_of(device), self.chance.choice(PROJECTS)
        level = self.chance.choice(("normal", "normal", "private"))
        routes = self.routes_of(device, project) if level == "normal" else []
        text = self.new_text(device, [lane, *routes])
        device.capture(text, lane=lane, domain=f"x.org/a/{project}", sensitivity=level)

    def say(self, device):
        project = self.chance.choice(PROJECTS)
        is_old = self.chance.random() < 0.5
        text = self.new_text(
            device, ["personal", *([] if is_old else self.routes_of(device, project))]
        )
        folder = device.user_home / project
        (folder / ".git").mkdir(parents=True, exist_ok=True)
        (folder / ".git/config").write_text(f'[remote "origin"]\nurl = https://x.org/a/{project}')
        record = {"type": "user", "uuid": text, "sessionId": project, "cwd": str(folder)}
        record["timestamp"] = "2020-01-01T00:00:00Z" if is_old else datetime.now(UTC).isoformat()
        record["message"] = {"role": "user", "content": text}
        history = device.user_home / ".claude/projects" / project
        history.mkdir(parents=True, exist_ok=True)
        with (history / f"{project}.jsonl").open("a") as file:
            print(json.dumps(record), file=file)
        device.call("scan")

    def some_hit(self, device):
        hits = device.call("timeline", limit=1000)["hits"]
        return self.chance.choice(sorted(hits, key=lambda hit: hit["body"]) or [{"id": "0"}])

    def retract(self, device):
        device.call("retract", id=self.some_hit(device)["id"])

    def copy_by_hand(self, device):
        """Another device imports this one's export, so that two memories overlap."""
        other = self.chance.choice(self.devices)
        rows = device.run("export", "--lane", "personal").stdout
        if other.lane()["members"] == 1:
            self.invited = other.name
            other.call("import", lines=rows)

    def invite(self, device):
        other = self.chance.choice([each for each in self.devices if each is not device])
        self.invited = other.name
        device.invite(other, lane="team", role=self.chance.choice(("admin", "writer")))

    def route(self, device):
        project = self.chance.choice(PROJECTS)
        routes = {
            f"x.org/a/{p}": "team"
            for d, p in {*self.routed, (device.name, project)}
            if d == device.name
        }
        lines = "".join(f'"{domain}" = "{lane}"\n' for domain, lane in routes.items())
        (device.home / "config.toml").write_text(f"[routes]\n{lines}")
        self.routed.add((device.name, project))
        device.call("scan")

    def back_up(self, device):
        path = str(device.user_home / f"backup{len(self.backups)}")
        device.call("backup", path=path, passphrase="words")
        self.backups.append(path)

    def rebuild(self, device):
        device.call("doctor", rebuild_index=True)
        for transcript in device.user_home.glob(".claude/projects/*/*.jsonl"):
            transcript.touch()
        device.call("scan")

    # What makes a plan.

    def ask(self, device):
        """Ask for a plan, and keep it to be confirmed later, by when it may be stale."""
        chance, lane = self.chance, self.lane_of(device)
        other = chance.choice([each for each in self.devices if each is not device])
        requests = [
            ("forget", {"ids": [self.some_hit(device)["id"]], "copies": chance.random() < 0.5}),
            ("forget", {"matching": chance.choice(("red", "blue"))}),
            ("forget", {"project": f"x.org/a/{chance.choice(PROJECTS)}"}),
            ("share", {"project": f"x.org/a/{chance.choice(PROJECTS)}", "lane": "team"}),
            ("join", {"keep": chance.random() < 0.3}),
            ("restore", {"path": chance.choice(self.backups or ["/none"]), "passphrase": "words"}),
            ("lane/revoke", {"lane": lane, "member": other.name}),
            ("lane/fork", {"lane": lane}),
            ("lane/leave", {"lane": lane}),
            ("lane/erase", {"lane": "personal"}),
            ("lane/rescue", {"lane": "personal"}),
        ]
        [(operation, fields)] = chance.choices(requests, [2, 1, 1, 3, 3, 3, 1, 1, 2, 1, 1])
        if operation == "join":
            invited = other.call("invite")
            fields |= {"code": invited["code"], "at": invited["addresses"][0]}
        self.attempt(device, operation, fields, None)

    def confirm(self, _):
        if self.asked:
            self.attempt(*self.asked.pop(self.chance.randrange(len(self.asked))))

    def attempt(self, device, operation, fields, shown):
        answer = device.call(operation, **fields, plan=shown and shown["id"])
        if not answer["done"]:
            self.asked.append((device, operation, fields, answer["plan"]))
            return
        self.done[operation] += 1
        self.actor, self.effects = device.name, shown["effects"] if shown else []
        if operation in ("join", "restore", "lane/fork"):
            self.invited = device.name
        if operation == "restore":  # It finds the backup's peers at once, as it would by mDNS.
            for other in self.devices:
                if other is not device:
                    device.call("peer/add", address=other.call("status")["listening"])


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_is_erased_or_sent_outside_a_plan_or_a_route(device, seed):
    story = Story([device(name, MEMLANE_WATCH="0") for name in ("ash", "birch", "cedar")], seed)
    story.play()
    assert story.done and story.texts
