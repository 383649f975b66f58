"""What a code object's instructions say: their lines, the operand stack's height, and where a line begins afresh."""

from __future__ import annotations

import opcode
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import CodeType

_VERSION = sys.version_info[:2]
_JUMP_UNIT = 2 if _VERSION >= (3, 10) else 1
_RELATIVE_JUMPS, _ABSOLUTE_JUMPS = frozenset(opcode.hasjrel), frozenset(opcode.hasjabs)
_ENDS = frozenset(("RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE"))
_GOTOS = frozenset(("JUMP_FORWARD", "JUMP_ABSOLUTE", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT"))
# What follows one of these in a line may be entered from elsewhere.
_BREAKS_FLOW = _ENDS | _GOTOS | {"GET_ITER", "GET_AITER", "FOR_ITER"}
# How many stack slots a `for` statement holds.
_LOOP_SLOTS = 2 if _VERSION >= (3, 15) else 1
_INLINE_NAMES = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>", "<generic parameters of")
CO_OPTIMIZED = 0x1
_KEPT_LISTINGS = 2048


class Listing:
    """A code object, decoded. `ops`, `args` and `lines` are keyed by offset."""

    def __init__(self, code: CodeType) -> None:
        self.code = code
        self.ops: dict[int, str] = {}
        self.args: dict[int, int] = {}
        raw, extended = code.co_code, 0
        for offset in range(0, len(raw), 2):
            if raw[offset]:  # Zero is an inline cache.
                self.ops[offset] = opcode.opname[raw[offset]]
                self.args[offset] = extended | raw[offset + 1]
                extended = self.args[offset] << 8 if raw[offset] == opcode.EXTENDED_ARG else 0
        offsets = list(self.ops)
        self._following = dict(zip(offsets, [*offsets[1:], len(raw)]))
        # What comes up to the first RESUME is set-up, which has no events.
        resume = next((offset for offset, op in self.ops.items() if op == "RESUME"), None)
        self.entry = 0 if resume is None else self._following[resume]
        self.lines = {
            offset: line
            for start, end, line in line_ranges(code)
            if line
            for offset in range(max(start, self.entry), end, 2)
            if offset in self.ops
        }
        self._by_line: dict[int, list[int]] = {}
        for offset, line in self.lines.items():
            self._by_line.setdefault(line, []).append(offset)
        self._beginnings: dict[int, tuple[frozenset[int], frozenset[int]]] = {}
        self._edges: dict[int, list[tuple[int, int, bool]]] | None = None
        self._heights: dict[int, int] | None = None

    def instruction_at(self, offset: int) -> int:
        """The offset of the instruction that `offset` lies in. A calling frame's may be in a cache."""
        offset = max(offset, 0)
        while offset not in self.ops:
            offset -= 2
        return offset

    def begins_line(self, offset: int) -> bool:
        """Whether a line event here is a new run of its line.

        It is not when a statement that spans lines comes back to finish, or a `with` block is left.
        """
        line = self.lines.get(offset)
        return line is not None and offset in self.beginnings(line)

    def beginnings(self, line: int, first_only: bool = False) -> frozenset[int]:
        """Where runs of the line begin. `first_only` leaves out a loop's header coming round again."""
        if line not in self._beginnings:
            self._beginnings[line] = self._find_beginnings(line)
        return self._beginnings[line][0 if first_only else 1]

    def height(self, offset: int) -> int | None:
        """The operand stack's height before this instruction. From 3.12."""
        if self._heights is None:
            heights = {self.entry: 0}
            pending = [self.entry]
            while pending:
                source = pending.pop()
                for target, change, is_absolute in self._graph()[source]:
                    if target not in heights:
                        heights[target] = change if is_absolute else heights[source] + change
                        pending.append(target)
            self._heights = heights
        return self._heights.get(offset)

    def _find_beginnings(self, line: int) -> tuple[frozenset[int], frozenset[int]]:
        code, own = self.code, self._by_line.get(line, [])
        is_class_body = not code.co_flags & CO_OPTIMIZED and code.co_name != "<module>"
        if not own or (line == code.co_firstlineno and (is_class_body or code.co_name.startswith(_INLINE_NAMES))):
            return frozenset(), frozenset()  # The enclosing code has stopped on this line already.
        is_one_run = all(self._following[one] == other for one, other in zip(own, own[1:]))
        if is_one_run and _BREAKS_FLOW.isdisjoint(self.ops[offset] for offset in own[:-1]):
            return frozenset(own[:1]), frozenset(own[:1])
        members = frozenset(own)
        first = frozenset(self._reach(self.entry, members) & members) if self.entry not in members else {self.entry}
        graph = self._graph()
        entered = {edge[0] for source in graph if source not in members for edge in graph[source]} & members
        again = {offset for offset in entered - first if self._is_loop_header(offset, frozenset(first))}
        return frozenset(first), frozenset(first | again)

    def _is_loop_header(self, offset: int, first: frozenset[int]) -> bool:
        if offset not in self._reach(offset, first):
            return False
        if _VERSION < (3, 12):
            return True
        # An inlined comprehension loops too, but with more on the stack than a statement has.
        return (self.height(offset) or 0) <= max([self.height(each) or 0 for each in first] or [0]) + _LOOP_SLOTS

    def _reach(self, start: int, barriers: frozenset[int]) -> set[int]:
        """Where control can get from `start`, going on past no barrier."""
        graph, reached, pending = self._graph(), set(), [start]
        while pending:
            for target, _, _ in graph[pending.pop()]:
                if target not in reached:
                    reached.add(target)
                    if target not in barriers:
                        pending.append(target)
        return reached

    def _graph(self) -> dict[int, list[tuple[int, int, bool]]]:
        """For each instruction: where it can lead, the stack's change on the way, and whether that is a new height."""
        if self._edges is None:
            edges = {offset: list(self._successors(offset)) for offset in self.ops}
            for start, end, target, height in _handlers(self.code):
                for offset in range(start, end, 2):
                    if offset in edges:
                        edges[offset].append((target, height, True))
            self._edges = edges
        return self._edges

    def _successors(self, offset: int) -> Iterator[tuple[int, int, bool]]:
        op, arg, following = self.ops[offset], self.args[offset], self._following[offset]
        number = opcode.opmap[op]
        if op not in _ENDS and op not in _GOTOS and following in self.ops:
            yield following, _stack_effect(number, arg, False), False
        if number in _ABSOLUTE_JUMPS:
            yield arg * _JUMP_UNIT, 0, False
        elif number in _RELATIVE_JUMPS and op != "END_ASYNC_FOR":
            distance = -arg if "BACKWARD" in op else arg
            yield following + distance * _JUMP_UNIT, _stack_effect(number, arg, True), False


def _stack_effect(number: int, arg: int, jump: bool) -> int:
    if _VERSION < (3, 12):
        return 0
    return opcode.stack_effect(number, arg if number >= opcode.HAVE_ARGUMENT else None, jump=jump)


def _handlers(code: CodeType) -> Iterator[tuple[int, int, int, int]]:
    """The exception table: a range of offsets, its handler, and the stack's height there."""
    numbers, number = [], 0
    for byte in getattr(code, "co_exceptiontable", b""):
        number = number << 6 | byte & 63
        if not byte & 64:
            numbers.append(number)
            number = 0
    for index in range(0, len(numbers), 4):
        start, length, target, depth_and_lasti = numbers[index : index + 4]
        yield start * 2, (start + length) * 2, target * 2, (depth_and_lasti >> 1) + (depth_and_lasti & 1) + 1


def line_ranges(code: CodeType) -> Iterator[tuple[int, int, int | None]]:
    if _VERSION >= (3, 10):
        yield from code.co_lines()
        return
    start, line, table = 0, code.co_firstlineno, code.co_lnotab
    for length, change in zip(table[::2], table[1::2]):
        if length:
            yield start, start + length, line
        start += length
        line += change - 256 if change > 127 else change
    yield start, len(code.co_code), line


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    return (constant for constant in code.co_consts if type(constant) is type(code))


def all_codes(code: CodeType) -> list[CodeType]:
    """The code and all that is nested in it, however deeply."""
    found = [code]
    for each in found:
        found.extend(nested_codes(each))
    return found


_listings: dict[int, Listing] = {}


def listing_of(code: CodeType) -> Listing:
    """Code is keyed by identity, because equal code from two files compares equal."""
    listing = _listings.get(id(code))
    if listing is None:
        if len(_listings) >= _KEPT_LISTINGS:
            _listings.clear()
        listing = _listings[id(code)] = Listing(code)
    return listing
