import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from node.client.shim import LINE_BYTES
from tests.harness import python_command, wait_until
from tests.node.server.mcp.support import Agent, greeting, ids_in, request, text_of


def test_sixteen_agents_at_once_start_one_node_and_lose_nothing(device):
    laptop = device()

    def work(number):
        for n in range(5):
            shard = agents[number].use("capture", body=f"finding a{number}x{n}").split()[1]
            assert shard[:12] in ids_in(agents[number].use("recall", query=f"a{number}x{n}"))

    with ExitStack() as stack, ThreadPoolExecutor(16) as pool:
        agents = [Agent(laptop, f"agent-{number}") for number in range(16)]
        for agent in agents:
            stack.enter_context(agent)
        list(pool.map(work, range(16)))
    assert [agent.process.returncode for agent in agents] == [0] * 16
    hits = laptop.call("timeline", limit=100)["hits"]
    assert {(hit["agent"], hit["body"]) for hit in hits} == {
        (f"agent-{number}", f"finding a{number}x{n}") for number in range(16) for n in range(5)
    }
    log = (laptop.home / "node.log").read_text()
    assert log.count("serving") == 1 and "ERROR" not in log


def test_it_outlives_the_node_and_repeats_only_what_is_safe(device):
    laptop = device(MEMLANE_EXEC="1")
    runs = laptop.user_home / "runs"
    with Agent(laptop, "codex-mcp-client") as agent:
        laptop.kill()
        shard = agent.use("capture", body="Kept across restarts").split()[1]
        laptop.stop()
        agent.use("revise", id=shard, action="amend", text="Once")
        script = "import time; print('ran', file=open('runs', 'a'), flush=True); time.sleep(2)"
        agent.ask("exec", command=python_command(script))
        wait_until(lambda: runs.exists() and runs.read_text())
        assert "Kept across restarts" in agent.use("recall", query="restarts")  # it overtakes
        laptop.kill()
        assert "may have taken effect" in agent.receive()["error"]["message"]
        assert agent.use("read", ids=[shard]).count("Once") == 1
    assert runs.read_text() == "ran\n"
    assert laptop.call("show", id=shard)["agent"] == "codex"


def test_captures_belong_to_the_clients_project(laptop, tmp_path):
    for name in ("café", "shop"):
        (tmp_path / name).mkdir()
    with Agent(laptop, cwd=tmp_path / "café") as first:
        ours = first.use("capture", body="Deploy with make ship").split()[1]
        with Agent(laptop, CLAUDE_PROJECT_DIR=str(tmp_path / "shop")) as second:
            theirs = second.use("capture", body="Deploy with make sail").split()[1]
            assert ids_in(second.use("recall", query="deploy")) == [theirs[:12], ours[:12]]
        assert ids_in(first.use("recall", query="deploy")) == [ours[:12], theirs[:12]]
    domains = [laptop.call("show", id=shard)["domain"] for shard in (ours, theirs)]
    assert sorted(domain.rpartition("/")[2] for domain in domains) == ["café", "shop"]


def test_a_workspace_that_the_client_names_is_the_project(laptop, tmp_path):
    (laptop.user_home / "till").mkdir()
    for folder, domain in (("~/till", "/till"), ("${workspaceFolder}", tmp_path.name)):
        capture = request("tools/call", 2, name="capture", arguments={"body": f"In {folder}"})
        lines = "\n".join(map(json.dumps, [greeting(), capture]))
        output = laptop.run("mcp", "--folder", folder, input=lines, cwd=tmp_path).stdout
        shard = text_of(json.loads(output.splitlines()[1])).split()[1]
        assert laptop.call("show", id=shard)["domain"].endswith(domain)


def test_it_carries_on_after_bad_lines(laptop):
    lines = {
        b"{oops": -32700,
        b"\xff": -32700,
        b"[]": -32600,
        b'{"id": 7}': -32600,
        b'{"method": "ping"}': -32600,
        b"x" * (LINE_BYTES + 99): -32600,
        json.dumps(request("tools/call", name=["recall"])).encode(): -32602,
    }
    with Agent(laptop) as agent:
        for line, code in lines.items():
            agent.send(b"")
            agent.send(line)
            assert agent.receive()["error"]["code"] == code
        assert agent.use("recall", query="x", lane="none") == "Nothing found."


def test_it_answers_what_was_sent_before_stdin_closed(laptop):
    messages = [greeting(), request("tools/call", 2, name="capture", arguments={"body": "Last"})]
    output = laptop.run("mcp", input="\n".join(map(json.dumps, messages))).stdout
    assert text_of(json.loads(output.splitlines()[1])).startswith("created")


def test_it_exits_when_its_client_dies_with_stdin_still_open(laptop):
    read, write = os.pipe()
    launch = "import subprocess, sys; subprocess.run(sys.argv[1:])"
    command = [sys.executable, "-c", launch, *laptop.command("mcp")]
    with subprocess.Popen(command, env=laptop.env, stdin=read, stdout=subprocess.PIPE) as client:
        os.write(write, json.dumps(greeting()).encode() + b"\n")
        assert b"serverInfo" in client.stdout.readline()
        client.kill()
        assert client.communicate(timeout=20)[0] == b""  # the shim held the other end
    os.close(read)
    os.close(write)


def test_a_node_that_cannot_start_is_an_error_that_names_the_cause(device):
    laptop = device(MEMLANE_API_PORT="many")
    answer = json.loads(laptop.run("mcp", input=json.dumps(greeting())).stdout)
    assert answer["id"] == 1 and "MEMLANE_API_PORT" in answer["error"]["message"]
