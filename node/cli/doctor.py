"""The `doctor` command."""

from typing import Any

import click
from msgspec.structs import asdict

from node.cli.asking import Json, JsonCommand, call_with_progress, report
from node.cli.output import dim, safe
from node.cli.plans import carry_out, plan_options
from node.common.home import memlane_home
from node.common.text import count
from node.operations.doctor.findings import of_problem
from protocol.errors import MemlaneError

_COLOURS = {"ok": "green", "note": "yellow", "fault": "red"}


@click.command(cls=JsonCommand)
@click.option("--rebuild-index", is_flag=True, help="Make the index afresh from the log first.")
@click.option("--redact", is_flag=True, help="Remove credentials that today's rules find.")
@click.option("--salvage", is_flag=True, help="Rebuild a damaged log from what is readable.")
@click.option("--forget-copies", is_flag=True, help="Erase what 0.1.0 mistook for someone's words.")
@plan_options
def doctor(
    rebuild_index: bool, redact: bool, salvage: bool, forget_copies: bool, **options: Any
) -> None:
    """Check the stored data, and explain why a peer is not seen.

    Exits with 1 if it finds a fault.

    \b
    Example:
      memlane doctor
      memlane doctor --redact
    """
    mended = {}
    if forget_copies:
        mended["forgotten"] = carry_out("forget/copies", **options)["forgotten"]
    if redact:
        replaced = carry_out("redact", **options)
        mended |= {"redacted": replaced["redacted"], "warnings": replaced["warnings"]}
    answer = _diagnose(rebuild_index)
    if salvage:
        answer = _salvaged(answer)
    report(mended | answer, _print_findings)
    faults = [finding for finding in answer["findings"] if finding["level"] == "fault"]
    if faults:
        raise MemlaneError(
            f"found {count(len(faults), 'fault')}; to mend the first: {faults[0]['fix']}"
        )


def _diagnose(rebuild_index: bool = False) -> Json:
    """What keeps the node from starting or from answering is a finding too."""
    try:
        return call_with_progress("doctor", rebuild_index=rebuild_index)
    except MemlaneError as error:
        check = "database" if "log.db" in str(error) else "node"
        return {"ok": False, "findings": [asdict(of_problem(check, "fault", str(error)))]}


def _salvaged(before: Json) -> Json:
    from node.cli.salvage import salvage  # It brings the whole of the storage code.

    faults = [each for each in before["findings"] if each["level"] == "fault"]
    is_damaged = any(each["check"] in ("database", "log") for each in faults)
    if (done := salvage(memlane_home(), is_damaged)) is None:
        return before | {"salvaged": None}
    return _diagnose() | {"warnings": done.pop("warnings"), "salvaged": done}


def _print_salvage(done: Json | None) -> None:
    if done is None:
        click.echo("No damage was found in the log, so it was left as it is.\n")
        return
    click.echo(f"Made a new log. Entries that could not be read here: {done['unreadable']:,}.")
    click.echo(f"The damaged file is kept in {safe(done['kept'])}.\n" if done["kept"] else "")


def _print_findings(answer: Json) -> None:
    if "salvaged" in answer:
        _print_salvage(answer["salvaged"])
    if "forgotten" in answer:
        click.echo(f"Forgot {count(answer['forgotten'], 'copied shard')}.\n")
    if "redacted" in answer:
        click.echo(f"Replaced {count(answer['redacted'], 'shard')} with redacted copies.\n")
    for finding in answer["findings"]:
        level = click.style(f"{finding['level']:5}", fg=_COLOURS[finding["level"]])
        click.echo(f"{level}  {finding['check']:9}  {safe(finding['message'])}")
        if finding["fix"]:
            click.echo(f"{'':18}{dim('fix:')} {safe(finding['fix'])}")
