"""The command line: a thin client of the node. Each command's module loads only when it runs."""

from importlib import import_module

import click

# Help lists them in this order, under these headings.
SECTIONS: dict[str, dict[str, tuple[str, ...]]] = {
    "The node": {"running": ("up", "down", "serve"), "status": ("status",), "config": ("config",)},
    "Finding": {
        "finding": ("recall", "show", "history", "timeline"),
        "sessions": ("sessions", "blame", "handoff"),
    },
    "Writing": {
        "revising": ("capture", "amend", "retract", "verify", "mark"),
        "forgetting": ("forget", "redact"),
    },
    "In and out": {"transfer": ("scan", "import", "export"), "projects": ("project",)},
    "Agents and apps": {
        "connecting": ("connect", "disconnect"),
        "agents": ("mcp", "hook"),
        "injections": ("injections",),
        "execution": ("exec",),
        "web": ("ui",),
    },
    "Care": {
        "doctor": ("doctor",),
        "model": ("model",),
        "backup": ("backup", "restore"),
        "recovery": ("recovery-key", "recover"),
        "service": ("service",),
        "tenants": ("tenant",),
    },
    "Devices": {"devices": ("invite", "join", "sync", "peer"), "lanes": ("lane", "share")},
}
_MODULES = {
    name: module for part in SECTIONS.values() for module, names in part.items() for name in names
}
_USUAL_WORDS = {"help": "--help", "search": "recall", "start": "up", "stop": "down"}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        members = vars(import_module(f"node.cli.{_MODULES[cmd_name]}")).values()
        return next(m for m in members if isinstance(m, click.Command) and m.name == cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """Click's own suggestions draw only on commands that are loaded."""
        name = args[0]
        if name not in _MODULES and not ctx.resilient_parsing:
            from difflib import get_close_matches

            for near in get_close_matches(name, [*_MODULES, *_USUAL_WORDS], 1, 0.7):
                meant = _USUAL_WORDS.get(near, near)
                ctx.fail(f"No such command {name!r}. Did you mean `memlane {meant}`?")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, modules in SECTIONS.items():
            commands = [self.get_command(ctx, name) for names in modules.values() for name in names]
            with formatter.section(heading):
                formatter.write_dl(
                    [(f"{c.name:10}", c.get_short_help_str(66)) for c in commands if c]
                )


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="memlane", message="memlane %(version)s")
def memlane() -> None:
    """One private memory for all your coding agents, on all your machines.

    \b
    Example:
      memlane up
      memlane recall "why did checkout deadlock"
    """
