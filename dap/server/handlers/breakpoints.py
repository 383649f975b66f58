"""The requests that say where to stop: lines, functions, data and exceptions."""

from langdebug.dap.messages import arguments, bodies
from langdebug.dap.server.handlers.sources import path_given, source_of
from langdebug.dap.server.state.breakpoint_table import DATA, FUNCTIONS, Entry, set_catch
from langdebug.dap.server.state.bridge import Bridge
from langdebug.dap.server.state.target import ROOMY
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.requests.stopping import Breakpoints, Catch, CatchWhen, Watch

_TYPES_HINT = "Only these classes and their subclasses, such as: KeyError, ValueError"
EXCEPTION_FILTERS = [
    bodies.ExceptionFilter(
        filter="raised",
        label="Raised Exceptions",
        description="Stop where an exception is raised, before any handler runs.",
        default=False,
        supports_condition=True,
        condition_description=_TYPES_HINT,
    ),
    bodies.ExceptionFilter(
        filter="uncaught",
        label="Uncaught Exceptions",
        description="Stop at an exception that ends the program or a thread.",
        default=True,
        supports_condition=True,
        condition_description=_TYPES_HINT,
    ),
    bodies.ExceptionFilter(
        filter="escaped",
        label="Swallowed Exceptions",
        description="Stop at an exception that leaves your code and is only logged, or made into an error page.",
        default=False,
        supports_condition=True,
        condition_description=_TYPES_HINT,
    ),
    bodies.ExceptionFilter(
        filter="exit",
        label="Non-zero Exit",
        description="Stop where sys.exit is called with a failure.",
        default=False,
    ),
]
_WIDEST_FIRST: tuple[CatchWhen, ...] = ("raised", "escaped", "uncaught")
_FILTER_OF_MODE = {"always": "raised", "unhandled": "uncaught", "userUnhandled": "uncaught"}
# The root of the tree of exceptions, under debugpy's name for it.
_ALL_EXCEPTIONS = "Python Exceptions"


async def set_breakpoints(bridge: Bridge, given: arguments.SetBreakpoints) -> bodies.Breakpoints:
    path = path_given(bridge, given.source)
    asked = given.breakpoints
    if asked is None:
        asked = [arguments.SourceBreakpoint(line=line) for line in given.lines]
    wanted = [Entry(f"{path}:{bridge.conventions.line_in(each.line)}", each) for each in asked]
    return await _replace(bridge, path, wanted)


async def set_function_breakpoints(bridge: Bridge, given: arguments.SetFunctionBreakpoints) -> bodies.Breakpoints:
    return await _replace(bridge, FUNCTIONS, [Entry(each.name, each) for each in given.breakpoints])


async def data_breakpoint_info(bridge: Bridge, given: arguments.DataBreakpointInfo) -> bodies.DataBreakpointInfo:
    """Says whether a variable can be watched. Its `dataId` is the frame's number and the path to it."""
    references = bridge.references
    if given.variables_reference:
        frame = references.containers[given.variables_reference].frame
        expr = references.paths.get((given.variables_reference, given.name))
    else:
        frame, expr = bridge.frame(given.frame_id), given.name
    if not expr or expr.startswith("__value"):
        return bodies.DataBreakpointInfo(None, "Only a variable, or a value stored under one, can be watched.")
    data_id = f"{references.frames.number(frame)}:{expr}"
    return bodies.DataBreakpointInfo(data_id, expr, access_types=["write"], can_persist=False)


async def set_data_breakpoints(bridge: Bridge, given: arguments.SetDataBreakpoints) -> bodies.Breakpoints:
    return await _replace(bridge, DATA, [Entry(each.data_id, each, _watch(bridge, each)) for each in given.breakpoints])


def _watch(bridge: Bridge, asked: arguments.DataBreakpoint) -> Watch | ProtocolError:
    number, _, expr = asked.data_id.partition(":")
    if asked.hit_condition or asked.access_type not in (None, "write"):
        message = "A data breakpoint stops at each change, and cannot count hits or see reads."
        return ProtocolError("unsupported", message, "It can have a condition.")
    try:
        frame = bridge.frame(int(number) if number.isascii() and number.isdigit() and len(number) < 16 else 0)
    except ProtocolError as error:
        return error
    return frame.aim(Watch(expr=expr), bridge.target.stopped_thread)


async def _replace(bridge: Bridge, group: str, wanted: list[Entry]) -> bodies.Breakpoints:
    target = None if bridge.configuration.no_debug else bridge.opened
    entries = await bridge.breakpoints.replace(target, group, wanted)
    return bodies.Breakpoints([_describe(bridge, entry) for entry in entries])


async def follow_reload(bridge: Bridge) -> None:
    """The breakpoints have moved with the edit, and one that the old text had no place for may have one now."""
    rows = {row.id: row for row in (await bridge.target.ask(Breakpoints(budget=ROOMY))).breakpoints}
    await bridge.breakpoints.bind_failed(bridge.target)
    for entry in bridge.breakpoints:
        entry.binding = rows.get(entry.number or 0, entry.binding)
        tell_change(bridge, entry)


def tell_change(bridge: Bridge, entry: Entry) -> None:
    """Tells the editor that a breakpoint has been bound, or has ended."""
    bridge.editor.event("breakpoint", bodies.BreakpointEvent(_describe(bridge, entry), reason="changed"))


def _describe(bridge: Bridge, entry: Entry) -> bodies.Breakpoint:
    binding = entry.binding
    row = bodies.Breakpoint(entry.id, binding.verified, binding.message or None)
    if not binding.verified:
        row.reason = "failed" if entry.has_failed else "pending"
    if entry.watch is None and binding.line:
        row.line, row.source = bridge.conventions.line_out(binding.line), source_of(bridge, binding.file or None)
    return row


async def set_exception_breakpoints(bridge: Bridge, given: arguments.SetExceptionBreakpoints) -> None:
    """Turns the editor's filters into `catch`."""
    chosen = _chosen_exceptions(given)
    when: CatchWhen = next((each for each in _WIDEST_FIRST if each in chosen), "never")
    target, table = bridge.opened, bridge.breakpoints
    # Editors send their defaults on every start. They must not undo what the session's owner chose.
    if bridge.configuration.no_debug or (target and target.is_joined and not bridge.is_configured):
        return
    catch = Catch(when=when, types=chosen.get(when, []), libraries=not bridge.configuration.just_my_code)
    catch.exits = "exit" in chosen
    if target is not None:
        await set_catch(target, catch)
    table.catch, table.stops_when_uncaught = catch, when == "never" or "uncaught" in chosen


def _chosen_exceptions(given: arguments.SetExceptionBreakpoints) -> dict[str, list[str]]:
    """By filter, the names of the classes. None at all means every class."""
    chosen: dict[str, list[str]] = {name: [] for name in given.filters or ()}
    for option in given.filter_options or ():
        chosen.setdefault(option.filter_id, []).extend((option.condition or "").replace(",", " ").split())
    for each in given.exception_options or ():
        path = each.path or []
        names = [name for segment in path for name in segment.names if name != _ALL_EXCEPTIONS]
        if any(segment.negate for segment in path):
            raise ProtocolError("unsupported", "Exceptions cannot be left out.", "Name those that should stop.")
        if each.break_mode != "never":
            chosen.setdefault(_FILTER_OF_MODE[each.break_mode], []).extend(names)
    return chosen
