"""Text for fields that need no wording of their own: each is shown as its name and its value."""

from collections.abc import Iterator, Mapping

import msgspec

from langdebug.protocol.replies.base import to_fields
from langdebug.protocol.replies.frames import Location
from langdebug.protocol.text.parts import more, place, section, words
from langdebug.protocol.text.safety import one_line
from langdebug.protocol.wire import encode


def chosen(row: msgspec.Struct, *names: str) -> dict[str, object]:
    """Those of the named fields that the row would have on a line."""
    fields = to_fields(row)
    return {name: fields[name] for name in names if name in fields}


def inline(fields: Mapping[str, object]) -> str:
    """The fields that are not empty or false, on one line: `hits=3 once`."""
    shown = {name: value for name, value in fields.items() if value not in (None, "", [], {}) and value is not False}
    return words(*(name if value is True else f"{name}={_value_text(value)}" for name, value in shown.items()))


def block(fields: Mapping[str, object], cut: dict[str, int]) -> Iterator[str]:
    """A line or a section for each field, with what `cut` says is missing from it."""
    for name, value in fields.items():
        if isinstance(value, dict):
            inner = dict(value)
            # The keys may be the program's own names, so one that is called `cut` may be just another variable.
            inner_cut = dict(inner.pop("cut")) if isinstance(inner.get("cut"), dict) else {}
            yield from section(name, block(inner, inner_cut), other_cuts(inner_cut), more(cut, name))
        elif isinstance(value, list):
            yield from section(name, map(_row_text, value), more(cut, name))
        elif isinstance(value, str):
            yield from section(name, filter(None, [value]), more(cut, name, "characters"))
        else:
            yield f"{name}: {_value_text(value)}"


def other_cuts(cut: dict[str, int]) -> Iterator[str]:
    """A line for each count that is still in `cut`."""
    for name in list(cut):
        yield from more(cut, name)


def _value_text(value: object) -> str:
    return one_line(value) if isinstance(value, str) else encode(value).decode()


def _row_text(row: object) -> str:
    if not isinstance(row, dict) or not row.get("file"):
        return inline(row) if isinstance(row, dict) else _value_text(row)
    others = dict(row)
    where = Location(*(others.pop(name, None) for name in Location.__struct_fields__))
    return words(place(where), inline(others), between="  ")
