"""Describes an exception, and finds the frames that it came through."""

from __future__ import annotations

import sys
from types import FunctionType

from ..values.attributes import (
    class_attribute,
    class_mro,
    class_name,
    full_class_name,
    is_a,
    stored_attribute,
    stored_attributes,
    type_name,
)
from ..values.containers import is_plain
from ..values.formatting import clip, describe
from .missing_names import names_instead

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import TracebackType

    from ..message_types import Raised
    from .files import Files

_LONGEST_MESSAGE = 2000
_DEEPEST = 4
_MOST_MEMBERS = 10
_MOST_ATTRIBUTES = 8
_MOST_NAMES = 12
_base = vars(BaseException)


def message_of(error: BaseException, files: Files | None = None) -> str:
    """`str(error)`, unless that would run the project's code. Without `files`, no Python code runs at all."""
    method, args = class_attribute(type(error), "__str__"), _base["args"].__get__(error)
    try:
        if type(method) is FunctionType:
            if files is not None and not files.named(method.__code__.co_filename).is_project:
                return clip(str.__str__(method(error)), _LONGEST_MESSAGE)
        elif members_of(error) or all(map(is_plain, args)) or (len(args) != 1 and method is not _base["__str__"]):
            return clip(str.__str__(method(error)), _LONGEST_MESSAGE)
    except Exception:  # A broken `__str__` must not hide the exception.
        pass
    if len(args) == 1:
        return clip(args[0], _LONGEST_MESSAGE) if type(args[0]) is str else describe(args[0], 400)
    return describe(args, 400) if args else ""


def exception_line(error: BaseException) -> str:
    message = message_of(error)
    return f"{type_name(error)}: {clip(message, 300)}" if message else type_name(error)


def members_of(error: BaseException) -> tuple[BaseException, ...]:
    if not any(class_name(base) == "BaseExceptionGroup" for base in class_mro(type(error))):
        return ()
    members = stored_attribute(error, "exceptions", None) or stored_attribute(error, "_exceptions", ())
    return tuple(members) if type(members) in (tuple, list) else ()


def matches(error: BaseException, names: list[str]) -> bool:
    own = any(class_name(base) in names or full_class_name(base) in names for base in class_mro(type(error)))
    return own or any(matches(member, names) for member in members_of(error))


def traceback_entries(error: BaseException) -> list[TracebackType]:
    """Outermost first."""
    entries, entry = [], _base["__traceback__"].__get__(error)
    while entry is not None:
        entries.append(entry)
        entry = entry.tb_next
    return entries


def entries_to_raise(error: BaseException) -> list[TracebackType]:
    """The same, going on through a group into its first member, whose frame is the one that raised."""
    entries = traceback_entries(error)
    while members := members_of(error):
        error = members[0]
        entries += traceback_entries(error)
    return entries


def related_to(error: BaseException) -> BaseException | None:
    """The exception that a traceback would show above this one."""
    cause = _base["__cause__"].__get__(error)
    is_context_shown = cause is None and not _base["__suppress_context__"].__get__(error)
    related: BaseException | None = _base["__context__"].__get__(error) if is_context_shown else cause
    return related


def describe_exception(error: BaseException, files: Files, depth: int = 0, with_place: bool = False) -> Raised:
    """The exception with its causes and members, as far as a state can show them."""
    row: Raised = {"type": type_name(error), "message": message_of(error, files)}
    attributes = stored_attributes(error)
    if is_a(error, SyntaxError):  # No frame is in the text that did not compile.
        attributes.update((name, stored_attribute(error, name, None)) for name in ("text", "offset"))
    if is_a(error, ModuleNotFoundError):
        row["interpreter"] = sys.executable
    names = names_instead(error)
    if names:
        row["has"] = names[:_MOST_NAMES]
    notes = attributes.pop("__notes__", None)
    if type(notes) is list:
        row["notes"] = [clip(note, 400) for note in notes[:_MOST_ATTRIBUTES] if type(note) is str]
    repeats = [name for name, value in attributes.items() if type(value) is str and value == row["message"]]
    public = [item for item in attributes.items() if not item[0].startswith("_") and item[0] not in repeats]
    if public:
        row["attributes"] = {name: describe(value) for name, value in public[:_MOST_ATTRIBUTES]}
    if depth or with_place:
        passed = entries_to_raise(error) if with_place else traceback_entries(error)
        entries = [(entry, files.of_frame(entry.tb_frame)) for entry in reversed(passed)]
        for entry, file in ([pair for pair in entries if pair[1].is_project] or entries)[:1]:
            row["file"], row["line"], row["function"] = file.shown, entry.tb_lineno, entry.tb_frame.f_code.co_name
    other, members = related_to(error), members_of(error)
    if other is not None and not any(other is member for member in members):
        inner: Raised = describe_exception(other, files, depth + 1) if depth < _DEEPEST else {"type": type_name(other)}
        row["context" if _base["__cause__"].__get__(error) is None else "cause"] = inner
    shown = members[: _MOST_MEMBERS if depth < _DEEPEST else 0]
    if members:
        row["members"] = [describe_exception(member, files, depth + 1) for member in shown]
    cut = {"members": len(members) - len(shown), "attributes": len(public) - _MOST_ATTRIBUTES}
    cut["has"] = len(names) - _MOST_NAMES
    if max(cut.values()) > 0:
        row["cut"] = {name: count for name, count in cut.items() if count > 0}
    return row
