"""What depends on the program's language. This class knows only what DAP says; python.py knows more."""

import re
import signal
from contextlib import suppress
from typing import Literal, NamedTuple

from langdebug.dap.adapters.connection import Connection, Pending, Refused, Shape
from langdebug.dap.adapters.launching.plan import Plan
from langdebug.dap.adapters.source_files import SourceFiles
from langdebug.dap.adapters.stack import Frame, Stack
from langdebug.dap.messages import arguments, bodies
from langdebug.dap.messages.bodies import Variable
from langdebug.dap.messages.envelope import Body
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.places import PLACE_RULES, Place, parse_place
from langdebug.protocol.replies.causes import Raised
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.requests.stopping import Catch

PANIC_EXCEPTION = Raised("panic", None)

_RUST_PANIC = re.compile(r"panicked at [^\n]*:\n(.*?)\n(?=note: run with|stack backtrace:|\nthread '|\Z)", re.DOTALL)
_FALSE = re.compile(r"false|nil|null|none|0x0+|0|0\.0*|", re.IGNORECASE)
_LINE_OR_TEXT = re.compile(r"(.+:)?\s*-?[0-9]+|.+:/.+/", re.DOTALL)
_NULL = re.compile(r"0x0+")
# What delve and gdb call the value that a pointer points to.
_POINTEES = ("", "value")
_SIGNAL = re.compile(r"\bSIG[A-Z0-9]+\b")


class Location(NamedTuple):
    """A line, or a function that the adapter must find."""

    path: str | None = None
    line: int | None = None
    function: str | None = None


class Fault(NamedTuple):
    exception: Raised
    # Nothing caught it, and its frames have unwound.
    post_mortem: bool = False


