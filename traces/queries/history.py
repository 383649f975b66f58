"""`history` and `why`."""

import ast
from itertools import islice

from msgspec.structs import replace

from langdebug.protocol.errors import ProtocolError, suggest
from langdebug.protocol.places import parse_place
from langdebug.protocol.replies.origins import Step
from langdebug.protocol.replies.recordings import FaultOrigin, HistoryReply, WhyReply
from langdebug.protocol.requests.base import Reading
from langdebug.protocol.requests.recordings import History, Why, WhyRaised
from langdebug.traces.format.records import Raise, Uncaught
from langdebug.traces.origins.exits import origin_of_exit
from langdebug.traces.origins.questions import origin_of_exception, origin_of_value
from langdebug.traces.queries.changes import Change, Follower, Target
from langdebug.traces.queries.folding import LoopFolder
from langdebug.traces.replay.cursor import Cursor
from langdebug.traces.store.keys import global_key
from langdebug.traces.store.state import Frame
from langdebug.traces.values.access import known
from langdebug.traces.values.comparison import Reach, is_only_summarised, objects_in
from langdebug.traces.values.evaluation import names_in, parse
from langdebug.traces.values.formatting import value_limit
from langdebug.traces.values.model import Object

_ROW_BYTES = 130
_PARTIAL = "Part of the value lay beyond the recorder's limits, so a change there would be missed."
_PART_UNKNOWN = "A part of it may have changed since, out of the recorder's view."
_SUMMARISED = "The recording has only a summary of it, so a later change may have been missed."


class _GlobalsByName(ast.NodeTransformer):
    """Makes `RATE` of `globals()['RATE']`, which is the path that `inspect` gives a global."""

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        match node:
            case ast.Subscript(ast.Call(ast.Name("globals"), []), ast.Constant(str(name))):
                return ast.copy_location(ast.Name(name, ast.Load()), node)
        return self.generic_visit(node)


def target_of(cursor: Cursor, request: Reading, expr: str, function: str | None = None) -> Target:
    """A name means the chosen frame's local, else a global, else a caller's local, else any function's."""
    tree, moment, trace = parse(expr, "bad_path"), cursor.moment, cursor.trace
    if function is not None and function != "<module>":
        place = parse_place(function)
        codes = cursor.places.functions_named(place) if place.function else []
        if not codes:
            raise ProtocolError("not_recorded", f"`{function}` was never called.", "`summary` shows what ran.")
        return Target(tree, codes[0].module, codes)
    levels = moment.stack(request)
    if levels or request.frame:
        moment.level(request)
    frames = [level.frame for level in levels[request.frame :] if level.frame is not None and function is None]
    module = frames[0].code.module if frames else "__main__"
    names = names_in(tree)
    if not names:
        tree = _GlobalsByName().visit(tree)
        if names_in(tree):
            return Target(tree, module, process=moment.process.start)
        raise ProtocolError("bad_path", f"`{expr[:120]}` names no variable.", "Use a path such as `cart.items[0]`.")

    def in_frame(frame: Frame) -> Target:
        return Target(tree, frame.code.module, [frame.code], frame.number, moment.process.start)

    if frames and not set(names).isdisjoint(frames[0].code.variables) and frames[0].code.kind != "module":
        return in_frame(frames[0])
    modules = dict.fromkeys([module, *(code.module for code in trace.catalogue.codes)])
    if trace.has(global_key(module, names[0])) or (names[0] in modules and not isinstance(tree, ast.Name)):
        return Target(tree, module, process=moment.process.start)
    for frame in frames:
        if names[0] in frame.code.variables:
            return in_frame(frame)
    if codes := [code for code in trace.catalogue.codes if names[0] in code.variables]:
        return Target(tree, module, codes)
    for other in modules:
        if trace.has(global_key(other, names[0])):
            return Target(tree, other)
    known_names = {name for code in trace.catalogue.codes for name in code.variables}
    hint = suggest(names[0], known_names | set(moment.state.globals_of(module)), "`summary` shows what ran.")
    raise ProtocolError("no_such_name", f"The recording has no variable `{names[0]}`.", hint)


