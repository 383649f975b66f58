"""Subcommands that run a program. As with `python`, all that follows the script or command is the program's."""

import re
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from langdebug.protocol.wire import Json

# Python's own options, of which none is also one of ours.
_PYTHON_OPTION = re.compile(r"-[BEIOPSdiqsuv]*[BEIOPSWXcdimqsuv]")

ProgramWords = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="(SCRIPT | -m MODULE | COMMAND) [ARG]...",
        help="The program, as you would give it to `python` or type it in a shell.",
    ),
]
PythonOption = Annotated[
    str | None, typer.Option("--python", metavar="EXE", help="The interpreter to use. By default, the project's.")
]
BreakOption = Annotated[
    list[str] | None,
    typer.Option(
        "--break",
        "-b",
        metavar="AT",
        help="Stop here: FILE:LINE, FILE:/TEXT/ or FUNCTION, optionally followed by `if CONDITION`. May be repeated.",
    ),
]
EngineOption = Annotated[
    str | None,
    typer.Option(
        "--engine",
        metavar="NAME",
        help="The debugger to use: python, or an adapter such as lldb. By default it is chosen from the program.",
    ),
]
RecordOption = Annotated[
    str | None, typer.Option("--record", metavar="FILE", help="Record the run to FILE, so that you can step backwards.")
]
SandboxOption = Annotated[
    bool,
    typer.Option("--sandbox", help="Run it in a sandbox, with no network and with limits on files, memory and time."),
]
DisplayOption = Annotated[bool, typer.Option("--display", help="Give a Tk or Qt program a virtual display, with Xvfb.")]
TtyOption = Annotated[bool, typer.Option("--tty", help="Give it a terminal of its own, as a curses program needs.")]


class ProgramCommand(TyperCommand):
    """Pass this as `cls`, and take the program as a `ProgramWords` argument."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = [param for param in self.params if param.param_type_name == "option"]
        with_value = {name for option in options if not getattr(option, "is_flag", False) for name in option.opts}
        index = 0
        while index < len(args) and args[index].startswith("-") and not _PYTHON_OPTION.match(args[index]):
            if args[index] == "--":
                args = args[:index] + args[index + 1 :]
                break
            index += 2 if args[index] in with_value else 1
        ours, program = args[:index], args[index:]
        named = 2 if program[:1] in (["-m"], ["-c"]) else 1
        target, rest = program[:named], program[named:]
        if rest[:1] == ["--"]:
            rest = rest[1:]
        elif "--agent" in rest and any("--agent" in option.opts for option in options):
            ours.append("--agent")
            rest.remove("--agent")
        return super().parse_args(ctx, [*ours, "--", *target, *rest] if target else ours)


def program_fields(words: list[str] | None) -> Json:
    """The fields of `launch` that name the program."""
    if not words or words == ["-m"]:
        raise typer.BadParameter("give a script, a command, or -m and a module")
    if words[0] == "-m":
        return {"module": words[1], "args": words[2:]}
    if words[0].startswith("-m"):
        return {"module": words[0][2:], "args": words[1:]}
    return {"program": words[0], "args": words[1:]}


def break_fields(given: list[str] | None) -> list[Json]:
    """Each `--break` is what would follow `break` in the short form."""
    return [_short_form("break", text) for text in given or []]


def catch_fields(given: str | None) -> Json | None:
    """`--catch` is what would follow `catch` in the short form."""
    return None if given is None else _short_form("catch", given)


def _short_form(command: str, text: str) -> Json:
    from langdebug.protocol.commands import find_command
    from langdebug.protocol.errors import ProtocolError
    from langdebug.protocol.short_form import parse_arguments

    try:
        return parse_arguments(find_command(command), text)
    except ProtocolError as error:
        raise typer.BadParameter(f"{error.message} {error.hint}", param_hint=f"--{command}") from None
