"""The `up`, `down` and `serve` commands."""

import gc

import click

from node.cli.asking import Json, JsonCommand, call, report
from node.cli.output import safe
from node.cli.status import print_attention
from node.cli.transfer import print_report, print_tools, run_scan
from node.client.process import stop_node
from node.common.home import memlane_home
from node.common.text import count

_NEXT_STEPS = """
Next:
  memlane recall "words"   search the memory
  memlane connect          let your agents use it
  memlane invite           pair another machine
  memlane ui               look through it in a browser"""


@click.command(cls=JsonCommand)
@click.option("--no-scan", is_flag=True, help="Do not import the agents' histories.")
def up(no_scan: bool) -> None:
    """Set up, start the node, and import the agents' histories.

    \b
    Example:
      memlane up
    """
    scanned = None if no_scan else run_scan()

    def render(answer: Json) -> None:
        if scanned:
            print_tools(scanned, "imported")
            if scanned["tools"]:
                print_report(scanned)
        shards = count(answer["shards"], "shard")
        click.echo(f"The node is running, with {shards} in {safe(str(memlane_home()))}.")
        print_attention(answer)
        click.echo(_NEXT_STEPS)

    report(call("status"), render)


@click.command(cls=JsonCommand)
def down() -> None:
    """Stop the node. Any other command starts it again.

    \b
    Example:
      memlane down
    """
    stopped = stop_node(memlane_home())
    said = "The node has stopped." if stopped else "The node was not running."
    report({"stopped": stopped}, said)


@click.command()
def serve() -> None:
    """Run the node in the foreground, logging to standard error.

    \b
    Example:
      MEMLANE_LISTEN=0.0.0.0:7741 memlane serve
    """
    from lanes.system import allocator
    from node.server import node

    gc.freeze()  # Modules live as long as the node does, so no collection need look at them.
    allocator.tune()
    node.serve(memlane_home())
