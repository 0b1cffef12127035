"""The console script. `mcp` and the hooks start without click, because an agent waits for them."""

import atexit
import gc
import sys

from node.client.hook import HOOKS
from node.common.streams import use_utf8
from protocol.errors import MemlaneError


def main() -> None:
    use_utf8()
    try:
        _run(sys.argv[1:])
    except (MemlaneError, OSError) as error:
        from node.cli.output import safe

        sys.exit(f"memlane: {safe(str(error))}")


def _run(arguments: list[str]) -> None:
    command = tuple(arguments[:2])
    if arguments == ["mcp"] or (command == ("mcp", "--folder") and len(arguments) == 3):
        from node.client.shim import serve_and_exit

        serve_and_exit(*arguments[2:])
    elif command in [("hook", name) for name in HOOKS] and not {"-h", "--help"} & {*arguments}:
        from node.client.hook.running import run_and_exit

        run_and_exit(arguments[1], arguments[2:])
    else:
        gc.disable()  # A command is short, and collecting garbage would add a tenth to its time.
        from node.cli import memlane

        atexit.register(gc.freeze)  # This skips the last collection, on the way out.
        # On Windows, click would expand `*`, `~`, `$NAME` and `%NAME%` in a note or a query.
        memlane(prog_name="memlane", windows_expand_args=False)
