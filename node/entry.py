"""The console script. `mcp` and the hook start without click, because an agent waits for them."""

import atexit
import gc
import sys

from protocol.errors import MemlaneError


def main() -> None:
    try:
        _run(sys.argv[1:])
    except (MemlaneError, OSError) as error:
        from node.cli.output import safe

        sys.exit(f"memlane: {safe(str(error))}")


def _run(arguments: list[str]) -> None:
    if arguments == ["mcp"]:
        from node.client.shim import serve_and_exit

        serve_and_exit()
    elif arguments[:2] == ["hook", "session-start"] and not {"-h", "--help"} & {*arguments}:
        from node.client.hook import run_and_exit

        run_and_exit(arguments[2:])
    else:
        gc.disable()  # A command is short, and collecting garbage would add a tenth to its time.
        from node.cli import memlane

        atexit.register(gc.freeze)  # This skips the last collection, on the way out.
        memlane(prog_name="memlane")
