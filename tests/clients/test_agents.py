"""Each real agent, connected by `memlane connect`, works through one session."""

import html
import json
import os
import signal
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from node.common.tools import TOOLS
from tests.clients.agents import AGENTS, ClaudeCode, Cline, OpenCode
from tests.clients.machine import Machine, loopback_only, require
from tests.clients.model import Call

PROMPT = "How do pelican invoices round?"
DECISION = "Invoices round half up, says the zebra ledger."
ELSEWHERE = "Shipping labels print on the giraffe press."
FAILING, ERROR = "sh build.sh", "the okapi schema is one step behind"
EDITED = "rates.py"


@contextmanager
def machine_with(agent, folder):
    require(agent)
    with loopback_only() as namespace, Machine(folder, "laptop", namespace) as machine:
        machine.capture(DECISION, kind="decision", cwd=str(machine.project))
        machine.capture(ELSEWHERE, domain="example.invalid/acme/other")
        machine.write("shop/build.sh", f"echo '{ERROR}' >&2; exit 3")
        agent.connect(machine)
        yield machine


@pytest.fixture(scope="module", params=AGENTS, ids=lambda agent: agent.name)
def session(request, tmp_path_factory):
    """`turns` has the model's requests: the first, and then the one after each step."""
    agent = request.param
    with machine_with(agent, tmp_path_factory.mktemp(agent.name)) as machine:
        turns = machine.converse(
            agent,
            PROMPT,
            agent.shell(FAILING),
            agent.create(machine.project / EDITED, "RATE = 1"),
            agent.shell("echo 'error: only words'"),
            *agent.recall("shipping labels"),
        )
        yield SimpleNamespace(agent=agent, machine=machine, turns=turns)


def heard(session, moment, turn):
    """Return the node's one exchange at this moment. Its text must be in that turn, once."""
    [exchange] = session.machine.hooks(moment)
    [start] = session.machine.hooks("start")
    assert exchange["session"] and exchange["session"] == start["session"]
    assert (exchange["agent"], exchange["cwd"]) == (
        session.agent.name,
        str(session.machine.project),
    )
    if exchange["text"]:
        assert html.unescape(session.turns[turn]).count(html.unescape(exchange["text"])) == 1
        assert not session.agent.shows_receipts or exchange["receipt"] in session.machine.screen
    return exchange


def test_recall_needs_no_approval(session):
    assert ELSEWHERE not in session.turns[3] and ELSEWHERE in session.turns[-1]


def test_the_briefing_is_in_the_first_request(session):
    assert DECISION in heard(session, "start", turn=0)["text"]


def test_the_prompt_is_heard(session):
    assert heard(session, "prompt", turn=0)["prompt"].strip('"') == PROMPT


def test_the_failure_is_heard_and_the_success_is_not(session):
    exchange = heard(session, "failure", turn=1)
    assert (exchange["command"], exchange["error"]) == (FAILING, ERROR)


def test_the_edit_is_heard_and_goes_ahead(session):
    path = session.machine.project / EDITED
    assert heard(session, "edit", turn=2)["files"] == [str(path)]
    assert path.read_text().strip() == "RATE = 1"


def test_the_session_is_imported_under_its_id_without_what_memlane_said(session):
    if session.agent.name not in TOOLS:
        pytest.skip(f"the history of {session.agent.name} is not imported")
    session.machine.call("scan")
    shards = map(json.loads, session.machine.run("export").stdout.splitlines())
    imported = [shard for shard in shards if shard["kind"] == "import"]
    [start] = session.machine.hooks("start")
    assert {shard["thread"] for shard in imported} == {start["session"]}
    text = "".join(shard["body"] for shard in imported)
    assert PROMPT in text and not any(said in text for said in (DECISION, ELSEWHERE, "memlane-"))


def test_claude_code_briefs_a_subagent_and_a_compacted_session(tmp_path):
    agent = ClaudeCode()
    with machine_with(agent, tmp_path) as machine:
        task = {"description": "Look", "prompt": "Look around", "run_in_background": False}
        turns = machine.converse(agent, PROMPT, Call("^Agent$", task), "Nothing here.")
        [subagent] = machine.hooks("subagent")
        assert subagent["text"] and subagent["text"] in turns[1] and PROMPT not in turns[1]
        machine.model.steps = ["<summary>A question about rounding.</summary>"]
        machine.execute("claude", "--continue", "-p", "/compact")
        machine.execute("claude", "--continue", "-p", "Carry on")
        [compact] = machine.hooks("compact")
        assert compact["text"] and compact["text"] in machine.model.turns[-1]


@pytest.mark.parametrize("agent", [Cline(), OpenCode()], ids=lambda agent: agent.name)
def test_a_frozen_node_does_not_stop_an_agent_that_has_a_plugin(agent, tmp_path):
    with machine_with(agent, tmp_path) as machine:
        # Without its MCP server, the agent waits for nothing but the hooks.
        for name in (
            ".cline/data/settings/cline_mcp_settings.json",
            ".config/opencode/opencode.json",
        ):
            if (path := machine.user_home / name).exists():
                settings = json.loads(path.read_text())
                machine.write(name, settings | {key: {} for key in settings if "mcp" in key})
        os.kill(machine.pid, signal.SIGSTOP)
        assert ERROR in machine.converse(agent, PROMPT, agent.shell(FAILING))[1]
