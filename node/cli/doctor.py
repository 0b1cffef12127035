"""The `doctor` command."""

import click

from node.cli.asking import Json, JsonCommand, call_with_progress, confirm, report
from node.cli.options import yes_option
from node.cli.output import dim, safe, warn
from node.common.text import count
from protocol.errors import MemlaneError

_COLOURS = {"ok": "green", "note": "yellow", "fault": "red"}


@click.command(cls=JsonCommand)
@click.option("--rebuild-index", is_flag=True, help="Make the index afresh from the log first.")
@click.option("--redact", is_flag=True, help="Remove credentials that today's rules find.")
@yes_option
def doctor(rebuild_index: bool, redact: bool, yes: bool) -> None:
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
    answer = call_with_progress("doctor", rebuild_index=rebuild_index)
    if redact:
        answer["redacted"] = replaced["replaced"]
        answer["warnings"] = replaced["warnings"] if yes else []
    report(answer, _print_findings)
    faults = [finding for finding in answer["findings"] if finding["level"] == "fault"]
    if faults:
        raise MemlaneError(
            f"found {count(len(faults), 'fault')}; to mend the first: {faults[0]['fix']}"
        )


def _print_findings(answer: Json) -> None:
    if "redacted" in answer:
        click.echo(f"Replaced {count(answer['redacted'], 'shard')} with redacted copies.\n")
    for finding in answer["findings"]:
        level = click.style(f"{finding['level']:5}", fg=_COLOURS[finding["level"]])
        click.echo(f"{level}  {finding['check']:9}  {safe(finding['message'])}")
        if finding["fix"]:
            click.echo(f"{'':18}{dim('fix:')} {safe(finding['fix'])}")
