"""The parts of adapters' messages that we read. A reply of another shape is the adapter's fault, and is named so."""

import msgspec


class Body(msgspec.Struct, rename="camel", kw_only=True):
    pass


class Source(Body):
    path: str | None = None


class StackFrame(Body):
    id: int
    name: str | None = None
    line: int | None = None
    source: Source | None = None
    instruction_pointer_reference: str | None = None
    presentation_hint: str | None = None


class StackTrace(Body):
    stack_frames: list[StackFrame] | None = None


class Scope(Body):
    name: str
    variables_reference: int
    presentation_hint: str | None = None


class Scopes(Body):
    scopes: list[Scope] | None = None


class Variable(Body):
    name: str = ""
    value: str = ""
    type: str | None = None
    evaluate_name: str | None = None
    variables_reference: int = 0
    indexed_variables: int | None = None


class Variables(Body):
    variables: list[Variable] | None = None


class Evaluated(Variable):
    result: str = ""


class Thread(Body):
    id: int
    name: str


class Threads(Body):
    threads: list[Thread] | None = None


class Breakpoint(Body):
    id: int | None = None
    verified: bool = False
    message: str | None = None
    source: Source | None = None
    line: int | None = None


class Breakpoints(Body):
    breakpoints: list[Breakpoint] = []


class BreakpointEvent(Body):
    breakpoint: Breakpoint


class Stopped(Body):
    reason: str
    thread_id: int | None = None
    description: str | None = None
    text: str | None = None
    hit_breakpoint_ids: list[int] | None = None


class Exited(Body):
    exit_code: int | None = None


class Output(Body):
    output: str = ""
    category: str | None = None


class Process(Body):
    system_process_id: int | None = None


class ExceptionInfo(Body):
    exception_id: str
    description: str | None = None
    break_mode: str | None = None


class Instruction(Body):
    address: str
    instruction: str = ""
    line: int | None = None


class Instructions(Body):
    instructions: list[Instruction] = []


class Target(Body):
    """A completion, or a line to jump to."""

    label: str
    id: int | None = None
    type: str | None = None


class Targets(Body):
    targets: list[Target] = []


class Module(Body):
    name: str
    path: str | None = None


class Modules(Body):
    modules: list[Module] = []


class RunInTerminal(Body):
    args: list[str]
    cwd: str | None = None
    env: dict[str, str | None] | None = None
