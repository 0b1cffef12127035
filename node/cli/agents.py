"""mcp and hook: the commands that agents run."""

import click


@click.command()
def mcp() -> None:
    """Serve MCP on stdin and stdout, starting the node if need be.

    `memlane connect` registers this command. Give it to any other MCP client by hand.

    \b
    Example:
      {"mcpServers": {"memlane": {"command": "memlane", "args": ["mcp"]}}}
    """
    from node.client.shim import serve_and_exit

    serve_and_exit()


@click.group()
def hook() -> None:
    """Answer an agent's hooks.

    \b
    Example:
      memlane hook session-start
    """


@hook.command("session-start", context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, metavar="[--agent NAME] [--home FOLDER]")
def session_start(arguments: tuple[str, ...]) -> None:
    """Print at most 2 KB on this project, or nothing. It always exits with 0.

    NAME is the agent whose settings run the hook, and FOLDER stands in for MEMLANE_HOME.

    \b
    Example:
      echo '{"cwd": "."}' | memlane hook session-start
    """
    from node.client.hook import run_and_exit

    run_and_exit(arguments)
