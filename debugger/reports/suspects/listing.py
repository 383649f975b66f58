"""A suspect's source as it ran, cut down to the part that a reader needs."""

import re
from itertools import pairwise

from langdebug.debugger.reports.suspects.candidates import Candidate
from langdebug.debugger.reports.suspects.notes import FollowedCall
from langdebug.protocol.replies.testing import ListedLine
from langdebug.protocol.rules.source_text import indentation

# What a row costs beside its text and values.
_ROW_BYTES = 8
# A line that did not run is shown only this near to one that did. The fix often belongs in a branch that was not taken.
_NEAR = 4
_VALUES_BYTES = 110
_LONGEST_LINE = 240
_DEFINITION = re.compile(r"\s+(async )?def ")


def listing_of(candidate: Candidate, call: FollowedCall | None, room: int) -> list[ListedLine]:
    """The lines of `call` with its values, or without one the lines that any call ran. They fit in `room` bytes."""
    function = candidate.function
    followed = {each.line: each for each in call.lines} if call else {}
    ran = followed.keys() if call else candidate.ran.keys()
    margin = indentation(function.source.line(function.first))
    rows = {}
    for number in function.lines:
        text = function.source.line(number).rstrip()
        if text and number not in function.docstring:
            text = text[min(margin, indentation(text)) :]
            rows[number] = ListedLine(number, text[:_LONGEST_LINE] + "…" * (len(text) > _LONGEST_LINE), number in ran)
            if seen := followed.get(number):
                rows[number].values = _first_values(seen.values)
                # A loop's header also runs once to find that the loop is over.
                is_header = text.lstrip().startswith(("for ", "async for ", "while "))
                rows[number].times = seen.times if seen.times > 1 and not is_header else 0
    worth = _worth(rows, {number: candidate.ran.get(number, 0) for number in ran}, candidate.line)
    kept = set()
    for number in sorted(worth, key=lambda number: -worth[number]):
        room -= size_of([rows[number]])
        if room < 0:
            break
        kept.add(number)
    order = list(rows)
    # A fold takes a row too, so it must hide more than one.
    kept |= {middle for one, middle, other in zip(order, order[1:], order[2:], strict=False) if {one, other} <= kept}
    shown = sorted(kept)
    for before, number in pairwise(shown):
        rows[number].after_fold = any(function.source.line(each).strip() for each in range(before + 1, number))
    return [rows[number] for number in shown]


def size_of(listing: list[ListedLine]) -> int:
    """About how many bytes its text takes."""
    return sum(_ROW_BYTES + len(row.text) + _size(row.values) for row in listing)


def _worth(rows: dict[int, ListedLine], ran: dict[int, float], pointed: int) -> dict[int, float]:
    """For each row that may be shown, how much it is wanted: more, the nearer it is to a suspicious line."""
    if not rows:  # Its file cannot be read.
        return {}
    order = list(rows)
    most = max(ran.values(), default=0) or 1
    anchors = {index: ran[number] / most for index, number in enumerate(order) if number in ran}
    # That an inner function was defined says nothing of the lines around it.
    anchors = {index: worth for index, worth in anchors.items() if not _DEFINITION.match(rows[order[index]].text)}
    header = next((index for index, number in enumerate(order) if not rows[number].text.startswith("@")), 0)
    centre = min(range(len(order)), key=lambda index: abs(order[index] - pointed))
    anchors[centre] = 2
    worth = {}
    for index, number in enumerate(order):
        near = [at for at in range(index - _NEAR, index + _NEAR + 1) if at in anchors]
        if near and index >= header:
            worth[number] = max(anchors[at] - 0.15 * abs(at - index) for at in near) - abs(index - centre) / 500
            worth[number] -= 0.3 * rows[number].text.lstrip().startswith("#")
            worth[number] -= 0.3 * (index not in anchors and abs(index - centre) > _NEAR)
    if ran and max(ran) in rows and rows[max(ran)].text.lstrip().startswith("return"):
        # The fix for an early return needs what it has skipped. That gets whatever room is left.
        worth = {number: -2 - number / order[-1] for number in order if number > max(ran)} | worth
    for index in sorted(anchors, reverse=True):  # A line says little without the condition that led to it.
        depth = indentation(rows[order[index]].text)
        guard = next((at for at in reversed(range(index)) if indentation(rows[order[at]].text) < depth), header)
        if order[index] in worth and guard > header:
            worth[order[guard]] = max(worth.get(order[guard], 0), worth[order[index]] - 0.05)
    return worth | {order[header]: 3}


def _first_values(values: dict[str, list[str]]) -> dict[str, list[str]]:
    """What the line stored comes first, so it is what is kept."""
    kept: dict[str, list[str]] = {}
    for name, texts in values.items():
        if texts in kept.values() and "." in name:  # As in `x = y.z`, where the source says that they are the same.
            continue
        if _size({name: texts}) > _VALUES_BYTES and len(texts) > 1:
            texts = ["…", texts[-1]] if texts[-1] != "…" else [texts[0], "…"]
        if not kept or _size({**kept, name: texts}) <= _VALUES_BYTES:
            kept[name] = texts
    return kept


def _size(values: dict[str, list[str]]) -> int:
    return sum(len(name) + 3 + sum(len(text) + 2 for text in texts) for name, texts in values.items())
