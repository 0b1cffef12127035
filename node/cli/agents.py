"""mcp and hook: the commands that agents run."""

import click


@click.command()
@click.option("--folder", default="", help="The project's folder, if the agent starts elsewhere.")
def mcp(folder: str) -> None:
    """Serve MCP on stdin and stdout, starting the node if need be.

    `memlane connect` registers this command. Give it to any other MCP client by hand.

    \b
    Example:
      {"mcpServers": {"memlane": {"command": "memlane", "args": ["mcp"]}}}
    """
    from node.client.shim import serve_and_exit

    serve_and_exit(folder)


@click.group()
def hook() -> None:
    """Answer an agent's hooks.

    Each reads the agent's event on stdin, prints what the memory has to add or nothing, and always
    exits with 0. NAME is the agent whose settings run the hook, and FOLDER stands in for
    MEMLANE_HOME.

    \b
    Example:
      memlane hook session-start
    """


def _add_hook(name: str, purpose: str, event: str) -> None:
    text = f"{purpose}\n\n\b\nExample:\n  echo '{event}' | memlane hook {name}"

    @hook.command(name, help=text, context_settings={"ignore_unknown_options": True})
    @click.argument("arguments", nargs=-1, metavar="[--agent NAME] [--home FOLDER]")
    def run(arguments: tuple[str, ...]) -> None:
        from node.client.hook.running import run_and_exit

        run_and_exit(name, arguments)


_add_hook("session-start", "Brief a new or compacted session, or a subagent.", '{"cwd": "."}')
_add_hook("prompt", "Bring past work that bears on a prompt.", '{"prompt": "Why SQLite?"}')
_add_hook(
    "tool",
    "Bring the history of an error, or of a file that is being edited.",
    '{"tool_name": "Edit", "tool_input": {"file_path": "app.py"}}',
)
