"""The arguments of DAP's requests: those that we read from editors, and those that we send to adapters."""

from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta

from langdebug.dap.messages.bodies import SourceFile
from langdebug.dap.messages.envelope import Body
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.wire import without_surrogates

Count = Annotated[int, Meta(ge=0, le=1 << 53)]
Shape = TypeVar("Shape")


def read_arguments(arguments: object, shape: type[Shape]) -> Shape:
    """Some editors send null for what they leave out, and Lua's empty table is an empty list."""
    if isinstance(arguments, dict):
        arguments = {name: value for name, value in arguments.items() if value is not None}
    try:
        return msgspec.convert(without_surrogates(arguments or {}), shape)
    except (msgspec.ValidationError, RecursionError) as error:
        raise ProtocolError("bad_request", f"{str(error)[:300]}.", "Correct that field.") from None


class Initialize(Body):
    lines_start_at1: bool = True
    columns_start_at1: bool = True
    path_format: Literal["path", "uri"] = "path"
    supports_run_in_terminal_request: bool = False


class RunInTerminal(Body):
    args: list[str]
    kind: str | None = None
    title: str | None = None
    cwd: str | None = None
    env: dict[str, str | None] | None = None


class Disconnect(Body):
    terminate_debuggee: bool | None = None


class Restart(Body):
    arguments: dict[str, Any] | None = None


class Cancel(Body):
    request_id: int | None = None


class Conditions(Body):
    condition: str | None = None
    hit_condition: str | None = None
    log_message: str | None = None


class SourceBreakpoint(Conditions, kw_only=True):
    line: Count


class FunctionBreakpoint(Conditions, kw_only=True):
    name: str


class DataBreakpoint(Conditions, kw_only=True):
    data_id: str
    access_type: str | None = None


class SetBreakpoints(Body):
    source: SourceFile
    breakpoints: list[SourceBreakpoint] | None = None
    lines: list[Count] = msgspec.field(default_factory=list)


class SetFunctionBreakpoints(Body):
    breakpoints: list[FunctionBreakpoint]


class SetDataBreakpoints(Body):
    breakpoints: list[DataBreakpoint]


class DataBreakpointInfo(Body):
    name: str
    variables_reference: int | None = None
    frame_id: int | None = None


class FilterOption(Body):
    filter_id: str
    condition: str | None = None


class ExceptionPath(Body):
    names: list[str]
    negate: bool = False


class ExceptionOption(Body):
    break_mode: Literal["never", "always", "unhandled", "userUnhandled"]
    path: list[ExceptionPath] | None = None


class SetExceptionBreakpoints(Body):
    filters: list[str] | None = None
    filter_options: list[FilterOption] | None = None
    exception_options: list[ExceptionOption] | None = None


class Move(Body):
    thread_id: int | None = None
    granularity: str | None = None
    target_id: int | None = None


class Goto(Body):
    target_id: int
    thread_id: int | None = None


class GotoTargets(Body):
    source: SourceFile
    line: Count


class OfThread(Body):
    thread_id: int


class StackTrace(Body):
    thread_id: int
    start_frame: Count = 0
    levels: Count = 0


class OfFrame(Body):
    frame_id: int


class ReadSource(Body):
    source_reference: int = 0
    source: SourceFile | None = None


class Modules(Body):
    start_module: Count = 0
    module_count: Count = 0


class Disassemble(Body):
    memory_reference: str
    instruction_count: Annotated[int, Meta(ge=0, le=100_000)]
    offset: int = 0
    instruction_offset: int = 0


class Format(Body):
    hex: bool = False
    # debugpy's own: a string's whole text, without quotes.
    raw_string: bool = False


class Formatted(Body):
    format: Format | None = None


class Variables(Formatted, kw_only=True):
    variables_reference: int
    filter: Literal["indexed", "named"] | None = None
    start: Count = 0
    count: Count = 0


class SetVariable(Formatted, kw_only=True):
    variables_reference: int
    name: str
    value: str


class Evaluate(Formatted, kw_only=True):
    expression: str
    frame_id: int | None = None
    context: str | None = None


class SetExpression(Evaluate, kw_only=True):
    value: str


class Command(Body):
    """Our own `langdebug` request: a command of the protocol. A variable's container may stand for its frame."""

    command: str
    fields: dict[str, Any] = msgspec.field(default_factory=dict)
    frame_id: int | None = None
    variables_reference: int | None = None


class Completions(Body):
    text: str
    column: Count
    line: Count | None = None
    frame_id: int | None = None
