"""Finds the function that made the wrong value of a failed comparison.

When the test first fails, each operand is reduced to a mark: the smallest part that tells it from the other. When the
test runs again, every result of the project's functions is searched for those marks. Nobody says which operand was the
expected one, so the wrong one is taken to be that whose mark was returned last.

A piece of text is rare, so its maker is the first function that returned it, unless the test had passed it in. A whole
value such as `None` or `3` is common, so its maker is the last function to return it that did not get it from a call.
"""

from __future__ import annotations

from itertools import islice

from ...values.attributes import is_a, type_name
from ...values.formatting import describe
from .calls import arguments_of
from .events import RAISED, Listener

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import FrameType
    from typing import Any, TypedDict

    from ...plugin_host import PluginHost
    from .events import TestEvents

    class Mark(TypedDict):
        """`text` is a piece of a string or else, with the name of its `type`, how a whole value reads."""

        text: str
        type: str | None

    class Maker(TypedDict):
        code: int
        line: int
        mark: Mark


_SHORTEST_PIECE, _LONGEST_PIECE = 3, 40
_VALUE_LIMIT = 80
_DEEPEST = 4
_MOST_ITEMS = 50
_MOST_MAKERS = 4
_MOST_RESULTS = 100_000


def marks_of(operator: str, left: object, right: object) -> list[Mark]:
    """For a comparison that failed. A part that is missing from a value has no maker, and so no mark."""
    if operator == "not in":
        return [{"text": left, "type": None}] if type(left) is str and 0 < len(left) <= _LONGEST_PIECE else []
    if operator == "in":
        return []
    for _ in range(_DEEPEST):
        left, right = next(_differing_items(left, right), (left, right))
    if is_a(left, str) and is_a(right, str):
        texts = str.__str__(left), str.__str__(right)
        return [{"text": piece, "type": None} for piece in (_piece(*texts), _piece(*texts[::-1])) if piece]
    return [{"text": describe(each, _VALUE_LIMIT), "type": type_name(each)} for each in (left, right)]


def _differing_items(left: Any, right: Any) -> Iterator[tuple[object, object]]:
    pairs: Any = ()
    if type(left) is dict and type(right) is dict:
        others = {key: item for key, item in right.items() if _is_key(key)}
        pairs = ((item, others[key]) for key, item in left.items() if _is_key(key) and key in others)
    elif _is_sequence(left) and _is_sequence(right):
        pairs = zip(left, right)
    for one, other in islice(pairs, _MOST_RESULTS // _MOST_ITEMS):
        is_text = type(one) is str and type(other) is str
        if one != other if is_text else describe(one, 50 * _VALUE_LIMIT) != describe(other, 50 * _VALUE_LIMIT):
            yield one, other


def _is_key(key: object) -> bool:
    return type(key) is str or type(key) is int


def _is_sequence(value: object) -> bool:
    return type(value) is list or type(value) is tuple


def _piece(text: str, other: str) -> str | None:
    """The shortest piece of `text` that is at their first difference and nowhere in `other`."""
    at = next((at for at, (one, two) in enumerate(zip(text, other)) if one != two), min(len(text), len(other)))
    for length in range(min(_SHORTEST_PIECE, len(text)), _LONGEST_PIECE):
        for start in range(at, max(at - length, -1), -1):
            piece = text[start : start + length]
            if len(piece) == length and piece not in other:
                return piece
    return None


def _holds(value: Any, mark: Mark, depth: int = 0) -> bool:
    if mark["type"] is None:
        if is_a(value, str):
            return str.__contains__(value, mark["text"])
    elif type_name(value) == mark["type"] and describe(value, _VALUE_LIMIT) == mark["text"]:
        return True
    items = value.values() if type(value) is dict else value if _is_sequence(value) else None
    if items is None or depth == 2:
        return False
    return any(_holds(item, mark, depth + 1) for item in list(islice(items, _MOST_ITEMS)))


class _Trail:
    def __init__(self, mark: Mark) -> None:
        self.mark = mark
        # The function that made it, and the first that handed it on.
        self.makers: list[Maker] = []
        self.was_passed_in = False
        # When the mark was last returned, and the id of the frame that got it.
        self.last_seen = 0
        self.receiver = 0


class WrongValue(Listener):
    def __init__(self, host: PluginHost, events: TestEvents, marks: list[Mark], is_test: Callable[[int], bool]) -> None:
        """`is_test` tells by its id whether code belongs to the tests."""
        self._host = host
        self._events = events
        self._is_test = is_test
        self._trails = [_Trail(mark) for mark in marks]
        self._results = 0

    def start(self) -> None:
        if self._trails:
            self._events.listen(self)

    def stop(self) -> None:
        self._events.drop(self)

    def is_in(self, value: object) -> bool:
        return any(_holds(value, trail.mark) for trail in self._trails)

    def makers(self) -> list[Maker]:
        trail = max(self._trails, key=lambda trail: trail.last_seen, default=None)
        return [] if trail is None or self._results > _MOST_RESULTS else trail.makers

    def enter(self, frame: FrameType, is_new: bool) -> None:
        for trail in self._trails:
            if is_new and trail.receiver == id(frame):  # That frame has gone, and this one has its address.
                trail.receiver = 0
        caller = frame.f_back
        if is_new and caller is not None and self._is_test(id(caller.f_code)):
            with self._host.shelter():
                arguments = list(arguments_of(frame).values())
                for trail in self._trails:
                    if trail.mark["type"] is None and not self._is_test(id(frame.f_code)):
                        trail.was_passed_in |= not trail.makers and any(_holds(each, trail.mark) for each in arguments)

    def leave(self, frame: FrameType, how: str, value: object) -> None:
        self._results += 1
        if self._results > _MOST_RESULTS:
            self.stop()
        if how == RAISED or self._is_test(id(frame.f_code)) or frame.f_code.co_name == "__init__":
            return
        with self._host.shelter():
            for trail in self._trails:
                if _holds(value, trail.mark):
                    self._follow(trail, frame)

    def _follow(self, trail: _Trail, frame: FrameType) -> None:
        if trail.mark["type"] is not None and trail.receiver != id(frame):
            trail.makers = []
        is_known = any(each["code"] == id(frame.f_code) for each in trail.makers)
        if len(trail.makers) < _MOST_MAKERS and not is_known and not trail.was_passed_in:
            trail.makers.append({"code": id(frame.f_code), "line": frame.f_lineno, "mark": trail.mark})
        receiver = frame.f_back
        while receiver is not None and id(receiver.f_code) not in self._events.codes:
            receiver = receiver.f_back
        trail.last_seen, trail.receiver = self._results, id(receiver)
