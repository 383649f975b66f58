"""A state, and an error, as text. The reports that are built on a state take their parts from here."""

from collections.abc import Iterator

from msgspec import UNSET

from langdebug.protocol.replies.causes import Unfollowed
from langdebug.protocol.replies.errors import ErrorReply
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.text import profiles, stacks, testing, watches
from langdebug.protocol.text.generic import block, chosen
from langdebug.protocol.text.parts import assignments, earlier, indented, more, place, rows, section, words
from langdebug.protocol.text.renderer import shows, take_warnings
from langdebug.protocol.text.safety import one_line
from langdebug.protocol.wire import STREAMS

# The JSON has these. As text they would be noise at each pause, and so would the news that they were cut.
_UNSHOWN = ("ip", "op", "stack", "registers", "changed")
# These are rare, and their names say enough.
_PLAIN = ("inside", "stack_cut", "threads_cut", "uncompared", "past", "incomplete", "run", "missed_states")


@shows(ProgramState)
def state(shown: ProgramState) -> Iterator[str]:
    if shown.reason == "rewind" and shown.test:  # Its place is inside pytest, and says nothing.
        yield words(shown.session, f"paused (rewound to checkpoint {shown.checkpoint}) before the call of", shown.test)
        shown.cut = {name: missing for name, missing in shown.cut.items() if name in STREAMS}
        yield from news(shown)
        return
    if shown.idle and not shown.exception:  # Its place is a line of ours, and says nothing.
        shown.file = shown.line = shown.function = shown.call_stack = UNSET
        shown.source = shown.position = None
    yield from _position(shown)
    if cell := shown.cell:
        yield one_line(f"last cell: {cell.file}, which {f'raised {cell.error}' if cell.error else 'ran to its end'}")
        yield from section("output", earlier(cell.cut.pop("output", 0), "characters"), (cell.output or "").splitlines())
    yield from _details(shown)


@shows(ProgramState)
def state_with_instruction(shown: ProgramState) -> Iterator[str]:
    yield from _position(shown)
    if shown.op:
        operands = isinstance(shown.stack, list) and f"stack [{', '.join(shown.stack)}]"
        yield from indented([words(f"ip {shown.ip}: {shown.op}", operands)])
    yield from _details(shown)


def _position(shown: ProgramState) -> Iterator[str]:
    yield headline(shown)
    if shown.source:
        yield from indented([one_line(f"{shown.line}: {shown.source}")])


def _details(shown: ProgramState) -> Iterator[str]:
    yield from causes(shown)
    if shown.checkpoint and shown.reason != "rewind":
        yield f"checkpoint {shown.checkpoint} is before this test's call: edit, then `rewind`, `reload`, `continue`"
    yield from profiles.time_spent(shown.profile) if shown.profile else ()
    if shown.locals is None:
        yield "locals: unknown"
    yield from section("locals", assignments(shown.locals, more(shown.cut, "locals"), shown.changed))
    frames = shown.call_stack or []
    is_said_already = [place(each) for each in frames] == [place(shown)]
    listed = [] if is_said_already else rows(frames, stacks.frame)
    yield from section("stack", listed, more(shown.cut, "call_stack", "frames"))
    yield from stacks.waiters(shown)
    yield from news(shown)


def headline(shown: ProgramState, label: str | None = None) -> str:
    """The status, or else `label`, and the place."""
    for name in _UNSHOWN:
        shown.cut.pop(name, None)
    if shown.status == "exited":
        what = words(ending(shown), shown.reason and f"({shown.reason})")
    else:
        uncaught = shown.post_mortem and ("failed test" if shown.test else "uncaught exception")
        uncaught = f"exception {stacks.fate(shown.escaped)}" if shown.escaped else uncaught
        rewound = shown.reason == "rewind" and f"rewound to checkpoint {shown.checkpoint}"
        reason = words(uncaught or rewound or shown.reason, ", ".join(map(str, shown.breakpoints)))
        what = words(shown.status, reason and f"({reason})", shown.idle and "between cells")
    facts = (
        shown.thread and shown.thread != "MainThread" and f"thread {shown.thread}",
        shown.task and f"task {shown.task}",
        shown.frame and f"frame {shown.frame}",
        shown.position is not None and f"position {shown.position}",
        shown.blocked and "inside a C call",
        # At the end of a recording.
        not label and shown.status == "paused" and shown.exit_code is not UNSET and f"the run {ending(shown)}",
    )
    return words(words(shown.session, label or what, place(shown) and f"at {place(shown)}"), *facts, between=", ")


