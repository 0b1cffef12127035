import json
import os
import select

import pytest

from node.execution.process import OUTPUT_BYTES
from protocol.errors import MemlaneError
from tests.harness import IS_WINDOWS, Device, python_command

TOKEN = "ghp_" + "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8bC0dF2hJ4"


@pytest.fixture(scope="module")
def allowed(tmp_path_factory):
    made = Device(tmp_path_factory.mktemp("exec"), "desk", MEMLANE_EXEC="1")
    yield made
    made.kill()


def run(device, folder, command, **options):
    return device.call("exec", command=command, cwd=str(folder), **options)["results"][0]


@pytest.mark.parametrize("arguments", [("touch", "a"), ("--batch", "touch a", "touch b")])
def test_single_and_batch_are_refused_until_switched_on(laptop, tmp_path, arguments):
    done = laptop.run("exec", *arguments, cwd=tmp_path, check=False)
    assert done.returncode == 1 and "exec = true" in done.stderr
    assert os.listdir(tmp_path) == []


def test_one_denied_command_stops_a_whole_batch(allowed, tmp_path):
    (tmp_path / "kept").mkdir()
    for given in ({"command": "rm  -R kept"}, {"commands": ["touch a", "rm -r kept"]}):
        with pytest.raises(MemlaneError, match="denylist"):
            allowed.call("exec", cwd=str(tmp_path), **given)
    assert os.listdir(tmp_path) == ["kept"]


@pytest.mark.posix("tests/windows has exec on Windows")
def test_it_runs_in_the_callers_folder_with_no_shell_or_environment(allowed, tmp_path):
    batch = ("pwd", "echo $HOME * > x; ls", "env", "no-such-program", "false")
    done = allowed.run("exec", "--json", "--batch", *batch, cwd=tmp_path, check=False)
    pwd, echo, env, missing, false = json.loads(done.stdout)["results"]
    assert (pwd["excerpt"], echo["excerpt"]) == (str(tmp_path), "$HOME * > x; ls")
    assert {line.partition("=")[0] for line in env["excerpt"].splitlines()} == {"PATH", "LANG"}
    assert "did not start" in missing["summary"] and false["exit_code"] == 1
    assert done.returncode == 1
    assert "\na  b -n\n" in allowed.run("exec", "echo", "a  b", "-n").stdout


def test_a_shell_operator_does_not_pass_for_having_worked(allowed, tmp_path):
    assert (
        "&& was only an argument"
        in run(allowed, tmp_path, f"{python_command('')} && false")["summary"]
    )
    assert "shell" not in run(allowed, tmp_path, python_command("'a && b'"))["summary"]


def test_the_excerpt_is_bounded_and_redacted_before_it_is_cut(allowed, tmp_path):
    lines = [f"line {n} {TOKEN[:9]}\x1b[1m{TOKEN[9:]}" for n in range(5000)]
    lines[2500] = "the Needle"
    (tmp_path / "log").write_text("\n".join(lines))
    excerpt = run(allowed, tmp_path, python_command("print(open('log').read())"), find="needle")[
        "excerpt"
    ]
    assert len(excerpt) <= 2000 and excerpt.startswith("line 0 [redacted:")
    assert "2501: the Needle" in excerpt and "line 4999" in excerpt
    assert not any(TOKEN[at : at + 6] in excerpt for at in range(len(TOKEN) - 5))
    assert TOKEN not in str(run(allowed, tmp_path, f"echo {TOKEN}"))


@pytest.mark.parametrize(
    ("ending", "timeout", "summary"),
    [("sleep 60", 1, "time limit"), ("yes", 30, f"{OUTPUT_BYTES:,} bytes"), ("true", 30, "exit 0")],
)
@pytest.mark.posix("tests/windows has exec on Windows")
def test_the_whole_process_group_ends(allowed, tmp_path, ending, timeout, summary):
    os.mkfifo(tmp_path / "held")
    held = os.open(tmp_path / "held", os.O_RDONLY | os.O_NONBLOCK)
    command = f"sh -c 'exec 3> held; sleep 60 & {ending}'"
    assert summary in run(allowed, tmp_path, command, timeout=timeout)["summary"]
    assert select.select([held], [], [], 10)[0] and os.read(held, 1) == b""  # no writer is left
    os.close(held)


@pytest.mark.parametrize(
    "fields",
    [{}, {"command": " "}, {"command": "ls", "commands": ["ls"]}]
    + ([] if IS_WINDOWS else [{"command": "echo 'open"}]),
)
def test_unclear_requests_are_refused(allowed, tmp_path, fields):
    with pytest.raises(MemlaneError, match="command"):
        allowed.call("exec", cwd=str(tmp_path), **fields)
