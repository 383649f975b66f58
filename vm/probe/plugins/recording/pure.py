"""The recorder in Python: the fallback for the write log in C, with the same methods, and a check on it.

It sees no stores. At each event it compares all that the running frame can reach with what it last wrote, which is
simple and slow.
"""

from __future__ import annotations

import sys
from _thread import get_ident
from time import monotonic_ns

from ...boot.json_text import encode
from ...cpython import layout
from ...cpython.bytecode import listing_of
from ...cpython.layout import EMPTY
from ...events.shelter import ProbeLock
from .codes import AGAIN, COROUTINE, MODULE, RETURNS, STARTS, YIELDS
from .frames import Code, Frame, Module
from .shadows import Heap
from .sink import Sink

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType
    from typing import Any

    from .frames import Global
    from .host import Host

SWEEP_EVENTS = 1 << 16
_DISABLE = getattr(getattr(sys, "monitoring", None), "DISABLE", None)
_getframe = sys._getframe


class Recorder:
    """`segment_size` is zero unless only the end is kept. Times count from `epoch`, in nanoseconds.

    `parked` has the threads that are working for the debugger.
    """

    def __init__(
        self, host: Host, path: str, limit: int, segment_size: int, level: str, epoch: int, parked: dict[int, Any]
    ) -> None:
        self._host = host
        self._sink = Sink(path, limit)
        self._segment_size, self._segment = segment_size, 1
        self._segment_offset = self._segment_position = self._skipped = 0
        self._level = level
        self._epoch = epoch
        self._parked = parked
        self._lock = ProbeLock()
        self._is_closed = self._is_lost = self._is_busy = False
        self._position = self._frame_count = 0
        self._codes: dict[int, Code] = {}
        self._ignored: dict[int, CodeType] = {}
        # By thread: the position of its last event.
        self._places: dict[int, int] = {}
        self._forget()

    def _forget(self) -> None:
        self._heap = Heap(self._host.kinds)
        self._stacks: dict[int, list[Frame]] = {}
        # By address: the numbers of frames that have yielded or unwound, and may be seen again.
        self._away: dict[int, int] = {}
        self._modules: dict[int, Module] = {}
        self._codes.clear()

    # The callbacks of `sys.monitoring`.

    def on_enter(self, code: CodeType, offset: int) -> object:
        return None if self._event(self._enter, _getframe(1), None) else _DISABLE

    def on_throw(self, code: CodeType, offset: int, error: BaseException) -> None:
        self._event(self._enter, _getframe(1), None)

    def on_line(self, code: CodeType, line: int) -> None:
        self._event(self._line, _getframe(1), line)

    def on_instruction(self, code: CodeType, offset: int) -> None:
        self._event(self._instruction, _getframe(1), None)

    def on_return(self, code: CodeType, offset: int, value: object) -> None:
        self._event(self._leave, _getframe(1), (b"return", value))

    def on_yield(self, code: CodeType, offset: int, value: object) -> None:
        self._event(self._leave, _getframe(1), (b"yield", value))

    def on_unwind(self, code: CodeType, offset: int, error: BaseException) -> None:
        self._event(self._leave, _getframe(1), (b"unwind", EMPTY))

    def on_raise(self, code: CodeType, offset: int, error: BaseException) -> None:
        self._event(self._raise, _getframe(1), error)

    def trace(self, frame: FrameType, event: str, arg: Any) -> Any:
        """The function for `sys.settrace`."""
        if event == "call":
            if not self._event(self._enter, frame, None):
                return None
            frame.f_trace_opcodes = frame.f_trace_opcodes or self._level == "op"
            return self.trace
        if event == "line":
            self._event(self._line, frame, frame.f_lineno)
        elif event == "return":
            self._event(self._leave, frame, (None, arg))
        elif event == "exception":
            self._event(self._raise, frame, arg[1])
        elif self._level == "op":
            self._event(self._instruction, frame, None)
        return None

    # What the host asks for. `interfaces.Writer` explains these.

    def write(self, data: bytes) -> int:
        with self._lock:
            problem = None if self._is_closed else self._sink.write(data)
            self._position += 1
            if problem is not None:
                self._host.stop(problem)
            return self._position - 1

    def close(self, last: bytes) -> None:
        with self._lock:
            if not self._is_closed:
                self._is_closed = True
                if last:
                    self._sink.write(last, is_last=True)
                self._sink.close()
                if not self._is_busy:
                    self._forget()

    def abandon(self) -> None:
        """In the child of a fork, where the file is the parent's."""
        self.close(b"")

    def take_over(self) -> int | None:
        """In a checkpoint's copy: cuts off what has been written since. Gives the error number if that fails."""
        return self._sink.cut_back()

    def position(self, thread: int) -> tuple[int, int]:
        """That of the thread's last event, and of the next record."""
        return self._places.get(thread, 0), self._position

    def find_known(self, frames: list[FrameType]) -> tuple[int, int]:
        stack = self._stacks.get(get_ident(), [])
        inside = {id(each.frame): count for count, each in enumerate(reversed(stack))}
        index = next((index for index, each in enumerate(frames) if id(each) in inside), len(frames))
        return index, inside[id(frames[index])] if index < len(frames) else len(stack)

    def adopt(self, frame: FrameType, link: bytes, offset: int) -> None:
        def work() -> None:
            code = self._code(frame)
            if code is not None:
                self._push(frame, code, b"running", self._away.pop(id(frame), 0), link + b',"ip":%d' % offset)

        self._guarded(work)

    def drop(self) -> None:
        with self._lock:
            if self._stacks.get(get_ident()):
                self.write(b'{"event":"drop","frame":%d}\n' % self._pop().number)

    def sweep(self) -> None:
        """Compares everything that a reader could show, and forgets the rest."""
        self._guarded(self._sweep)

    def _sweep(self) -> None:
        first, self._heap.is_thorough = self._heap.scans + 1, True
        frames = [frame for stack in self._stacks.values() for frame in stack]
        running = {frame.code.module: frame.frame.f_globals for frame in frames}
        for module in list(self._modules.values()):
            namespace = running.get(module) or module.loaded_namespace() or {}
            for each in module.everything(namespace) if namespace else ():
                self._heap.begin(self._position)
                self._write_update(b"", self._changes([], namespace, [each]))
        for frame in frames:
            self._update(frame)
        self._heap.is_thorough = False
        dropped = b",".join(b"%d" % number for number in self._heap.drop_unseen(first))
        self.write(b'{"event":"sweep","dropped":[%s]}\n' % dropped)

    # Events.

    def _event(self, handle: Callable[[FrameType, Code, Any], None], frame: FrameType, detail: Any) -> bool:
        """False for code that is never recorded."""

        def work() -> None:
            code = self._code(frame)
            if code is not None:
                self._heap.tick += 1
                handle(frame, code, detail)
                if not self._heap.tick % SWEEP_EVENTS:
                    self._sweep()

        if self._is_closed or id(frame.f_code) in self._ignored:
            return False
        if self._parked and get_ident() in self._parked:
            return True
        try:
            with self._lock:
                if not self._is_busy:  # Or else the recorder's own work set it off.
                    self._guarded(work, is_event=True)
        except (RecursionError, MemoryError):
            return True
        return id(frame.f_code) not in self._ignored

    def _guarded(self, work: Callable[[], None], is_event: bool = False) -> None:
        """Runs work that makes records. If it is cut short, the trace starts afresh."""
        with self._lock:
            if self._is_busy:
                work()
            elif not self._is_closed:
                try:
                    self._is_busy = True
                    with self._host.shelter():
                        self._start_afresh_if_due(is_event)
                        self._is_lost = True
                        work()
                        self._is_lost = False
                finally:
                    self._is_busy = False
                    if self._is_closed:
                        self._forget()

    def _start_afresh_if_due(self, is_event: bool) -> None:
        """A segment begins only at an event, so that it cannot part the frames of a traceback."""
        is_segment_full = is_event and 0 < self._segment_size < self._sink.size - self._segment_offset
        if not self._is_lost and not is_segment_full:
            return
        running = {id(each.frame): each.number for stack in self._stacks.values() for each in stack}
        self._forget()
        self._away = running
        self._host.forget()
        if is_segment_full:
            self._begin_segment()
        else:
            self.write(b'{"event":"lost"}\n')

    def _begin_segment(self) -> None:
        """Drops the segment before the one that has just been completed."""
        if self._segment > 1:
            shift = self._segment_position - 2  # The header and the marker come before what is kept.
            self._skipped += shift + (not self._skipped)
            marker = b'{"event":"lost","segment":%d,"skipped":%d}\n' % (self._segment, self._skipped)
            problem = self._sink.drop_middle(marker, self._segment_offset)
            if problem is not None:
                self._host.stop(problem)
            self._position -= shift
            self._places = {thread: max(place - shift, 0) for thread, place in self._places.items()}
        self._segment += 1
        self.write(b'{"event":"lost","segment":%d}\n' % self._segment)
        self._segment_offset, self._segment_position = self._sink.size, self._position

    def _code(self, frame: FrameType) -> Code | None:
        code, namespace = self._codes.get(id(frame.f_code)), frame.f_globals
        if code is None or not code.module.is_for(namespace):
            module = self._modules.get(id(namespace))
            module = module if module is not None and module.is_for(namespace) else None
            facts = self._host.register(frame, module.label if module else None)
            if not isinstance(facts, tuple):
                if facts is None:
                    self._ignored[id(frame.f_code)] = frame.f_code
                return None
            module = self._modules[id(namespace)] = module or Module(namespace, facts[5], self._host.kinds)
            code = self._codes[id(frame.f_code)] = Code(frame.f_code, facts, module, self._host.kinds)
            self.write(code.record)
        return code

    def _enter(self, frame: FrameType, code: Code, _: None) -> None:
        stack, link = self._stacks.get(get_ident()), b""
        if not stack or stack[-1].frame is not frame.f_back:
            via = self._host.settle(frame)
            stack = self._stacks.get(get_ident())
            link = b',"via":%d' % via if via else b""
            link += self._host.whereabouts(not stack, bool(frame.f_code.co_flags & COROUTINE))
        if stack:
            self._update(stack[-1])
            link = b',"from":%d%s' % (stack[-1].frame.f_lasti, link)
        number = self._away.pop(id(frame), 0)
        if code.mark(frame.f_lasti) & STARTS:
            self._push(frame, code, b"call", 0, link)
        else:
            self._push(frame, code, b"resume", number, link + b',"ip":%d' % frame.f_lasti)

    def _push(self, frame: FrameType, code: Code, event: bytes, number: int, link: bytes) -> None:
        self._frame_count += not number
        stack, pushed = self._stacks.setdefault(get_ident(), []), Frame(frame, code, number or self._frame_count)
        parent = b',"parent":%d' % stack[-1].number if stack else b""
        stack.append(pushed)
        head = b",%s%s%s%s" % (code.label, parent, link, self._time())
        self._record(event, pushed, head, b"args" if event == b"call" else b"set")

    def _pop(self) -> Frame:
        stack = self._stacks[get_ident()]
        if len(stack) == 1:
            del self._stacks[get_ident()]
        return stack.pop()

    def _top(self, frame: FrameType) -> Frame:
        stack = self._stacks.get(get_ident())
        if not stack or stack[-1].frame is not frame:
            self._host.catch_up(frame)
        return self._stacks[get_ident()][-1]

    def _line(self, frame: FrameType, code: Code, line: int) -> None:
        top = self._top(frame)
        top.raising = None
        if self._level != "call":
            again = b',"again":true' if code.mark(frame.f_lasti) & AGAIN else b""
            self._record(b"line", top, b',"line":%d,"ip":%d%s' % (line or 0, frame.f_lasti, again))

    def _instruction(self, frame: FrameType, code: Code, _: None) -> None:
        top, offset, listing = self._top(frame), frame.f_lasti, listing_of(frame.f_code)
        if sys.version_info >= (3, 12):
            height = listing.height(offset)
        else:
            operands = layout.operand_stack(frame)
            height = None if operands is None else len(operands)
        place = {"step": self._position, "ip": offset, "op": listing.ops[offset], "line": listing.lines.get(offset)}
        sizes = {"stack_height": height, "call_depth": self._host.depth(frame)}
        self._record(b"op", top, b"," + encode({**place, **sizes})[1:-1])

    def _raise(self, frame: FrameType, code: Code, error: BaseException) -> None:
        top = self._top(frame)
        top.raising = frame.f_lasti
        self._record(b"raise", top, b',"ip":%d%s%s' % (frame.f_lasti, self._time(), self._host.exception(error)))

    def _leave(self, frame: FrameType, code: Code, detail: tuple[bytes | None, object]) -> None:
        top, (event, value) = self._top(frame), detail
        if event is None:  # One event of `sys.settrace` stands for all three ways.
            mark = 0 if top.raising == frame.f_lasti else code.mark(frame.f_lasti)
            event = b"return" if mark & RETURNS else b"yield" if mark & YIELDS else b"unwind"
        stack = self._stacks[get_ident()]
        if len(stack) > 1:
            self._update(stack[-2])
        self._record(event, top, self._time(), value=EMPTY if event == b"unwind" else value)
        self._pop()
        if event != b"return":
            self._away[id(frame)] = top.number

    def _time(self) -> bytes:
        return b',"time":%d' % ((monotonic_ns() - self._epoch) // 1000)

    def _record(self, event: bytes, frame: Frame, head: bytes, field: bytes = b"set", value: object = EMPTY) -> None:
        changes = self._scan(frame, field, value)
        self._places[get_ident()] = self._position
        self.write(b'{"event":"%s","frame":%d%s%s}\n' % (event, frame.number, head, changes))

    def _update(self, frame: Frame) -> None:
        self._write_update(b',"frame":%d' % frame.number, self._scan(frame, b"set", EMPTY))

    def _write_update(self, head: bytes, changes: bytes) -> None:
        if changes:
            self.write(b'{"event":"update"%s%s}\n' % (head, changes))

    def _scan(self, frame: Frame, field: bytes, value: object) -> bytes:
        heap, code, bound, unbound = self._heap, frame.code, [], []
        heap.begin(self._position)
        parts = [] if value is EMPTY else [b',"value":' + heap.text(heap.track(value, EMPTY), False)]
        for index, (key, current, before) in enumerate(zip(code.keys, frame.values(), frame.items)):
            if key is not None and current is not before:
                item = frame.items[index] = heap.track(current, before)
                if item is EMPTY:
                    unbound.append(key[0])
                elif item is not before:
                    bound.append(b"%s:%s" % (key[0], heap.text(item, key[1])))
        if bound:
            parts.append(b',"%s":{%s}' % (field, b",".join(bound)))
        if unbound:
            parts.append(b',"unset":[%s]' % b",".join(unbound))
        namespace = frame.frame.f_globals
        used = code.module.everything(namespace) if code.kind == MODULE else code.globals
        return self._changes(parts, namespace, used)

    def _changes(self, parts: list[bytes], namespace: dict[str, Any], used: list[Global]) -> bytes:
        heap, entries = self._heap, []
        for each in used:
            if each.label is not None:
                age, before = heap.age(each), each.item
                each.item = heap.track(dict.get(namespace, each.name, EMPTY), before)
                if each.item is not before:
                    value = b"" if each.item is EMPTY else b',"value":' + heap.text(each.item, each.label[1])
                    entries.append(b"{%s%s%s}" % (each.label[0], value, age))
        if entries:
            parts.append(b',"globals":[%s]' % b",".join(entries))
        entries = heap.compare_queued()
        if entries:
            parts.append(b',"objects":[%s]' % b",".join(entries))
        return b"".join(parts)
