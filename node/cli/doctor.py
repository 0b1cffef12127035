"""The `doctor` command."""

import click
from msgspec.structs import asdict

from node.cli.asking import Json, JsonCommand, call_with_progress, confirm, report
from node.cli.options import yes_option
from node.cli.output import dim, safe, warn
from node.common.home import memlane_home
from node.common.text import count
from node.operations.doctor.findings import of_problem
from protocol.errors import MemlaneError

_COLOURS = {"ok": "green", "note": "yellow", "fault": "red"}


@click.command(cls=JsonCommand)
@click.option("--rebuild-index", is_flag=True, help="Make the index afresh from the log first.")
@click.option("--redact", is_flag=True, help="Remove credentials that today's rules find.")
@click.option("--salvage", is_flag=True, help="Rebuild a damaged log from what is readable.")
@yes_option
def doctor(rebuild_index: bool, redact: bool, salvage: bool, yes: bool) -> None:
    """Check the stored data, and explain why a peer is not seen.

    Exits with 1 if it finds a fault.

    \b
    Example:
      memlane doctor
      memlane doctor --redact
    """
    if redact and not yes:
        preview = call_with_progress("redact")
        if preview["replaceable"]:
            for warning in preview["warnings"]:
                warn(warning)
            click.echo(f"Among them: {', '.join(preview['ids'])}", err=True)
            shards = count(preview["replaceable"], "shard")
            confirm(f"Replace {shards} with redacted copies, on every device and for good?")
    replaced = call_with_progress("redact", yes=True) if redact else {}
    answer = _diagnose(rebuild_index)
    if salvage:
        answer = _salvaged(answer)
    if redact:
        answer["redacted"] = replaced["replaced"]
        answer["warnings"] = replaced["warnings"] if yes else []
    report(answer, _print_findings)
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
    if "redacted" in answer:
        click.echo(f"Replaced {count(answer['redacted'], 'shard')} with redacted copies.\n")
    for finding in answer["findings"]:
        level = click.style(f"{finding['level']:5}", fg=_COLOURS[finding["level"]])
        click.echo(f"{level}  {finding['check']:9}  {safe(finding['message'])}")
        if finding["fix"]:
            click.echo(f"{'':18}{dim('fix:')} {safe(finding['fix'])}")
