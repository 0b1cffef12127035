"""What differs on Windows. These tests run in Windows's own Python."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from node.client.connection import Client, NodeUnavailable
from node.common.command_lines import join_words
from node.common.home import program
from node.common.logs import LOG_BYTES
from tests.harness import IS_WINDOWS, wait_until

pytestmark = pytest.mark.skipif(not IS_WINDOWS, reason="needs Windows: run tests/windows/run")

if IS_WINDOWS:
    import winreg

    import psutil
    import win32job
    import win32security

AWKWARD = "O'Neil & $HOME 東京"


@pytest.fixture(scope="module")
def desk(devices):
    made = devices(AWKWARD, MEMLANE_DEVICE="desk", MEMLANE_EXEC="1")
    made.call("status")
    return made


def execute(desk, folder, command, **options):
    return desk.call("exec", command=command, cwd=str(folder), **options)["results"][0]


def answering_pid(device):
    try:
        client = Client(device.home)
    except NodeUnavailable:
        return None
    client.close()
    return client.pid


def test_arguments_are_not_expanded_and_an_export_is_ascii(desk):
    note = "~ costs $USERPROFILE and %USERPROFILE% * in 東京 🔁"
    assert f"\n{note}\n" in desk.run("show", desk.json("capture", note)["id"]).stdout
    exported = desk.run("export").stdout
    assert exported.isascii() and json.loads(exported)["body"] == note


def test_a_hook_answers_in_ascii_for_a_folder_as_cursor_spells_it(desk, tmp_path):
    desk.run("capture", "Deploy from 東京 only", "--kind", "decision", cwd=tmp_path)
    event = {"workspace_roots": [f"/{tmp_path.as_posix()}"], "conversation_id": "c"}
    said = wait_until(lambda: desk.run("hook", "session-start", input=json.dumps(event)).stdout)
    assert said.isascii() and "東京 only" in json.loads(said)["additional_context"]


def test_a_relative_folder_names_its_project(desk, tmp_path):
    (tmp_path / "shop").mkdir()
    desk.run("capture", "the till is slow", cwd=tmp_path / "shop")
    assert desk.json("recall", "till", "--project", ".\\shop", cwd=tmp_path)["hits"]


def test_a_home_that_was_open_to_everyone_is_closed(device):
    def allow(folder, who):
        rules = win32security.ConvertStringSecurityDescriptorToSecurityDescriptor(
            "D:P" + "".join(f"(A;OICI;FA;;;{each})" for each in who), 1
        )
        win32security.SetFileSecurity(str(folder), win32security.DACL_SECURITY_INFORMATION, rules)

    def is_open(folder):
        rules = win32security.GetFileSecurity(str(folder), win32security.DACL_SECURITY_INFORMATION)
        return ";WD)" in win32security.ConvertSecurityDescriptorToStringSecurityDescriptor(
            rules, 1, win32security.DACL_SECURITY_INFORMATION
        )

    laptop = device()
    laptop.home.mkdir()
    allow(laptop.user_home, ["BA", "OW"])  # Wine adds the parent's rules, even when told not to.
    allow(laptop.home, ["WD"])
    assert is_open(laptop.home)
    laptop.capture("private")
    assert not is_open(laptop.home)


def test_the_log_is_rotated_while_it_is_open(desk):
    log = desk.home / "node.log"
    with log.open("ab") as file:
        file.write(b"x" * LOG_BYTES)
    wait_until(lambda: log.stat().st_size < LOG_BYTES)
    assert (desk.home / "node.log.1").stat().st_size > LOG_BYTES
    desk.stop()
    assert log.read_text().endswith("stopped\n") and log.stat().st_size < 1000


def test_the_node_restarts_while_a_client_has_node_json_open(desk):
    desk.run("status")
    with (desk.home / "node.json").open():
        before = desk.pid
        desk.stop()
        desk.run("status")
        assert answering_pid(desk) not in (None, before)


def test_the_node_outlives_the_job_and_the_folder_that_it_was_started_in(device, tmp_path):
    laptop, folder = device(), tmp_path / "project"
    folder.mkdir()
    job, kind = win32job.CreateJobObject(None, ""), win32job.JobObjectExtendedLimitInformation
    limits = win32job.QueryInformationJobObject(job, kind)
    limits["BasicLimitInformation"]["LimitFlags"] = win32job.JOB_OBJECT_LIMIT_BREAKAWAY_OK
    win32job.SetInformationJobObject(job, kind, limits)
    script = "import subprocess, sys; input(); subprocess.run(sys.argv[1:], check=True)"
    agent = subprocess.Popen(
        [sys._base_executable, "-c", script, *laptop.command("status")],
        env=laptop.env,
        cwd=folder,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    win32job.AssignProcessToJobObject(job, int(agent._handle))
    agent.communicate(b"\n", 120)  # This returns only once no process holds the pipe.
    win32job.TerminateJobObject(job, 1)
    folder.rmdir()
    assert agent.returncode == 0 and answering_pid(laptop)


def test_down_ends_a_node_that_hangs(device):
    laptop = device()
    laptop.run("status")
    (node := psutil.Process(laptop.pid)).suspend()
    assert laptop.json("down") == {"stopped": True}
    node.wait(30)


def test_the_shim_ends_with_the_agent_though_its_input_stays_open(desk):
    script = "import subprocess, sys; subprocess.run(sys.argv[1:])"
    command = [sys._base_executable, "-c", script, *desk.command("mcp")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=desk.env, bufsize=0, **pipes) as agent:
        agent.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        assert json.loads(agent.stdout.readline())["id"] == 1
        shims = psutil.Process(agent.pid).children(recursive=True)
        agent.kill()
        assert shims and not psutil.wait_procs(shims, 30)[1]


def test_exec_splits_as_windows_does_and_passes_what_windows_needs(desk):
    script = "import os, socket, sys; socket.socket(); print(sys.argv[1:], 'TZ' in os.environ)"
    words = [r"C:\new\table", "it's", 'a "b"', "&"]
    done = desk.run("exec", "--json", sys.executable, "-c", script, *words)
    assert json.loads(done.stdout)["results"][0]["excerpt"] == f"{words} False"


def test_a_batch_file_takes_its_arguments_as_text(desk, tmp_path):
    (folder := tmp_path / "R&D x").mkdir()
    (folder / "tool.cmd").write_text(f'@"{sys.executable}" -c "import sys; print(sys.argv[1:])" %*')
    words = ["a&echo", "b>made", "c d\\"]
    assert execute(desk, folder, join_words([".\\tool", *words]))["excerpt"] == str(words)
    assert "did not start" in execute(desk, folder, r".\tool %PATH%")["summary"]
    assert os.listdir(folder) == ["tool.cmd"]


@pytest.mark.parametrize(("ending", "summary"), [("child.wait()", "time limit"), ("", "exit 0")])
def test_exec_ends_the_whole_tree(desk, tmp_path, ending, summary):
    script = (
        "import subprocess, sys\n"
        "child = subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(600)'])\n"
        f"print(child.pid, flush=True)\n{ending}"
    )
    ran = execute(desk, tmp_path, join_words([sys._base_executable, "-c", script]), timeout=5)
    assert summary in ran["summary"]
    wait_until(lambda: not psutil.pid_exists(int(ran["excerpt"])))


@pytest.mark.skipif(
    "MEMLANE_SCRATCH_ACCOUNT" not in os.environ,
    reason="changes what the account runs at log-on: set MEMLANE_SCRATCH_ACCOUNT",
)
def test_the_service_starts_at_log_on_and_after_a_crash(device):
    def at_log_on():
        run = r"Software\Microsoft\Windows\CurrentVersion\Run"
        with winreg.OpenKey(winreg.HKEY_CURRENT_USER, run) as key:
            return winreg.QueryValueEx(key, "memlane")[0]

    laptop = device(AWKWARD, MEMLANE_DEVICE="served")
    laptop.capture("kept")
    background = laptop.pid
    file = Path(laptop.json("service", "install")["file"])
    try:
        first = answering_pid(laptop)
        assert first not in (None, background)
        assert json.loads(file.read_bytes())["program"] == program()
        laptop.kill()
        wait_until(lambda: answering_pid(laptop) not in (None, first), 60, 0.2)
        laptop.stop()
        # At log-on there are none of memlane's variables.
        plain = {name: value for name, value in laptop.env.items() if "MEMLANE" not in name}
        watchdog = subprocess.Popen(at_log_on(), env=plain)
        wait_until(lambda: answering_pid(laptop), 60, 0.2)
        status = laptop.json("status")
        assert (status["device"], status["shards"]) == ("served", 1)
    finally:
        assert laptop.json("service", "remove")["done"]
    assert watchdog.wait(30) == 0 and not file.exists() and not answering_pid(laptop)
    with pytest.raises(FileNotFoundError):
        at_log_on()
