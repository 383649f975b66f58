"""The typer application, assembled from the module that has the chosen subcommand."""

import atexit
import gc
import importlib
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from langdebug.protocol.version import VERSION

# Each module of `cli.commands` has `register(app)`, which adds these subcommands.
_MODULES = {
    "debug": ("debug", "replay"),
    "reports": ("snapshot", "run", "profile"),
    "testing": ("test",),
    "recording": ("record", "trace"),
    "shared": ("start", "do", "sessions", "daemon"),
    "mcp": ("mcp",),
    "dap": ("dap",),
    "lsp": ("lsp", "keep"),
    "web": ("web",),
    "notebook": ("notebook",),
    "code": ("check", "fix", "fmt", "explain", "symbol", "doc", "complete", "describe"),
    "ai": ("ai", "doctor"),
}
_JOBS = {
    "Find the cause in one call": ("snapshot", "test", "run", "profile"),
    "Step through a program": ("start", "do", "debug", "sessions", "daemon"),
    "Go back through a recording": ("record", "trace", "replay"),
    "Read and tidy code": ("check", "fix", "fmt", "symbol", "doc", "complete", "explain"),
    "Serve agents, editors and people": ("mcp", "dap", "lsp", "keep", "web", "notebook"),
    "Set up": ("ai", "doctor", "describe"),
}


class _ByJob(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for job, names in _JOBS.items():
            commands = [(name, self.commands[name]) for name in names if name in self.commands]
            with formatter.section(job):
                formatter.write_dl(
                    [(name.ljust(width), (each.help or "").partition("\n")[0]) for name, each in commands]
                )


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"langdebug {VERSION}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """A debugger for coding agents: the truth about a running program in one short answer."""


def build_app(subcommand: str | None = None) -> typer.Typer:
    """With a known `subcommand`, only its module is imported. Otherwise all are, for the help."""
    app = typer.Typer(
        cls=_ByJob,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_options)
    for module in [module for module, names in _MODULES.items() if subcommand in names] or _MODULES:
        importlib.import_module(f"langdebug.cli.commands.{module}").register(app)
    return app


def run(arguments: list[str]) -> None:
    # Python would otherwise go through every object several times as it exits.
    atexit.register(gc.freeze)
    build_app(arguments[0] if arguments else None)(args=arguments, prog_name="lang")
