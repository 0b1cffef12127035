"""One agent's fix reaches another agent, on another machine, unasked."""

from tests.clients.agents import ClaudeCode, Codex
from tests.clients.machine import Machine, loopback_only, require
from tests.harness import Device, wait_until

ERROR = "OperationalError: no such column: invoices.okapi_rate"
BUILD = f"test -e migrated || {{ echo '{ERROR}' >&2; exit 1; }}"
FIX = "sh migrate.sh --to 0042_okapi"


def test_codex_fixes_an_error_and_claude_code_is_told_how_on_another_machine(tmp_path):
    codex, claude = Codex(), ClaudeCode()
    require(codex, claude)
    with (
        loopback_only() as namespace,
        Machine(tmp_path, "desktop", namespace) as desktop,
        Machine(tmp_path, "laptop", namespace) as laptop,
    ):
        Device.invite(desktop, laptop)
        for machine, agent in ((desktop, codex), (laptop, claude)):
            machine.write("shop/build.sh", BUILD)
            machine.write("shop/migrate.sh", "touch migrated")
            agent.connect(machine)

        steps = map(codex.shell, ("sh build.sh", FIX, "sh build.sh"))
        desktop.converse(codex, "Get the build to pass", *steps)
        desktop.call("scan")
        wait_until(lambda: any(FIX in body for body in laptop.bodies("0042_okapi")))

        before, after = laptop.converse(claude, "Add a footer", claude.shell("sh build.sh"))
        [failure] = laptop.hooks("failure")
        assert failure["error"] == ERROR
        assert FIX in failure["text"] and failure["text"] not in before and failure["text"] in after