def ending(shown: ProgramState) -> str:
    """How the program ended."""
    if shown.closed:
        return "ended"
    if shown.signal:
        return f"killed by {shown.signal}"
    return f"exited with {shown.exit_code}" if isinstance(shown.exit_code, int) else "exited"


def causes(shown: ProgramState, names_test: bool = True) -> Iterator[str]:
    """Why the program stopped here, or ended."""
    if shown.test and names_test:
        yield f"test: {testing.name(shown.test, shown.phase)}"
    if shown.exception:
        yield from stacks.exception(shown.exception)
    yield from section("exit called", rows(shown.exit_call, stacks.passed), more(shown.cut, "exit_call", "frames"))
    yield from stacks.deadlocks(shown.deadlocks)
    if not shown.exception:  # Otherwise they come after its stack.
        yield from swallowed(shown)
    if shown.recursion:
        yield one_line(f"recursion: {shown.recursion.message}")
    yield from rows([shown.watch, *shown.other_watches] if shown.watch else [], watches.watch)
    if shown.returned is not None:
        yield one_line(f"returned: {shown.returned}")
    if limit := shown.limit:
        yield words(f"limit {limit.name}:", limit.message, place(limit) and f"(at {place(limit)})")
        shown.warnings = [each for each in shown.warnings if each.message != limit.message]
    yield from (one_line(f"breakpoint {each.id} ({each.at}) was not hit: {each.message}") for each in shown.unhit)
    yield from more(shown.cut, "unhit")
    if shown.unhit or shown.exit_code != 0:  # Otherwise nobody is looking for them.
        yield from unfollowed(shown.unfollowed)
    yield from testing.progress(shown)


def swallowed(shown: ProgramState) -> list[str]:
    """They are taken out of the state, so that they are shown once."""
    taken, shown.swallowed = shown.swallowed, []
    return [*rows(taken, stacks.swallowed), *more(shown.cut, "swallowed", "swallowed exceptions")]


def unfollowed(processes: list[Unfollowed]) -> list[str]:
    return [one_line(f"not debugged, because {each.why}: {each.command}") for each in processes]


def news(shown: ProgramState) -> Iterator[str]:
    """What has come since the last state, and the remarks that end one."""
    yield from swallowed(shown)
    yield from testing.evidence(shown)
    yield from take_warnings(shown)
    yield from section("logs", earlier(shown.cut.pop("earlier_logs", 0), "logs"), shown.logs, more(shown.cut, "logs"))
    for stream, text in (("stdout", shown.stdout), ("stderr", shown.stderr)):
        yield from section(
            stream, earlier(shown.cut.pop(stream, 0), "bytes"), [text.removesuffix("\n")] if text else []
        )
    if sandbox := shown.sandbox:
        caveat = sandbox.level == "audit" and "(audit hooks only, which are no security boundary)"
        yield words("sandbox:", sandbox.level, caveat, sandbox.why)
    yield from block(chosen(shown, *_PLAIN), shown.cut)


@shows(ErrorReply)
def error(failure: ErrorReply) -> Iterator[str]:
    """Its `exception` and `diagnostics` are left out, because the message says the same."""
    yield f"error {failure.code}: {failure.message}"
    if failure.hint:
        yield failure.hint
    yield from block(chosen(failure, "file", "line"), failure.cut)