class Language:
    # Whether the adapter works from inside the interpreter, so that it can stop a thread only between lines.
    is_traced = False

    def __init__(self, plan: Plan, connection: Connection, sources: SourceFiles) -> None:
        self._plan = plan
        self._connection = connection
        self._sources = sources
        # Whether an `eval` or `set` may have changed values since the program stopped.
        self.has_run_code = False

    # Places.

    def locations(self, at: str | int, current: str | None) -> list[Location]:
        """Where a breakpoint on this place goes. `current` is the file that a bare line number means."""
        text = str(at).strip()
        if text and text.isprintable() and not _LINE_OR_TEXT.fullmatch(text):
            # Names such as `shop::Cart::total` and `main.(*Cart).Total` are the adapter's to understand.
            return [Location(function=text.removesuffix("()"))]
        return [self._line_of(parse_place(text), current)]

    def find_file(self, name: str) -> str:
        return self._sources.find(name)

    def is_entry(self, frame: Frame) -> bool:
        """Rust's `main` is called from another, which has no source."""
        return self._plan.kind != "rust" or frame.function != "main"

    def check_expression(self, text: str) -> None:
        """Raises `bad_condition` if the text is known not to be an expression."""

    def _line_of(self, place: Place, current: str | None) -> Location:
        path = self.find_file(place.file) if place.file else current
        if path is None:
            raise ProtocolError("bad_place", "There is no current file.", "Use `file:line`.")
        file, lines = self._sources.shown(path), self._sources.lines(path)
        line = place.line or PLACE_RULES.line_with_text(file, lines, place.text or "")
        PLACE_RULES.check_line(file, line, len(lines))
        return Location(path, line)

    # Values.

    async def look_up(self, expr: str, frame: Frame | None) -> Variable:
        """The value of an expression, with a reference to its children."""
        value = await self._evaluate(expr, frame, context="watch")
        return Variable(
            name=expr,
            value=value.result,
            type=value.type,
            evaluate_name=expr,
            variables_reference=value.variables_reference,
            indexed_variables=value.indexed_variables,
        )

    async def follow(self, path: str, frame: Frame) -> Variable:
        """`inspect`'s value."""
        return await self.look_up(path, frame)

    async def run(self, source: str, frame: Frame, keep: bool = False) -> Variable:
        """`eval`'s value. With `keep`, its `evaluate_name` reaches it again."""
        return await self.look_up(source, frame)

    async def assign(self, name: str, expr: str, frame: Frame) -> None:
        """Gives the variable or field `name` the value of `expr`."""
        if self._connection.can("supportsSetExpression"):
            change = self._connection.send(
                "setExpression", arguments.SetExpression(expression=name, value=expr, frame_id=frame.id)
            )
            await self._result(change, Body)
        else:
            await self.run(self._plan.adapter.assignment.replace("{name}", name, 1).replace("{expr}", expr), frame)

    async def is_true(self, condition: str, frame: Frame) -> bool:
        """Evaluates a breakpoint's condition here, for when the adapter has not."""
        return not _FALSE.fullmatch((await self.look_up(condition, frame)).value.strip())

    async def text_of(self, expr: str, frame: Frame) -> str:
        """A logpoint's field."""
        return (await self.look_up(expr, frame)).value

    def is_data(self, variable: Variable) -> bool:
        """Whether a global is more than an import or a definition."""
        return True

    def is_local(self, variable: Variable, frame: Frame) -> bool:
        """Whether a variable that the adapter lists belongs among the frame's locals."""
        return not variable.name.startswith("~")  # Go's unnamed results.

    async def children(self, parent: Variable, start: int, count: int) -> tuple[list[Variable], int | None]:
        """Some of a value's children, and how many it has, if that is known."""
        reference = parent.variables_reference
        if not reference or _NULL.fullmatch(parent.value):
            return [], 0
        if total := parent.indexed_variables:
            count = min(count, total - start)
            page = await self.variables(reference, start, count) if count > 0 else []
            return page[:count], total
        every = await self.variables(reference)
        if "*" in (parent.type or "") and len(every) == 1 and every[0].name in _POINTEES:
            if every[0].variables_reference and (every[0].type or "").count("*") == 0:
                return await self.children(every[0], start, count)
            every[0].name = "*"
        return every[start : start + count], len(every)

    async def freshen(self, local: Variable, frame: Frame) -> Variable:
        """The local with its present value, for an adapter that would show it as it was before an assignment."""
        if self.has_run_code and self._plan.adapter.caches_variables:
            with suppress(ProtocolError):
                return await self.look_up(local.name, frame)
        return local

    async def variables(self, reference: int, start: int = 0, count: int = 0) -> list[Variable]:
        """All the children behind a reference or, with `count`, some of its indexed ones."""
        kind: Literal["indexed"] | None = "indexed" if count else None
        asked = arguments.Variables(variables_reference=reference, filter=kind, start=start, count=count)
        return (await self._connection.ask("variables", asked, bodies.Variables)).variables or []

    async def _evaluate(
        self, expr: str, frame: Frame | None, context: str, format: arguments.Format | None = None
    ) -> bodies.Evaluated:
        asked = arguments.Evaluate(
            expression=expr, frame_id=frame.id if frame else None, context=context, format=format
        )
        return await self._result(self._connection.send("evaluate", asked), bodies.Evaluated)

    async def _result(self, pending: Pending, shape: type[Shape]) -> Shape:
        try:
            return await self._connection.reply(pending, shape)
        except Refused as refusal:
            raise self._evaluation_error(refusal.reason) from None

    def blocked_error(self) -> ProtocolError:
        message = f"The thread is inside a C call, where {self._connection.name} cannot read its values."
        return ProtocolError("blocked", message, "`step` waits for the call to return.")

    def _evaluation_error(self, reason: str) -> ProtocolError:
        hint = f"It is read by {self._connection.name}, in the program's language; `state` lists the locals."
        return ProtocolError("eval_error", reason, hint)

    # Exceptions.

    async def exception(self, stop: bodies.Stopped, stack: Stack, catch: Catch) -> Fault | None:
        """The signal, panic or throw behind a stop, or None if `catch` passes over it."""
        kind, message = stop.reason, stop.text or stop.description or ""
        if self._connection.can("supportsExceptionInfoRequest"):
            with suppress(Refused):
                info = await self._connection.ask(
                    "exceptionInfo", arguments.OfThread(stack.thread), bodies.ExceptionInfo
                )
                kind, message = info.exception_id, info.description or message
        if stop.reason == "signal" and (name := await self.signal_in(self._plan.adapter.signal_expression)):
            kind, message = name.name, signal.strsignal(name) or ""
        elif kind == "signal" and (match := _SIGNAL.search(message)):
            kind, message = match[0], message[match.end() :].lstrip(": ")
        if catch.when == "never" or (catch.types and kind not in catch.types):
            return None
        is_quoted = len(message) > 1 and message[0] == message[-1] == '"'
        return Fault(Raised(kind, message[1:-1] if is_quoted else message))

    def add_panic_message(self, state: ProgramState, errors: str) -> None:
        """Rust has printed the message by the time of the stop, and holds it only as an opaque payload."""
        if state.exception == PANIC_EXCEPTION and (texts := _RUST_PANIC.findall(errors)):
            state.exception = Raised("panic", texts[-1])

    async def signal_in(self, expr: str | None) -> signal.Signals | None:
        """The signal whose number this expression gives, or None if there is no expression or it fails."""
        if expr is not None:
            with suppress(ProtocolError, ValueError):
                return signal.Signals(int((await self.look_up(expr, None)).value))
        return None
