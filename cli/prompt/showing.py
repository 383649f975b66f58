"""Protocol lines in colour. Nothing from the program is ever read as markup or reaches the terminal unescaped."""

import functools
from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.syntax import Syntax
from rich.text import Text

from langdebug.protocol.replies.base import read
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.text import stacks, states
from langdebug.protocol.text.generic import other_cuts
from langdebug.protocol.text.parts import more
from langdebug.protocol.text.render import render
from langdebug.protocol.text.safety import one_line, printable
from langdebug.protocol.wire import Json

_CONTEXT = 3
_NOTES = ("warnings", "logs", "earlier_logs")


class Painter:
    def __init__(self) -> None:
        self._console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)

    def paint(self, line: Json, source: list[str] | None) -> str:
        """`source` is the whole file that the line is about, if it could be had."""
        line = {name: value for name, value in line.items() if name not in _NOTES}
        if line["type"] == "state":
            rows: Iterable[Text] = _state(read(line, ProgramState), source, line.get("cmd") == "step_op")
        elif line["type"] == "error":
            first, _, hint = render(line).partition("\n")
            rows = [Text(first, "red"), *([Text(hint)] if hint else [])]
        elif line["cmd"] == "source" and source and line.get("lines"):
            first_line, last_line = line["lines"][0]["line"], line["lines"][-1]["line"]
            rows = _listing(line["file"], source, first_line, last_line, line.get("line"))
        else:
            rows = [Text(render(line))]
        return self._finish(rows)

    def paint_notes(self, line: Json) -> str:
        """Warnings and logpoints' output, which `paint` leaves out."""
        notes = {name: line[name] for name in _NOTES if name in line}
        notes["cut"] = {name: missing for name, missing in line.get("cut", {}).items() if name in _NOTES}
        return self._finish(_styled(states.news(read(notes, ProgramState)), "yellow"))

    def _finish(self, rows: Iterable[Text]) -> str:
        with self._console.capture() as captured:
            for row in rows:
                self._console.print(row)
        return captured.get()


def output_of(line: Json) -> str:
    """What the program wrote, which comes before the stop that it led to."""
    text = ""
    for stream in ("stdout", "stderr"):
        if missing := line.get("cut", {}).get(stream):
            text += f"… {missing} earlier bytes of {stream}: see `output`\n"
        text += printable(line.get(stream, ""))
    return text


def _state(state: ProgramState, source: list[str] | None, with_instruction: bool) -> Iterator[Text]:
    # The output has been shown already, and `backtrace` shows the stack when it is wanted.
    state.stdout = state.stderr = ""
    for name in ("stdout", "stderr", "call_stack", *_NOTES):
        state.cut.pop(name, None)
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
