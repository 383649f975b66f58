"""An exception that is not the one that the program stands at, with the frames that it came through."""

from __future__ import annotations

import sys
from _thread import get_ident

from ..control.stacks import line_of
from ..program.embedded import spot_of, visible_variables
from ..program.exceptions import describe_exception, entries_to_raise, members_of, related_to
from ..program.files import innermost_frames
from ..program.tasks import instances_of, name_of
from ..values.attributes import is_a, stored_attribute, type_name
from ..values.formatting import describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

    from ..control.stops import Entry
    from ..message_types import Passed, Raised, Swallowed
    from ..program.files import Files

    # An exception's type, and the file and line that raised it. Those with one key count as one kind.
    Key = tuple[str, str, int]

_MOST_FRAMES = 4
_MOST_LOCALS = 12
_MOST_MEMBERS = 3
_MOST_DEAD_TASKS = 20
_LONGEST_SOURCE = 200


def passed_frames(entries: list[Entry], files: Files) -> list[Passed]:
    """Of a stack, innermost first: the very innermost frame, and the project's innermost few."""
    rows: list[Passed] = []
    moving = _frames_of_other_threads()
    for entry in entries:
        if files.of_frame(entry[0]).is_probe:
            continue
        spot = spot_of(entry[0], line_of(entry), files)
        if spot.file.is_project or not rows:
            variables = list(visible_variables(entry[0], id(entry[0]) not in moving).items())
            row: Passed = {"file": spot.file.shown, "line": spot.line, "function": spot.function}
            row["library"], row["source"] = not spot.file.is_project, spot.source and spot.source[:_LONGEST_SOURCE]
            row["locals"] = {name: describe(value) for name, value in variables[:_MOST_LOCALS]}
            row["cut"] = {"locals": len(variables) - _MOST_LOCALS} if len(variables) > _MOST_LOCALS else {}
            rows.append(row)
        if len(rows) == _MOST_FRAMES:
            break
    return rows


def _frames_of_other_threads() -> set[int]:
    found = set()
    for thread, frame in innermost_frames().items():
        while frame is not None and thread != get_ident():
            found.add(id(frame))
            frame = frame.f_back
    return found


def add_frames(row: Raised, error: BaseException, files: Files, shown: Collection[int] = ()) -> None:
    """Gives `frames` to the row of an exception, and to those inside it. `shown` are the ids of frames to leave out."""
    passed = [] if members_of(error) else [each for each in entries_to_raise(error) if id(each.tb_frame) not in shown]
    if passed:
        row["frames"] = passed_frames([(each.tb_frame, each.tb_lasti, each.tb_lineno) for each in passed[::-1]], files)
    shown = {*shown, *(id(each.tb_frame) for each in passed)}
    inner, related = row.get("cause") or row.get("context"), related_to(error)
    if inner is not None and related is not None:
        add_frames(inner, related, files, shown)
    for member_row, member in zip(row.get("members", ()), members_of(error)[:_MOST_MEMBERS]):
        add_frames(member_row, member, files, shown)


def key_of(error: BaseException) -> Key:
    for entry in entries_to_raise(error)[-1:]:
        return type_name(error), entry.tb_frame.f_code.co_filename, entry.tb_lineno
    return type_name(error), "", 0


def swallowed_row(error: BaseException, how: str, files: Files) -> Swallowed:
    raised = describe_exception(error, files, with_place=True)
    add_frames(raised, error, files)
    return {"how": how, "exception": raised, "times": 1}


def dead_tasks(files: Files) -> list[Swallowed]:
    """The asyncio tasks and futures that hold an exception which nobody has asked for. asyncio only logs it later."""
    kind = stored_attribute(sys.modules.get("asyncio"), "Future", None)
    rows: dict[Key, Swallowed] = {}
    for future in instances_of([kind]) if is_a(kind, type) else ():
        error = stored_attribute(future, "_exception", None)
        if stored_attribute(future, "_log_traceback") is True and is_a(error, Exception):
            key = key_of(error)
            if key in rows:
                rows[key]["times"] += 1
            elif len(rows) < _MOST_DEAD_TASKS:
                row = rows[key] = swallowed_row(error, "unread", files)
                if stored_attribute(future, "_coro", None) is not None:
                    row["task"] = name_of(future)
    return list(rows.values())
