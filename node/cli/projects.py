"""The `project` commands."""

import click

from node.cli.asking import Json, JsonGroup, call, report, working_directory
from node.cli.output import safe, table


@click.group(cls=JsonGroup)
def project() -> None:
    """List projects, join two, or keep one from being imported.

    A project is given by its name, its domain or its folder. Changes hold on all your devices.

    \b
    Example:
      memlane project list
    """


@project.command("list")
def list_() -> None:
    """List the projects, the largest first.

    \b
    Example:
      memlane project list
    """

    def notes(found: Json) -> str:
        said = [found["folder"], "excluded" if found["excluded"] else ""]
        said += [f"copied to {lane}" for lane in found["routes"]]
        said += [f"also {domain}" for domain in found["aliases"]]
        return safe(", ".join(filter(None, said)))

    def render(answer: Json) -> None:
        rows = [
            [safe(found["name"]), f"{found['shards']:,}", safe(found["domain"]), notes(found)]
            for found in answer["projects"]
        ]
        if rows:
            table([["project", "shards", "domain", ""], *rows])
        else:
            click.echo("There are no projects yet: `memlane scan` imports your agents' histories.")
        for each in answer["exclusions"]:
            where = f" (by the settings of {each['device']})" if each["device"] else ""
            click.echo(safe(f"Not imported: {each['pattern']}{where}"))

    report(call("project/list"), render)


@project.command()
@click.argument("old")
@click.argument("new")
def alias(old: str, new: str) -> None:
    """Make OLD part of the project NEW. To undo it, give OLD's domain twice.

    \b
    Example:
      memlane project alias example.org/acme/store example.org/acme/shop
    """
    answer = call("project/alias", old=old, new=new, cwd=working_directory())
    report(answer, safe(f"{old} is now the project {answer['domain']}."))


@project.command()
@click.argument("name", metavar="PROJECT")
def exclude(name: str) -> None:
    """Stop importing a project. What is stored stays.

    \b
    Example:
      memlane project exclude ~/clients/acme
    """
    answer = call("project/exclude", project=name, cwd=working_directory())
    said = f"{answer['domain']} is no longer imported, here or on your devices once they sync."
    report(answer, safe(f"{said} `memlane forget --project` erases what is stored."))


@project.command()
@click.argument("name", metavar="PROJECT")
def include(name: str) -> None:
    """Import an excluded project again, with what was kept out.

    \b
    Example:
      memlane project include acme
    """
    answer = call("project/include", project=name, cwd=working_directory())
    report(answer, safe(f"{answer['domain']} is imported."))
