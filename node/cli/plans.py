"""Showing a plan, asking about it, and carrying it out."""

import json
import sys
from typing import Any

import click

from node.cli.asking import Json, call_with_progress, wants_json
from node.cli.options import Command, yes_option
from node.cli.output import bold, dim, safe, warn
from node.cli.shards import hit_lines
from protocol.errors import MemlaneError


def plan_options(command: Command) -> Command:
    help = "Carry out the plan with this id, if it still holds."
    return yes_option(click.option("--plan", metavar="ID", help=help)(command))


def carry_out(operation: str, /, **options: Any) -> Json:
    """Ask until the user agrees to a plan that still holds, and return the operation's answer."""
    answer, was_shown = call_with_progress(operation, **options), False
    while not answer["done"]:
        plan, was_shown = answer["plan"], True
        _show(plan)
        choice = _choice(plan)
        if choice is None:
            if wants_json():
                click.echo(json.dumps(answer))
            raise MemlaneError(
                f"nothing was changed: answer yes, or add --yes, or --plan {plan['id']}"
            )
        options |= {"plan": plan["id"]} if choice == "yes" else {choice: True, "plan": None}
        answer = call_with_progress(operation, **options | {"yes": False})
    if answer["plan"] and not was_shown:
        plan = answer["plan"]
        unasked = [each["text"] for each in plan["effects"] if each["action"] in ("hide", "part")]
        still_open = [each for each in plan["offers"] if each["option"] in ("exclude", "revive")]
        for line in (*unasked, *plan["notes"], *map(_offered, still_open)):
            warn(line)
    return answer


def _show(plan: Json) -> None:
    lines = [bold("Things have changed since you were asked."), ""] * plan["changed"]
    for effect in plan["effects"]:
        lines.append(bold(safe(effect["text"])))
        lines += [f"  {line}" for sample in effect["samples"] for line in hit_lines(sample)]
        if effect["samples"] and (more := effect["shards"] - len(effect["samples"])) > 0:
            lines.append(dim(f"  … and {more:,} more"))
        lines.append("")
    lines += [click.style(safe(text), fg="red") for text in plan["irreversible"]]
    lines += map(safe, plan["notes"])
    lines += [f"[{offer['option'][0]}] {safe(_offered(offer))}" for offer in plan["offers"]]
    click.echo("\n".join(lines).rstrip(), err=True)


def _offered(offer: Json) -> str:
    return f"--{offer['option'].replace('_', '-')}: {offer['text']}"


def _choice(plan: Json) -> str | None:
    """Return `yes`, the option of an offer, or None for no."""
    options = {offer["option"][0]: offer["option"] for offer in plan["offers"]}
    click.echo(
        f"\n{safe(plan['question'])} [{'/'.join(['y', 'N', *options])}] ", err=True, nl=False
    )
    typed = sys.stdin.readline().strip().lower()
    if not sys.stdin.isatty():
        click.echo(err=True)
    return {"y": "yes", "yes": "yes", **options}.get(typed)
