"""When the hooks speak on real coding sessions, and whether they bring the right one.

MEMLANE_SHARED=FOLDER python -m tests.bench.coding_hooks [--questions FILE] [--replay FILE]

A replay gives each session's prompts, failures and edits to a node that has only the sessions
that began earlier, and writes what the hooks said to FILE, to be read.
"""

import argparse
import json
import re
import uuid
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.bench.coding_recall import node_with_sessions, plain, read_questions
from tests.harness import Device

CHATTER = (
    *("yes", "commit and push", "continue", "looks good, thanks", "run the tests", "fix it"),
    *("ok do that", "try again", "create a PR", "what's next?", "please fix the lint errors"),
    *("go ahead with option 2", "can you explain that?", "undo the last change", "is it done?"),
    *("commit this", "no, the other one", "update the docs", "merge main into this branch"),
    *("review the changes on this branch", "why did that fail?", "add tests for this"),
    *("push it and open a pull request", "make it shorter", "check the CI status"),
    *("sounds good, implement the plan", "address the review comments", "keep going please"),
    *("show me the diff", "that didn't work"),
)


def join_clones(device, shards, questions):
    """Return a folder for each repository. Its clones had several remotes, so they are aliased."""
    repositories = {session: q.project for q in questions for session in q.sessions}
    by_name = {
        s["project"]: repositories[s["session"]] for s in shards if s["session"] in repositories
    }
    folders = {name: device.user_home / "work" / name for name in set(by_name.values())}
    for folder in folders.values():
        folder.mkdir(parents=True, exist_ok=True)
    domains = {
        s["domain"]: folders[by_name[s["project"]]] for s in shards if s["project"] in by_name
    }
    return {name: str(folder) for name, folder in folders.items()}, domains


def alias(device, domains):
    for domain, folder in domains.items():
        device.call("project/alias", old=domain, new=str(folder))


def ask(device, folder, moment, text):
    field = {"error" if moment == "failure" else "prompt": text}
    return device.call("hook", moment=moment, session=str(uuid.uuid4()), cwd=folder, **field)[
        "text"
    ]


def is_right(question, text):
    named = re.findall(r"^# Session (\S+)", text, re.MULTILINE)
    return any(session.startswith(short) for session in question.sessions for short in named)


def measure(device, folders, questions):
    results = defaultdict(list)
    for q in (each for each in questions if each.form == "question"):
        moment = "failure" if q.kind == "error" else "prompt"
        for name, folder in folders.items():
            text = ask(device, folder, moment, q.text)
            if name != q.project:
                results[f"silent: {moment}, {'other project' if q.project else 'absent'}"] += [
                    not text
                ]
                continue
            group = (
                "decision, file, command" if q.kind in ("decision", "file", "command") else q.kind
            )
            results[f"right session: {group}"] += [is_right(q, text)]
            results[f"evidence shown: {group}"] += [any(e in plain(text) for e in q.evidence)]
    for folder in folders.values():
        results["silent: chatter"] += [not ask(device, folder, "prompt", text) for text in CHATTER]
    for name, passed in sorted(results.items()):
        print(f"| {name} | {sum(passed)} of {len(passed)} | {sum(passed) / len(passed):.2f} |")


def events_of(shard, folder):
    if shard["kind"] == "outcome" and shard["failed"] and not shard["output_withheld"]:
        output = re.split(r"\nFailed.*\n?", shard["body"], maxsplit=1)[-1]
        return [{"moment": "failure", "error": output}] if output else []
    if shard["kind"] != "import" or shard["form"] or shard["belongs_to"]:
        return []
    if shard["role"] == "user":
        return [] if shard["subagent"] else [{"moment": "prompt", "prompt": shard["body"]}]
    edited = re.findall(r"(?m)^Edited: (.+)$", shard["body"])
    return [{"moment": "edit", "files": [str(Path(folder, path))]} for path in edited]


def replay(shards, questions, path):
    sessions, asked, spoken = defaultdict(list), Counter(), Counter()
    for shard in sorted(shards, key=lambda s: (s["event_time"], s["position"])):
        sessions[shard["session"]].append(shard)
    with TemporaryDirectory() as scratch, open(path, "w", encoding="utf-8") as file:
        device = Device(scratch, "laptop")
        try:
            _, domains = join_clones(device, shards, questions)
            for session, own in sessions.items():
                if not (folder := domains.get(own[0]["domain"])):
                    continue
                for event in [{"moment": "start"}, *(e for s in own for e in events_of(s, folder))]:
                    text = device.call("hook", session=session, cwd=str(folder), **event)["text"]
                    asked[event["moment"]] += 1
                    spoken[event["moment"]] += bool(text)
                    if text:
                        print(json.dumps(event | {"session": session, "text": text}), file=file)
                device.import_rows(own)
                alias(device, {own[0]["domain"]: folder})
        finally:
            device.kill()
    for moment, times in asked.items():
        print(f"| spoke at {moment} | {spoken[moment]} of {times} | {spoken[moment] / times:.2f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", help="other questions on the same sessions")
    parser.add_argument("--replay", help="the file for the replay's injections")
    options = parser.parse_args()
    questions = read_questions(options.questions)
    with node_with_sessions() as device:
        shards = [json.loads(line) for line in device.run("export").stdout.split("\n") if line]
        folders, domains = join_clones(device, shards, questions)
        alias(device, domains)
        measure(device, folders, questions)
    if options.replay:
        replay(shards, questions, options.replay)


if __name__ == "__main__":
    main()
