import socket

import pytest

from node.operations.configuration import Configuration
from node.server.web import OPERATIONS
from protocol.errors import MemlaneError
from tests.harness import python_command, wait_until
from tests.node.operations.working import configure, problems, say, stored
from tests.node.server.mcp.support import post, request

PATTERN = "redact_patterns = ['ACME-\\d+']\n"


def test_settings_apply_when_they_are_saved(device):
    laptop = device()
    say(laptop, "under NDA", "/w/client-x")
    say(laptop, "mine")
    laptop.call("scan", dry_run=True)
    configure(laptop, PATTERN + 'exclude_projects = ["client-*"]\nexec = true\napi_port = 1')
    laptop.run("up")
    laptop.capture("ticket ACME-12")
    assert [body[:4] for body in stored(laptop) if "ACME" not in body] == ["mine", "tick"]
    [ran] = laptop.call("exec", command=python_command(""), cwd=str(laptop.home))["results"]
    assert ran["exit_code"] == 0
    assert "api_port needs a restart" in problems(laptop)
    configure(laptop, "")
    wait_until(lambda: "under NDA" in stored(laptop))
    assert problems(laptop) == ""


@pytest.mark.parametrize(
    "mistake", ['exclude_projects = ["a', 'exclude_tools = ["claude"]', "exclude_project = []"]
)
def test_a_mistake_pauses_importing_loudly_and_nothing_else(device, mistake):
    laptop = device()
    laptop.run("up")
    configure(laptop, PATTERN + mistake)
    say(laptop, "waiting")
    for count in (1, 2):
        assert "importing and routing are paused" in problems(laptop)
        for operation, options in (("scan", {}), ("import", {"lines": '{"body": "row"}'})):
            with pytest.raises(MemlaneError, match="paused"):
                laptop.call(operation, **options)
        laptop.capture(f"ticket {count}: ACME-12")
        assert len([body for body in stored(laptop) if "ACME" not in body]) == count
        laptop.stop()
    laptop.run("config", mistake.split()[0], "--unset")
    wait_until(lambda: "waiting" in stored(laptop))
    assert problems(laptop) == ""


def test_a_file_that_cannot_be_read_gives_no_less_safe_default(tmp_path, device):
    (tmp_path / "config.toml").write_text('listen = "127.0.0.1:1\nredact_patterns = ["(", "x+"]')
    found = Configuration(tmp_path, {}).settings
    assert (found.listen, found.mdns, found.redact_patterns) == ("127.0.0.1:7741", False, ("x+",))
    laptop = device()
    configure(laptop, PATTERN[:-3])
    with pytest.raises(MemlaneError, match="redact_patterns"):
        laptop.capture("ticket ACME-12")


def test_config_checks_a_value_keeps_comments_and_names_a_variable_that_wins(device):
    laptop = device()
    text = "# Mine.\nwatch = 7 # Saves battery.\n\n[routes]\n# None yet.\n"
    configure(laptop, text)
    for wrong in (["wacth", "0"], ["listen", "a b"], ["redact_patterns", "("], ["routes.a", "b"]):
        assert laptop.run("config", *wrong, check=False).returncode
    assert (laptop.home / "config.toml").read_text() == text
    assert laptop.json("config", "watch", "false")["settings"] == {"watch": False}
    assert (laptop.home / "config.toml").read_text() == text.replace("7", "false")
    assert laptop.json("config", "redact_patterns", "[A-Z]{2,3}-9")["warnings"] == []
    assert laptop.json("config")["settings"]["redact_patterns"] == ["[A-Z]{2,3}-9"]
    assert "MEMLANE_MDNS is set" in laptop.run("config", "mdns", "true").stderr
    assert "config" not in OPERATIONS


def test_config_mends_a_setting_that_keeps_the_node_from_starting(device):
    laptop = device()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        configure(laptop, f"api_port = {taken.getsockname()[1]}")
        laptop.run("config", "api_port", "0")
        assert problems(laptop) == ""


def test_an_agent_is_offered_a_tool_once_it_is_allowed_and_never_the_settings(device):
    laptop = device()

    def offered():
        return {tool["name"] for tool in post(laptop, request("tools/list"))[1]["result"]["tools"]}

    before = offered()
    configure(laptop, "mcp_forget = true")
    assert offered() - before == {"forget"}
    assert "config" not in before
