"""Finds the functions that made the wrong value of a failed comparison.

When the test first fails, each operand is reduced to a mark, from the first item in which the two differ. When the test
runs again, every result of the project's functions is compared with those marks. Nobody says which operand was the
expected one, so the wrong one is taken to be that whose mark was returned last.

A string is usually put together from parts. Its maker is the first function to return a part of it that is neither in
the other operand nor in the test's input. Any other value, such as `None` or `3`, may be returned all over the place,
so it counts only where it was handed from caller to caller all the way up to the test.

Where the item has no maker, the whole container that it was in may have one. That is rare enough a value for the first
function that returned it to count, however it then reached the test.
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
    from typing import Any, Literal, TypedDict

    from ...plugin_host import PluginHost
    from .events import TestEvents

    class Mark(TypedDict):
        """As `debugger/reports/suspects/notes.py` describes it."""

        kind: Literal["string", "unwanted", "value", "container"]
        text: str
        other: str

    class Maker(TypedDict):
        code: int
        line: int
        result: str


# Of a long string, this much is kept on each side of the first difference.
_AROUND = 2000
_VALUE_LIMIT = 80
_RESULT_LIMIT = 40
_DEEPEST = 4
_MOST_COMPARED = 2000
_MOST_ITEMS = 50
_MOST_MAKERS = 4
_MOST_RESULTS = 100_000


def marks_of(operator: str, left: Any, right: Any) -> list[Mark]:
    """For a comparison that failed. What is missing from a value has no maker, and so no mark."""
    if operator in ("in", "not in"):
        is_unwanted = operator == "not in" and type(left) is str and 0 < len(left) <= _AROUND
        return [{"kind": "unwanted", "text": left, "other": ""}] if is_unwanted else []
    wholes = [each for each in (left, right) if (_is_sequence(each) or type(each) is dict) and len(each) > 1]
    return _item_marks(left, right) + [_mark("container", each) for each in wholes]


def _mark(kind: Literal["value", "container"], value: object) -> Mark:
    return {"kind": kind, "text": describe(value, _VALUE_LIMIT), "other": type_name(value)}


def _item_marks(left: Any, right: Any) -> list[Mark]:
    for _ in range(_DEEPEST):
        left, right = next(_differing_items(left, right), (left, right))
    if is_a(left, str) and is_a(right, str):
        texts = str.__str__(left), str.__str__(right)
        at = next((at for at, (one, two) in enumerate(zip(*texts)) if one != two), min(map(len, texts)))
        one, two = (text[max(at - _AROUND, 0) : at + _AROUND] for text in texts)
        return [{"kind": "string", "text": one, "other": two}, {"kind": "string", "text": two, "other": one}]
    return [_mark("value", each) for each in (left, right)]


def _differing_items(left: Any, right: Any) -> Iterator[tuple[object, object]]:
    """Items are compared by their text, because `==` could run the program's code."""
    pairs: Any = ()
    if type(left) is dict and type(right) is dict:
        others = {key: item for key, item in right.items() if _is_key(key)}
        pairs = ((item, others[key]) for key, item in left.items() if _is_key(key) and key in others)
    elif _is_sequence(left) and _is_sequence(right):
        pairs = zip(left, right)
    for one, other in islice(pairs, _MOST_COMPARED):
        if describe(one, _AROUND) != describe(other, _AROUND):
            yield one, other


def _is_key(key: object) -> bool:
    return type(key) is str or type(key) is int


def _is_sequence(value: object) -> bool:
    return type(value) is list or type(value) is tuple


def _with_items(value: Any, depth: int = 2) -> list[Any]:
    """The value and, if it is a plain container, its first items and theirs."""
    found = [value]
    if depth and (type(value) is dict or _is_sequence(value)):
        for item in list(islice(value.values() if type(value) is dict else value, _MOST_ITEMS)):
            found += _with_items(item, depth - 1)
    return found


