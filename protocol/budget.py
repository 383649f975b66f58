"""Fits a reply or a document into its byte budget, and says what is missing.

`cut` maps each shortened field to how much of it is missing: rows of a list or object, characters of a string, or
bytes of output. A shortened string inside a row ends in `…`. A dotted key names a field inside another.
`fields` counts those that are left out altogether.

There are two ways in. `fit` is for a protocol line, about which nothing is known: the fields share the budget evenly,
small ones stay whole, and a long list loses first the ends of its texts and then its last rows. `within` is for a
document that may be measured as text, and whose maker knows what matters in it: it searches for the most generous
setting of the maker's own way to shorten. `whole_rows` is one such way, and the reports' trimming another.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping
from itertools import accumulate
from typing import Any, TypeVar

from langdebug.protocol.rules.value_text import start_of
from langdebug.protocol.wire import STREAMS, Json, encode

Document = TypeVar("Document")

ELLIPSIS = "…"

# Shortening these would change their meaning.
_WHOLE = frozenset({"type", "id", "cmd", "session", "status", "reason", "code", "op", "registers", "ranges", "cut"})
# The first to go when even the emptied fields do not fit.
_SPARE = ("source", "thread", "pid", "changed", "function", "file", "hint")
_ALWAYS_PRESENT = frozenset({"line", "ip", "stack", "call_stack", "locals", "stdout", "exit_code", "message"})
# Names and addresses are useless in part.
_WHOLE_IN_ROWS = frozenset({"expr", "file", "kind", "op"})
# A text this short, such as a status or a function's name, is kept whole or left out. Counting its cut would cost more.
_LONGEST_WORD = 16
_ROW_TEXT_LIMITS = (400, 160, 60)
_PAGE_TEXT_LIMIT = 160


def within(
    document: Document, budget: int, size: Callable[[Document], int], shorten: Callable[[int], Document], most: int
) -> Document:
    """The document itself if its `size` is under the budget, and otherwise `shorten(amount)`.

    `shorten` keeps more for a greater amount. The amount is the greatest below `most` that fits, or 0 if none does.
    """
    if size(document) < budget:
        return document
    too_much = bisect_left(range(most), True, key=lambda amount: size(shorten(amount)) >= budget)
    return shorten(max(too_much - 1, 0))


def whole_rows(document: Json, budget: int, size: Callable[[Json], int], weights: Mapping[str, int]) -> Json:
    """Drops the ends of the longest lists and texts until the document fits. It never shortens a row.

    Only the fields in `weights` may be cut. They get equal shares, of which a field with weight 2 may use half.
    """
    ends = {
        name: list(accumulate(weight * (_size(row) if isinstance(value, list) else 1) for row in value))
        for name, weight in weights.items()
        if (value := document.get(name))
    }

    def shorten(share: int) -> Json:
        kept = document | {name: document[name][: bisect_right(ends[name], share)] for name in ends}
        note_cut(kept, {name: len(document[name]) - len(kept[name]) for name in ends})
        return kept

    return within(document, budget, size, shorten, most=max((each[-1] for each in ends.values()), default=0))


def note_cut(fields: Json, cut: Mapping[str, int]) -> None:
    """Sets in the fields' `cut` those of these counts that are not 0."""
    if counts := {name: missing for name, missing in cut.items() if missing}:
        fields["cut"] = {**fields.get("cut", {}), **counts}


