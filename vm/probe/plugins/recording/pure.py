"""The recorder in Python, for where the one in C cannot be used. Both have these methods and write the same records."""

from __future__ import annotations

import sys
from _thread import RLock, get_ident
from time import monotonic_ns

from ...boot.channel import encode
from ...cpython import layout
from ...cpython.bytecode import listing_of
from ...cpython.layout import EMPTY
from .codes import AGAIN, MODULE, RETURNS, STARTS, YIELDS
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
    """`parked` has the threads that are working for the debugger. Times count from `epoch`, in nanoseconds."""

    def __init__(self, host: Host, path: str, limit: int, level: str, epoch: int, parked: dict[int, Any]) -> None:
        self._host = host
        self._sink = Sink(path, limit)
        self._level = level
        self._epoch = epoch
        self._parked = parked
        self._lock = RLock()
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
        elif event == "line":
            self._event(self._line, frame, frame.f_lineno)
        elif event == "return":
            self._event(self._leave, frame, (None, arg))
        elif event == "exception":
            self._event(self._raise, frame, arg[1])
        elif self._level == "op":
            self._event(self._instruction, frame, None)
        return self.trace

    # What the host asks for.

    def write(self, data: bytes) -> None:
        with self._lock:
            problem = None if self._is_closed else self._sink.write(data)
            self._position += 1
            if problem is not None:
                self._host.stopped(problem)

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
        """In the child of a fork, where the file is the parent's and the lock may be a lost thread's."""
        self._lock = RLock()
        self.close(b"")

    def exclusively(self, work: Callable[[], None]) -> None:
        """Runs work that makes several records, with no other thread's between them."""
        with self._lock:
            if not self._is_closed and not self._is_busy:
                try:
                    self._is_busy = True
                    self._recover()
                    self._is_lost = True
                    work()
                    self._is_lost = False
                finally:
                    self._is_busy = False

    def position(self, thread: int) -> tuple[int, int]:
        """That of the thread's last event, and of the next record."""
        return self._places.get(thread, 0), self._position

    def frames(self) -> list[FrameType]:
        return [each.frame for each in self._stacks.get(get_ident(), ())]

    def adopt(self, frame: FrameType, link: bytes, offset: int) -> None:
        code = self._code(frame)
        if code is not None:
            self._push(frame, code, b"running", self._away.pop(id(frame), 0), link + b',"ip":%d' % offset)

    def drop(self) -> None:
        self.write(b'{"event":"drop","frame":%d}\n' % self._pop().number)

    def sweep(self) -> None:
        """Compares everything that a reader could show, and forgets the rest."""
        first = self._heap.scans + 1
        for module in list(self._modules.values()):
            for each in module.everything():
                self._heap.begin(self._position)
                self._write_update(b"", self._changes([], module, [each]))
        for stack in list(self._stacks.values()):
            for frame in stack:
                self._update(frame)
        dropped = b",".join(b"%d" % number for number in self._heap.drop_unseen(first))
        self.write(b'{"event":"sweep","dropped":[%s]}\n' % dropped)

    # Events.

    def _event(self, handle: Callable[[FrameType, Code, Any], None], frame: FrameType, detail: Any) -> bool:
        """False for code that is never recorded."""
        if self._is_closed or id(frame.f_code) in self._ignored:
            return False
        if self._parked and get_ident() in self._parked:
            return True
        with self._lock:
            if self._is_busy or self._is_closed:  # The recorder's own work set it off, as a collection can.
                return True
            try:
                self._is_busy = True
                self._recover()
                self._is_lost = True
                code = self._code(frame)
                if code is not None:
                    self._heap.tick += 1
                    handle(frame, code, detail)
                    if not self._heap.tick % SWEEP_EVENTS:
                        self.sweep()
                self._is_lost = False
            except (RecursionError, MemoryError):
                return True
            except Exception as error:
                if not self._host.is_own_fault(error):
                    raise
            finally:
                self._is_busy = False
                if self._is_closed:
                    self._forget()
        return id(frame.f_code) not in self._ignored

    def _recover(self) -> None:
        """After an event that was cut short, nothing that the trace says can be built on."""
        if self._is_lost:
            self._forget()
            self.write(b'{"event":"lost"}\n')
            self._is_lost = False

    def _code(self, frame: FrameType) -> Code | None:
        code = self._codes.get(id(frame.f_code))
        if code is None or code.module.namespace is not frame.f_globals:
            facts = self._host.register(frame)
            if not isinstance(facts, tuple):
                if facts is None:
                    self._ignored[id(frame.f_code)] = frame.f_code
                return None
            module = self._modules.setdefault(id(facts[4]), Module(facts[4], self._host))
            code = self._codes[id(frame.f_code)] = Code(frame.f_code, facts, module)
        return code

    def _enter(self, frame: FrameType, code: Code, _: None) -> None:
        stack = self._stacks.get(get_ident())
        if stack and stack[-1].frame is frame.f_back:
            link = b',"from":%d' % stack[-1].frame.f_lasti
        else:
            link = self._host.link(frame)
            stack = self._stacks.get(get_ident())
        if stack:
            self._update(stack[-1])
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
        self._record(b"raise", top, b',"ip":%d%s' % (frame.f_lasti, self._host.exception(error)))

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
        return self._changes(parts, code.module, code.module.everything() if code.kind == MODULE else code.globals)

    def _changes(self, parts: list[bytes], module: Module, used: list[Global]) -> bytes:
        heap, entries = self._heap, []
        for each in used:
            if each.label is not None:
                age, before = heap.age(each), each.item
                each.item = heap.track(dict.get(module.namespace, each.name, EMPTY), before)
                if each.item is not before:
                    value = b"" if each.item is EMPTY else b',"value":' + heap.text(each.item, each.label[1])
                    entries.append(b"{%s%s%s}" % (each.label[0], value, age))
        if entries:
            parts.append(b',"globals":[%s]' % b",".join(entries))
        entries = heap.compare_queued()
        if entries:
            parts.append(b',"objects":[%s]' % b",".join(entries))
        return b"".join(parts)