def history(cursor: Cursor, request: History) -> HistoryReply:
    """Every change of a value, with the rounds of a loop folded unless a page was asked for."""
    target = target_of(cursor, request, request.expr, request.function)
    changes, limit = Follower(cursor.trace, target).changes_after(0), value_limit(request.budget)
    room, is_whole = request.budget // _ROW_BYTES, True
    if request.start or request.count:
        total = sum(1 for _ in islice(changes, request.start))
        rows = [each.row(limit) for each in islice(changes, min(request.count or room, room * 2))]
        missing = sum(1 for _ in changes)
        return HistoryReply(
            changes=rows, total=total + len(rows) + missing, cut={"changes": missing} if missing else {}
        )
    folder: LoopFolder[Change] = LoopFolder(room)
    for change in changes:
        is_whole &= change.is_whole
        folder.add((change.author.frame and change.author.frame.code, change.author.line), change)
    rows = [replace(change.row(limit), skipped=skipped) for skipped, change in folder.kept()]
    return HistoryReply(changes=rows, total=folder.total, partial=None if is_whole else _PARTIAL)


def why(cursor: Cursor, request: Why) -> WhyReply:
    """The last change of a value before the current position, and the chain back to its origin."""
    target = target_of(cursor, request, request.expr, request.function)
    is_in_doubt = _is_part_unknown(cursor, target)
    changes = Follower(cursor.trace, target).changes_before(cursor.horizon)
    found = list(islice(changes, request.start, request.start + (request.count or 1)))
    limit = value_limit(request.budget)
    if not found:
        advice = "" if request.function else " If it is another function's local, name that with `function`."
        if cursor.trace.catalogue.missing_start():
            advice = " It may have been set in the part of the run that was dropped."
        return WhyReply(change=None, message=f"No change of `{request.expr}` is recorded before this position.{advice}")
    last, value = found[0].explained(limit), found[0].new
    if isinstance(value, Object) and is_only_summarised(value) and not value.view.state.process.is_write_log:
        last.uncertain = last.uncertain or _SUMMARISED
    if is_in_doubt:
        last.uncertain = last.uncertain or _PART_UNKNOWN
    earlier = [each.row(limit) for each in found[1:]]
    chain = _chain_of_value(cursor, request, found[0]) if request.chain else []
    return WhyReply(change=last, chain=chain, earlier=earlier, partial=None if found[0].is_whole else _PARTIAL)


def _chain_of_value(cursor: Cursor, request: Why, change: Change) -> list[Step]:
    """It starts from here if the value is still to be had, and otherwise from just after its change."""
    target, moment = change.target, cursor.moment
    frame = moment.state.frames.get(target.frame or -1) if target.codes else moment.frame
    position = moment.position
    if frame is None or request.start or change.after > position or change.after < moment.process.start:
        frame, position = change.owner or change.author.frame or frame, change.after
    module = None if target.codes else target.module
    room = value_limit(request.budget)
    return [] if frame is None else origin_of_value(cursor.trace, frame, position, target.tree, room, module)


def why_raised(cursor: Cursor, request: WhyRaised) -> FaultOrigin:
    """The chain of the operand at fault in the exception that the cursor stands at, or else in the last one."""
    if request.exit:
        return origin_of_exit(cursor.trace, cursor.horizon, value_limit(request.budget))
    moment = cursor.moment
    frames = [level.frame for level in moment.stack(request)[request.frame :] if level.frame is not None]
    is_frames_own = request.frame or isinstance(moment.record, Uncaught | Raise)
    frame = frames[0] if frames and is_frames_own else None
    return origin_of_exception(cursor.trace, frame, moment.position, value_limit(request.budget))


def _is_part_unknown(cursor: Cursor, target: Target) -> bool:
    """Whether an object inside the value is out of date here. If the value itself is, the question is refused."""
    moment = cursor.moment
    frame = moment.state.frames.get(target.frame or -1) if target.codes else moment.frame
    if frame is None or frame.code.module != target.module:
        return False
    scope = moment.scope(frame)
    try:
        value = known(scope.evaluate(target.tree))
    except ProtocolError as error:
        if error.code in ("not_recorded", "unsupported"):
            raise
        return False
    return any(map(scope.view.is_outdated, Reach().extend(scope.view, objects_in(value))))
