"""status, and how lanes and peers look in a terminal."""

import click

from node.cli.asking import Json, JsonCommand, call, report
from node.cli.output import bold, dim, safe, table
from node.common.text import count
from node.common.wording import WITHOUT_MODEL


@click.command(cls=JsonCommand)
def status() -> None:
    """Show the lanes, the peers, and whatever is behind.

    \b
    Example:
      memlane status --json
    """

    def render(answer: Json) -> None:
        behind = [
            f"{answer[f'un{done}']:,} not yet {done}"
            for done in ("indexed", "embedded")
            if answer[f"un{done}"]
        ]
        aside = dim(f" ({', '.join(behind)})") if behind else ""
        click.echo(f"{bold(safe(answer['device']))}: {count(answer['shards'], 'shard')}{aside}\n")
        print_lanes(answer)
        if answer["peers"]:
            click.echo()
            print_peers(answer)
        print_attention(answer)

    report(call("status"), render)


def print_lanes(answer: Json) -> None:
    rows = [["lane", "role", "members", "shards"]]
    for lane in sorted(answer["lanes"], key=lambda lane: lane["name"] != "personal"):
        sealed = f"{lane['entries']:,} sealed entries"
        shards = sealed if lane["role"] == "keeper" else f"{lane['shards']:,}"
        shards += " (hidden)" * lane["hidden"] + " (contested)" * lane["contested"]
        rows.append([safe(lane["name"]), lane["role"], str(lane["members"]), shards])
    table(rows)


def print_peers(answer: Json) -> None:
    rows = [["peer", "address", "state"]]
    for peer in answer["peers"]:
        state = click.style("in step", fg="green")
        if not peer["connected"]:
            state = click.style("not connected", fg="yellow")
        elif peer["apart"]:
            state = click.style(f"no longer shares {safe(', '.join(peer['apart']))}", fg="yellow")
        elif peer["to_send"] or peer["to_receive"]:
            state = f"{peer['to_send']:,} to send, {peer['to_receive']:,} to receive"
        why = dim(f" ({safe(peer['error'])})") if peer["error"] else ""
        rows.append([safe(peer["name"] or "?"), safe(peer["address"] or "-"), state + why])
    if answer["peers"]:
        table(rows)
    else:
        click.echo("There are no peers: `memlane invite` pairs one.")


def print_attention(answer: Json) -> None:
    notes = list(answer["problems"])
    notes += [
        advice["text"] if advice["state"] == "hidden" else f"{advice['lane']}: {advice['text']}"
        for advice in answer["advice"]
    ]
    for tool, source in answer["sources"].items():
        if source["not_understood"]:
            files = count(source["not_understood"], "file")
            notes.append(
                f"{tool}: {files} not understood, such as {source['not_understood_files'][0]}"
            )
    if notes or not answer["by_meaning"]:
        click.echo()
    if not answer["by_meaning"]:
        click.echo(f"{WITHOUT_MODEL.capitalize()}: `memlane model add` adds it.")
    for note in notes:
        click.echo(f"{click.style('!', fg='yellow', bold=True)} {safe(note)}")