class _Trail:
    def __init__(self, mark: Mark) -> None:
        self.mark = mark
        # The function that made it and the first that handed it on, and those of them that are to be reported.
        self.chain: list[Maker] = []
        self.makers: list[Maker] = []
        # When it was last returned, and the id of the frame that got it.
        self.last_seen = 0
        self.receiver = 0

    def standing(self) -> tuple[bool, int]:
        return bool(self.makers) and self.mark["kind"] != "container", self.last_seen


class WrongValue(Listener):
    """`is_test` tells by its id whether code belongs to the tests."""

    def __init__(self, host: PluginHost, events: TestEvents, marks: list[Mark], is_test: Callable[[int], bool]) -> None:
        self._host = host
        self._events = events
        self._is_test = is_test
        self._trails = [_Trail(mark) for mark in marks]
        self._inputs: list[str] = []
        self._results = 0

    def start(self) -> None:
        if self._trails:
            self._events.listen(self)

    def stop(self) -> None:
        self._events.drop(self)

    def start_afresh(self) -> None:
        """The test has come to the part that fails. What was found before stands only if nothing is found from here."""
        self._inputs = []
        for trail in self._trails:
            trail.chain = []

    def is_in(self, value: object) -> bool:
        return any(self._matches(each, trail.mark) for each in _with_items(value) for trail in self._trails)

    def makers(self) -> list[Maker]:
        """None are known if the project has made both of two strings, since either may be the wrong one."""
        trail = max(self._trails, key=_Trail.standing, default=None)
        is_unsure = sum(bool(each.chain) and each.mark["kind"] == "string" for each in self._trails) > 1
        return [] if trail is None or is_unsure or self._results > _MOST_RESULTS else trail.makers

    def enter(self, frame: FrameType, is_new: bool) -> None:
        for trail in self._trails:
            if is_new and trail.receiver == id(frame):  # That frame has gone, and this one has its address.
                trail.receiver = 0
        caller = frame.f_back
        if is_new and caller is not None and self._is_test(id(caller.f_code)) and not self._is_test(id(frame.f_code)):
            with self._host.shelter():
                self._inputs += [each for each in _with_items(arguments_of(frame)) if type(each) is str]
                del self._inputs[:-_MOST_ITEMS]

    def leave(self, frame: FrameType, how: str, value: object) -> None:
        self._results += 1
        if self._results > _MOST_RESULTS:
            self.stop()
        # A special method such as `__init__` or `__del__` says nothing by its None.
        if how == RAISED or (value is None and frame.f_code.co_name[:2] == "__") or self._is_test(id(frame.f_code)):
            return
        with self._host.shelter():
            parts = _with_items(value)
            for trail in self._trails:
                for part in [each for each in parts if self._matches(each, trail.mark)][:1]:
                    self._follow(trail, frame, part)

    def _matches(self, value: Any, mark: Mark) -> bool:
        if mark["kind"] in ("value", "container"):
            return type_name(value) == mark["other"] and describe(value, _VALUE_LIMIT) == mark["text"]
        if not is_a(value, str):
            return False
        text = str.__str__(value)
        is_wrong = (
            mark["text"] in text if mark["kind"] == "unwanted" else text in mark["text"] and text not in mark["other"]
        )
        return is_wrong and not any(text in each for each in self._inputs)

    def _follow(self, trail: _Trail, frame: FrameType, part: object) -> None:
        is_whole = trail.mark["kind"] == "value"
        if is_whole and trail.receiver != id(frame):
            trail.chain = []
        if len(trail.chain) < _MOST_MAKERS and all(each["code"] != id(frame.f_code) for each in trail.chain):
            trail.chain.append(
                {"code": id(frame.f_code), "line": frame.f_lineno, "result": describe(part, _RESULT_LIMIT)}
            )
        receiver = frame.f_back
        while receiver is not None and id(receiver.f_code) not in self._events.codes:
            receiver = receiver.f_back
        trail.receiver = id(receiver)
        if not is_whole or (receiver is not None and self._is_test(id(receiver.f_code))):
            trail.makers, trail.last_seen = trail.chain, self._results