def fit(reply: Json, budget: int) -> Json:
    """The reply itself if its line, newline included, fits; otherwise a shortened copy."""
    if _size(reply) < budget:
        return reply
    fitted = {**reply, "cut": dict(reply.get("cut", {}))}
    sizes = {name: _size(value) for name, value in reply.items() if name not in _WHOLE and _can_shrink(name, value)}
    # The largest share for which all fields fit, so that small fields stay whole beside a huge one.
    share = _fair_share(sorted(sizes.values()), budget - (_size(fitted) - sum(sizes.values())))
    while True:
        fitted["cut"] = dict(reply.get("cut", {}))
        for name, size in sizes.items():
            fitted[name] = _shrink(reply[name], share, name, fitted["cut"]) if size > share else reply[name]
        excess = _size(fitted) + 1 - budget
        if excess <= 0 or share == 0:
            break
        share = max(share - max(excess // max(sum(size > share for size in sizes.values()), 1), share // 50, 1), 0)
    # A client with one session need not name it, and the parser has left room for a name that was given.
    for name in (*_SPARE, *(name for name in reply if name not in _WHOLE), "reason", "session"):
        if name in fitted and name not in _ALWAYS_PRESENT and _size(fitted) >= budget:
            del fitted[name]
            cut = {path: missing for path, missing in fitted["cut"].items() if path.partition(".")[0] != name}
            fitted["cut"] = {**cut, "fields": cut.get("fields", 0) + 1}
    if not fitted["cut"]:
        del fitted["cut"]
    return fitted


def _size(value: object) -> int:
    return len(encode(value))


def _can_shrink(name: str, value: object) -> bool:
    if isinstance(value, str) and name not in _ALWAYS_PRESENT:
        return len(value) > _LONGEST_WORD
    return isinstance(value, str | list | dict) and bool(value)


def _fair_share(sizes: list[int], room: int) -> int:
    for index, size in enumerate(sizes):
        share = room // (len(sizes) - index)
        if size > share:
            return max(share, 0)
        room -= size
    return sizes[-1] if sizes else 0


def _shrink(value: Any, room: int, name: str, cut: dict[str, int]) -> Any:
    if isinstance(value, str):
        return _shrink_text(value, room, name, cut)
    rows = list(value.items()) if isinstance(value, dict) else value
    if isinstance(value, dict) and any(isinstance(item, list | dict) and _size(item) > room // 2 for _, item in rows):
        return _shrink_parts(value, room, name, cut)
    for limit in _ROW_TEXT_LIMITS:
        kept = _rows_that_fit(value, room, limit)
        if len(kept) == len(rows):
            break
    else:
        if isinstance(value, list):  # The rest has to be fetched anyway, so these rows may as well be readable.
            kept = _rows_that_fit(value, room, _PAGE_TEXT_LIMIT) or kept
    if not kept and rows and isinstance(rows[0], dict) and room > 200:
        kept = [_shrink_parts(rows[0], room - 2, f"{name}.0", cut)]
    if len(kept) < len(rows):
        cut[name] = cut.get(name, 0) + len(rows) - len(kept)
    return dict(kept) if isinstance(value, dict) else kept


def _rows_that_fit(value: Json | list[Any], room: int, limit: int) -> list[Any]:
    """The first rows, or an object's first items, with their texts clipped to `limit`."""
    kept, used = [], 2
    for row in value:
        row = (row, _clip(value[row], limit, row)) if isinstance(value, dict) else _clip(row, limit, "")
        used += _size(row) + (-1 if isinstance(value, dict) else 1)
        if used > room:
            break
        kept.append(row)
    return kept


def _shrink_parts(value: Json, room: int, name: str, cut: dict[str, int]) -> Json:
    """Shrinks an object whose bulk is in a few nested fields."""
    sizes = {key: _size(item) for key, item in value.items() if _can_shrink(key, item)}
    share = _fair_share(sorted(sizes.values()), room - (_size(value) - sum(sizes.values())))
    if share == 0:
        cut[name] = cut.get(name, 0) + len(value)
        return {}
    return {
        key: _shrink(item, share, f"{name}.{key}", cut) if sizes.get(key, 0) > share else item
        for key, item in value.items()
    }


def _shrink_text(text: str, room: int, name: str, cut: dict[str, int]) -> str:
    is_output = name in STREAMS
    low, high = 0, min(len(text), room)
    while low < high:
        length = (low + high + 1) // 2
        if _size(text[-length:] if is_output else text[:length] + ELLIPSIS) <= room:
            low = length
        else:
            high = length - 1
    if is_output:  # The end of the output is nearest to the pause.
        cut[name] = cut.get(name, 0) + len(text[: len(text) - low].encode(errors="replace"))
        return text[len(text) - low :]
    kept = start_of(text, low)
    cut[name] = cut.get(name, 0) + len(text) - len(kept)
    return kept + ELLIPSIS


def _clip(value: Any, limit: int, name: str) -> Any:
    if isinstance(value, str):
        return start_of(value, limit) + ELLIPSIS if len(value) > limit + 1 and name not in _WHOLE_IN_ROWS else value
    if isinstance(value, dict):
        return {key: _clip(item, limit, key) for key, item in value.items()}
    if isinstance(value, list):
        return [_clip(item, limit, name) for item in value]
    return value
