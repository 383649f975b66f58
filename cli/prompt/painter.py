"""Replies in colour. Nothing from the program is ever read as markup or reaches the terminal unescaped."""

import functools
from collections.abc import Iterable, Iterator

from msgspec.structs import replace
from rich.console import Console
from rich.syntax import Syntax
from rich.text import Text

from langdebug.protocol.replies.base import Reply
from langdebug.protocol.replies.inspection import Listing
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.text import stacks, states
from langdebug.protocol.text.generic import other_cuts
from langdebug.protocol.text.parts import more
from langdebug.protocol.text.render import render
from langdebug.protocol.text.safety import one_line, printable
from langdebug.protocol.wire import Json

_CONTEXT = 3
# What is shown as soon as it arrives, apart from the reply that brought it.
_NEWS = ("warnings", "logs", "earlier_logs")


class Painter:
    def __init__(self) -> None:
        self._console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)

    def state(self, state: ProgramState, source: list[str] | None, with_instruction: bool) -> str:
        """A stop without its output and news. `source` is the whole of its file, if that could be had."""
        # `backtrace` shows the stack when it is wanted.
        left_out = ("stdout", "stderr", "call_stack", *_NEWS)
        cut = {name: missing for name, missing in state.cut.items() if name not in left_out}
        state = replace(state, stdout="", stderr="", warnings=[], logs=[], cut=cut)
        return self._finish(_state(state, source, with_instruction))

    def listing(self, listing: Listing, source: list[str]) -> str:
        """The lines of a `source` reply, coloured as part of the whole file."""
        first, last = listing.lines[0].line, listing.lines[-1].line
        return self._finish(_listing(listing.file, source, first, last, listing.line))

    def plain(self, line: Json) -> str:
        """Any other line in the protocol's own text, without its news. An error's message is red."""
        text = render({name: value for name, value in line.items() if name not in _NEWS})
        if line["type"] != "error":
            return self._finish([Text(text)])
        message, _, hint = text.partition("\n")
        return self._finish([Text(message, "red"), *([Text(hint)] if hint else [])])

    def news(self, reply: Reply) -> str:
        """The warnings and the logpoints' output that came with a reply."""
        logs = reply.logs if isinstance(reply, ProgramState) else []
        cut = {name: missing for name, missing in reply.cut.items() if name in _NEWS}
        return self._finish(_styled(states.news(ProgramState(warnings=reply.warnings, logs=logs, cut=cut)), "yellow"))

    def _finish(self, rows: Iterable[Text]) -> str:
        with self._console.capture() as captured:
            for row in rows:
                self._console.print(row)
        return captured.get()


def output_of(state: ProgramState) -> str:
    """What the program wrote, which comes before the stop that it led to."""
    text = ""
    for stream, output in (("stdout", state.stdout), ("stderr", state.stderr)):
        if missing := state.cut.get(stream):
            text += f"… {missing} earlier bytes of {stream}: see `output`\n"
        text += printable(output or "")
    return text


def _state(state: ProgramState, source: list[str] | None, with_instruction: bool) -> Iterator[Text]:
    yield from _styled([states.headline(state)], "bold cyan")
    if source and state.file and state.line:
        yield from _listing(state.file, source, state.line - _CONTEXT, state.line + _CONTEXT, state.line)
    elif state.source:
        yield from _styled([f"→ {state.line}  {state.source}"], "")
    if with_instruction and state.op:
        yield from _styled([f"  {state.ip} {state.op}  stack: {state.stack}"], "magenta")
    yield from _styled(states.causes(state), "bold red" if state.exception else "bold")
    yield from _variables(state)
    yield from _styled([*stacks.waiters(state), *states.news(state), *other_cuts(state.cut)], "")


def _variables(state: ProgramState) -> Iterator[Text]:
    for name, value in (state.locals or {}).items():
        mark, style = ("*", "bold yellow") if name in state.changed else (" ", "")
        yield Text(printable(one_line(f"{mark} {name} = {value}")), style)
    yield from _styled(more(state.cut, "locals"), "dim")


def _styled(lines: Iterable[str], style: str) -> Iterator[Text]:
    return (Text(printable(each), style) for each in lines)


def _listing(file: str, source: list[str], first: int, last: int, current: int | None) -> Iterator[Text]:
    coloured = _colour(file, "\n".join(source))
    last = min(last, len(source))
    for number in range(max(first, 1), last + 1):
        mark, style = ("→", "bold green") if number == current else (" ", "dim")
        yield Text.assemble((f"{mark} {number:>{len(str(last))}}  ", style), coloured[number - 1])


@functools.lru_cache(16)
def _colour(file: str, code: str) -> list[Text]:
    """From the top of the file, because a few lines alone may start inside a string."""
    lexer = "python" if file.endswith(".py") else Syntax.guess_lexer(file, code)
    code = printable(code)
    return list(Syntax(code, lexer, theme="ansi_dark").highlight(code).split("\n", allow_blank=True))
