"""The bodies of DAP's responses and events: those that we read from adapters, and those that we send to editors."""

from langdebug.dap.messages.envelope import Body, always_sent

# Files, threads and frames.


class SourceFile(Body):
    """DAP's `Source`. Text that is not on the disk has a `source_reference`, by which the editor asks for it."""

    name: str | None = None
    path: str | None = None
    source_reference: int | None = None
    origin: str | None = None


class SourceContent(Body):
    content: str


class Thread(Body):
    id: int
    name: str


class Threads(Body):
    threads: list[Thread] | None = None


class StackFrame(Body):
    id: int
    name: str | None = None
    source: SourceFile | None = None
    line: int | None = None
    column: int | None = None
    instruction_pointer_reference: str | None = None
    presentation_hint: str | None = None


class StackTrace(Body):
    stack_frames: list[StackFrame] | None = None
    total_frames: int | None = None


class ExceptionDetails(Body):
    type_name: str | None = None
    message: str | None = None
    inner_exception: "list[ExceptionDetails] | None" = None
    evaluate_name: str | None = None
    stack_trace: str | None = None


class ExceptionInfo(Body):
    exception_id: str
    description: str | None = None
    break_mode: str | None = None


class DetailedExceptionInfo(ExceptionInfo):
    """As we send it. We do not read an adapter's `details`, so their form cannot fail a stop."""

    details: ExceptionDetails | None = None


class Instruction(Body):
    address: str
    instruction: str = always_sent("")
    symbol: str | None = None
    location: SourceFile | None = None
    line: int | None = None
    presentation_hint: str | None = None


class Instructions(Body):
    instructions: list[Instruction] | None = None


class Module(Body):
    name: str
    id: int | str | None = None
    path: str | None = None
    is_user_code: bool | None = None


class Modules(Body):
    modules: list[Module] | None = None
    total_modules: int | None = None


# Values.


class Scope(Body):
    name: str
    variables_reference: int
    expensive: bool | None = None
    presentation_hint: str | None = None


class Scopes(Body):
    scopes: list[Scope] | None = None


class VariableHint(Body):
    attributes: list[str] | None = None
    lazy: bool | None = None


class Value(Body, kw_only=True):
    """What a variable, an assignment and an evaluation share. A value with children has a `variables_reference`."""

    type: str | None = None
    variables_reference: int = always_sent(0)
    indexed_variables: int | None = None


class Assigned(Value, kw_only=True):
    value: str = always_sent("")


class Variable(Assigned, kw_only=True):
    name: str = always_sent("")
    evaluate_name: str | None = None
    presentation_hint: VariableHint | str | None = None


class Variables(Body):
    variables: list[Variable] | None = None


class Evaluated(Value, kw_only=True):
    result: str = always_sent("")


class Target(Body):
    """A completion, a line to jump to, or a call to step into."""

    label: str
    id: int | None = None
    type: str | None = None
    line: int | None = None
    start: int | None = None
    length: int | None = None


class Targets(Body):
    targets: list[Target] | None = None


# Breakpoints.


class Breakpoint(Body):
    id: int | None = None
    verified: bool = always_sent(False)
    message: str | None = None
    reason: str | None = None
    source: SourceFile | None = None
    line: int | None = None


class Breakpoints(Body):
    breakpoints: list[Breakpoint] | None = None


class DataBreakpointInfo(Body):
    data_id: str | None
    description: str
    access_types: list[str] | None = None
    can_persist: bool | None = None


class ExceptionFilter(Body):
    filter: str
    label: str
    description: str
    default: bool
    supports_condition: bool | None = None
    condition_description: str | None = None


# The other responses.


class Answer(Body):
    """The response to our own `langdebug` request: the protocol's reply, as text and as it is."""

    text: str
    reply: dict[str, object]
    # The base of the reply's paths.
    folder: str


class Started(Body):
    process_id: int


class ErrorDetail(Body):
    id: int
    format: str
    variables: dict[str, str]
    show_user: bool


class Failed(Body):
    error: ErrorDetail


# Events.


class Stopped(Body):
    reason: str
    thread_id: int | None = None
    description: str | None = None
    text: str | None = None
    all_threads_stopped: bool | None = None
    hit_breakpoint_ids: list[int] | None = None


class Continued(Body):
    """Also the response to `continue`."""

    thread_id: int | None = None
    all_threads_continued: bool | None = None


class Exited(Body):
    exit_code: int | None = None


class Output(Body):
    output: str = always_sent("")
    category: str | None = None
    source: dict[str, object] | None = None


class Process(Body):
    name: str | None = None
    system_process_id: int | None = None
    start_method: str | None = None


class ThreadEvent(Body):
    reason: str
    thread_id: int


class BreakpointEvent(Body):
    breakpoint: Breakpoint
    reason: str | None = None


class CapabilitiesEvent(Body):
    capabilities: dict[str, bool]
