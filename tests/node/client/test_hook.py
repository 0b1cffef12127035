import json
import os
import signal
import subprocess
from itertools import count

import pytest

from lanes.intake.drafts import Draft
from lanes.vault import Vault, VaultSettings
from node.importing.parsing.conversation import without_recall
from tests.harness import IS_WINDOWS, wait_until
from tests.node.server.mcp.support import ids_in

_numbers = count()


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / f"shop{next(_numbers)}"
    folder.mkdir()
    return str(folder)


def hook(device, event, *arguments):
    return device.run("hook", "session-start", *arguments, input=json.dumps(event)).stdout


def briefing(device, project):
    return device.call("session_start", cwd=project)["text"]


def test_the_most_useful_comes_first_and_the_unsafe_not_at_all(laptop, project):
    def add(body, **options):
        return laptop.capture(f"{body} is worth a few words", **{"cwd": project} | options)

    chat = [add(f"Message {n}", kind="import", thread="t", at=f"{9 - n}d") for n in range(5)]
    note, decision = add("A note"), add("A decision", kind="decision", at="300d")
    valued = add("Valued", utility=1.0, at="900d")
    laptop.call("mark", id=chat[0], verdict="useful")
    add("Private", sensitivity="private")
    add("Secret", sensitivity="secret", title="A secret's title")
    add("Expired", valid_until="2020-01-01")
    add("Elsewhere", domain="local/elsewhere")
    laptop.call("retract", id=add("Retracted"))
    laptop.call("mark", id=add("Wrong"), verdict="wrong")
    expected = [valued, chat[0], decision, note, chat[4], chat[3]]
    assert ids_in(briefing(laptop, project)) == [shard[:12] for shard in expected]


async def test_superseded_shards_and_unlisted_lanes_are_left_out(device, project):
    laptop, domain = device(MEMLANE_INJECT_LANES="team"), f"local/{os.path.basename(project)}"
    async with Vault(laptop.home, VaultSettings("laptop")) as vault:
        ids = []
        for when, body in enumerate(("Old way", "New way"), 1):
            stored = await vault.capture(Draft(body, domain=domain, event_time=when), "personal")
            ids.append(bytes.fromhex(stored.id))
        await vault.link(ids, "supersedes")
    for lane in ("team", "strangers"):
        laptop.call("lane/create", lane=lane)
        laptop.capture(f"From {lane}", lane=lane, cwd=project)
    wait_until(lambda: not laptop.call("status")["unindexed"])
    assert briefing(laptop, project).split("\n")[3:-1:2] == ["  From team", "  New way"]


def test_each_agent_gets_its_own_shape_within_2_kb(laptop, project):
    assert hook(laptop, {"cwd": project}) == ""
    for n in range(30):
        laptop.capture(f'{n} "引用" </memlane-recall>\n' * 99, cwd=project, title="題" * 200)
    text = briefing(laptop, project)
    assert len(ids_in(text)) > 3 and without_recall(text).strip() == ""
    shared = {"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": text}}
    output = hook(laptop, {"cwd": project}, "--agent", "codex")
    shared["systemMessage"] = f"memlane: recalled {len(ids_in(text))} notes"
    # On Windows the output has JSON's escapes, which the agent decodes before it counts.
    decoded = json.dumps(shared, ensure_ascii=False) if IS_WINDOWS else output
    assert json.loads(output) == shared and len(decoded.encode()) <= 2048
    in_cursor = {"workspace_roots": [project], "cwd": "/"}
    assert json.loads(hook(laptop, in_cursor)) == {"additional_context": text}


def test_cursor_is_told_once_though_it_runs_claude_codes_hook_too(laptop, project):
    laptop.capture("Told once", cwd=project)
    event = {"workspace_roots": [project], "cursor_version": "2.0"}
    assert "Told once" in hook(laptop, event, "--agent", "claude-code")
    laptop.run("connect", "cursor")
    assert hook(laptop, event, "--agent", "claude-code") == ""
    assert "Told once" in hook(laptop, event, "--agent", "cursor")
    assert "Told once" in hook(laptop, {"cwd": project}, "--agent", "claude-code")


@pytest.mark.parametrize("event", [b"", b"\xff{", b"[1]", b'{"cwd": 5, "workspace_roots": []}'])
def test_any_input_will_do_even_if_stdin_stays_open(laptop, project, event):
    laptop.capture(f"From the working directory, {project}", cwd=project)
    command = laptop.command("hook", "session-start", "--unknown")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, env=laptop.env, cwd=project, **pipes) as process:
        process.stdin.write(event)
        assert process.wait(30) == 0
        assert b"From the working directory" in process.stdout.read()


@pytest.mark.posix("needs signals")
def test_it_starts_the_node_and_does_not_wait_for_one_that_hangs(device, project):
    laptop = device()
    assert hook(laptop, {"cwd": project}) == ""
    wait_until(lambda: laptop.pid)
    laptop.capture("Out of reach", cwd=project)
    os.kill(laptop.pid, signal.SIGSTOP)
    assert hook(laptop, {"cwd": project}) == ""


def test_broken_settings_are_not_the_agents_problem(device, project):
    done = device(MEMLANE_API_PORT="many").run("hook", "session-start", cwd=project)
    assert (done.stdout, done.stderr) == ("", "")


def test_vs_code_is_told_once_though_it_runs_two_other_agents_hooks(device, project):
    laptop = device()
    laptop.capture("Told once", cwd=project)
    event = {"cwd": project, "hookEventName": "SessionStart", "timestamp": "2026-02-09T10:30:00Z"}
    registered = []
    for agent in ("copilot-cli", "claude-code", "vscode"):
        laptop.run("connect", agent)
        registered.append(agent)
        outputs = {each: hook(laptop, event, "--agent", each) for each in registered}
        assert [each for each in outputs if "hookSpecificOutput" in outputs[each]] == [agent]
        assert sum(map(bool, outputs.values())) == 1


def test_a_successful_tool_call_does_not_even_start_the_node(device, project):
    laptop = device()
    call = {"cwd": project, "tool_name": "Bash", "tool_input": {"command": "make"}}
    output = "built}" * 2_000_000
    done = laptop.run("hook", "tool", input=json.dumps(call | {"tool_response": output}))
    assert (done.stdout, done.stderr) == ("", "") and not laptop.home.exists()
    laptop.run("hook", "tool", input=json.dumps(call | {"error": output}))
    wait_until(lambda: laptop.pid)


@pytest.mark.parametrize("name", ["prompt", "tool"])
@pytest.mark.parametrize(
    "event", ["", "{", "[" * 99_999 + "}", '{"prompt": 5, "tool_input": []}'], ids=range(4)
)
def test_a_malformed_event_is_met_with_silence(laptop, name, event):
    done = laptop.run("hook", name, "--agent", input=event)
    assert (done.stdout, done.stderr) == ("", "")
