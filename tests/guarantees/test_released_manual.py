"""The commands that a released manual shows still run, and their JSON keeps its fields.

To record a release, give its name, its installed program and its docs/cli.md:
python -m tests.guarantees.test_released_manual NAME PROGRAM REFERENCE
"""

import json
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from tests.harness import Device

RELEASES = Path(__file__).parent.parent / "fixtures/releases"
SETTINGS = {"MEMLANE_PASSPHRASE": "only a test", "MEMLANE_EXEC": "1"}
# A line that starts with `other` runs on a second device. Braces hold a field of an earlier answer.
MANUAL = """
up
scan --tool claude-code --dry-run
scan --tool codex
capture "Checkout deadlocks on the stock row" --title Checkout --kind decision --domain x.org/a/shop
recall "why did checkout deadlock" --after 2026-03-01
recall deadlock --project shop --explain
capture "Staging listens on 5433" --tag postgres --valid-until 90d
amend {id} "Moved to 5434 in June"
verify {id} --valid-until 90d
mark {id} useful
show {id}
history {id}
timeline --after 7d
lane create team
share {id} --lane team
retract {id} --reason "never was true"
capture "Deploys to acme-internal.example freeze on Fridays" --lane team
forget --matching acme-internal.example --yes
import rows.jsonl
exec --find FAILED git --version
connect codex
connect --dry-run
disconnect codex
ui --no-open
tenant add research
tenant list
tenant remove research
service install --dry-run --manager systemd
invite --lane team
other join {code} --at {address}
sync
status
peer add {address}
peer remove {address}
lane list
lane members team
lane revoke team other --yes
lane accept team --yes
lane erase team --yes
lane rescue team --yes
lane fork team --without other
lane leave team --yes
backup memlane.backup
restore memlane.backup
doctor
doctor --redact --yes
service check
down
"""
# CHANGELOG.md lists these.
DROPPED = {(f"lane {verb} team --yes", ".envelopes") for verb in ("erase", "rescue", "leave")}


def fields_of(answer, path=""):
    if isinstance(answer, list):
        return {field for item in answer for field in fields_of(item, path)}
    if isinstance(answer, dict):
        inner = (fields_of(value, f"{path}.{name}") for name, value in answer.items())
        return {f"{path}.{name}" for name in answer}.union(*inner)
    return set()


def follow_the_manual(laptop, other):
    """Return the fields of each line's answer."""
    (laptop.user_home / "rows.jsonl").write_text('{"body": "An imported row"}\n')
    known, fields = {}, {}
    for line in MANUAL.strip().splitlines():
        words = [word.format(**known) for word in shlex.split(line)]
        device, words = (other, words[1:]) if words[0] == "other" else (laptop, words)
        # `exec` takes its options before the command.
        words.insert(1 if words[0] == "exec" else len(words), "--json")
        answer = json.loads(device.run(*words).stdout)
        fields[line] = sorted(fields_of(answer))
        if words[0] == "capture":
            known["id"] = answer["id"]
        elif words[0] == "invite":
            known |= {"code": answer["code"], "address": answer["addresses"][0]}
    return fields


def options_in(reference):
    """Return each command's options, from the text of docs/cli.md."""
    sections = (section.partition("\n") for section in reference.split("\n## ")[1:])
    return {name: sorted({*re.findall(r" (--[a-z-]+)", text)}) for name, _, text in sections}


def lost(released, found):
    return {(name, each) for name in released for each in released[name] if each not in found[name]}


@pytest.mark.parametrize("release", sorted(path.name for path in RELEASES.iterdir()))
@pytest.mark.skipif(not shutil.which("git"), reason="the manual has exec run git")
def test_it_keeps_working(device, release):
    released = json.loads((RELEASES / release / "manual.json").read_text())
    reference = RELEASES.parents[2] / "docs/cli.md"
    assert not lost(released["options"], options_in(reference.read_text(encoding="utf-8")))
    fields = follow_the_manual(device(**SETTINGS), device("other"))
    assert lost(released["fields"], fields) <= DROPPED


class Released(Device):
    def command(self, *arguments):
        return [sys.argv[2], *map(str, arguments)]


if __name__ == "__main__":
    name, _, reference = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        pair = Released(folder, "laptop", **SETTINGS), Released(folder, "other")
        try:
            record = {"fields": follow_the_manual(*pair)}
        finally:
            for each in pair:
                each.stop()
    record["options"] = options_in(Path(reference).read_text(encoding="utf-8"))
    (RELEASES / name / "manual.json").write_text(json.dumps(record, indent=0) + "\n")
