"""The rare work of a recording, which the C and Python recorders share: new code, library frames and exceptions."""

from __future__ import annotations

import sys
from _thread import get_ident

from ...boot.channel import encode
from ...control.stacks import stack_from, thread_names, without_runpy
from ...program.exceptions import exception_line, message_of, traceback_entries
from ...program.tasks import name_of
from ...values.attributes import class_attribute, class_mro, class_name, full_class_name, stored_attribute
from . import codes
from .kinds import LONGEST_TEXT, Kinds, fields

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType
    from typing import Any

    from ...control.stops import Entry
    from ...probe import Probe
    from .pure import Recorder

    # Its calls' fields, its kind of scope, each slot's key and secrecy, its marks, its globals and those it uses.
    CodeFacts = tuple[bytes, int, tuple[tuple[bytes, bool] | None, ...], bytes, dict[str, Any], tuple[str, ...]]

_COROUTINE = 0x80 | 0x200
_SHOWN_DUNDERS = ("__name__", "__file__", "__version__", "__all__")
_base = vars(BaseException)


class Host:
    """`watch` is told of each code object that is to be recorded, and `stopped` when the recorder cannot go on."""

    recorder: Recorder

    def __init__(
        self, probe: Probe, options: dict[str, Any], watch: Callable[[CodeType], None], stopped: Callable[[int], None]
    ) -> None:
        self.kinds = Kinds(probe.files, options["redact"])
        self.stopped = stopped
        self.awaited: str | None = options["from"]
        self._probe = probe
        self._files = probe.files
        self._watch = watch
        self._scope = codes.Scope(options["include"], options["exclude"], probe.files.folder)
        self._code_count = 0
        self._has_failed = False
        self._sources: set[str] = set()
        self._modules: dict[int, str] = {}
        self._stacks: dict[tuple[tuple[int, int], ...], tuple[int, list[CodeType]]] = {}
        self._threads: dict[int, tuple[int, object, bytes]] = {}
        self._exceptions: dict[int, tuple[type, bytes, bool]] = {}

    def write(self, event: str, **values: Any) -> None:
        self.recorder.write(encode({"event": event, **values}) + b"\n")

    def is_in_scope(self, frame: FrameType) -> bool:
        name = dict.get(frame.f_globals, "__name__")
        return self._scope.has(self._files.of_frame(frame), name if type(name) is str else "")

    def register(self, frame: FrameType) -> CodeFacts | bool | None:
        """None for code that is never recorded, and False while the first function has not been called."""
        if not self.is_in_scope(frame):
            return None
        code, file = frame.f_code, self._files.of_frame(frame)
        if self.awaited is not None:
            dotted = f".{self._module(frame.f_globals)}.{getattr(code, 'co_qualname', code.co_name)}"
            wanted = self.awaited if hasattr(code, "co_qualname") else self.awaited.rpartition(".")[2]
            if not dotted.replace(".<locals>", "").endswith("." + wanted.replace(":", ".")):
                return False
            self.awaited = None
        self._watch(code)
        if file.path not in self._sources:
            self._sources.add(file.path)
            library = {} if file.is_project else {"library": True}
            self.write("source", file=file.shown, **library, text="\n".join(file.lines()))
        self._code_count += 1
        kind, names = codes.scope_kind(frame), codes.slot_names(code)
        used = [] if kind == codes.MODULE else codes.global_names(code)
        where = {"code": self._code_count, "file": file.shown, "module": self._module(frame.f_globals)}
        self.write("code", **where, **codes.code_fields(code, kind, names, used))
        names += [codes.NAMESPACE] * (kind == codes.CLASS_BODY)
        keys = tuple((encode(name), self.kinds.is_secret(name)) if name else None for name in names)
        label = fields(function=code.co_name, code=self._code_count)
        return label, kind, keys, codes.marks(code), frame.f_globals, tuple(used)

    def _module(self, namespace: dict[str, Any]) -> str:
        """A name for each namespace, which the recorder keeps alive."""
        name = self._modules.get(id(namespace))
        if name is None:
            name = dict.get(namespace, "__name__")
            name = name if type(name) is str else "<module>"
            if self.awaited is not None:
                return name
            if name in self._modules.values():
                name = f"{name}#{len(self._modules) + 1}"
            self._modules[id(namespace)] = name
        return name

    def global_label(self, namespace: dict[str, Any], name: str) -> tuple[bytes, bool] | None:
        """None for the interpreter's own names, such as `__builtins__`."""
        if name.startswith("__") and name.endswith("__") and name not in _SHOWN_DUNDERS:
            return None
        return fields(module=self._module(namespace), name=name), self.kinds.is_secret(name)

    def link(self, frame: FrameType) -> bytes:
        """For a frame whose caller is not the recorder's innermost: puts that right, and gives the linking fields."""
        known = self.recorder.frames()
        entries: list[Entry] = []
        places = {id(each): depth for depth, each in enumerate(known, 1)}
        outer = frame.f_back
        while outer is not None and id(outer) not in places:
            entries.append((outer, outer.f_lasti, None))
            outer = outer.f_back
        for _ in known[0 if outer is None else places[id(outer)] :]:
            self.recorder.drop()
        rest, caller = self.adopt(without_runpy(entries), None if outer is None else outer.f_lasti)
        return self._link_fields(rest, caller) + (self._task() if frame.f_code.co_flags & _COROUTINE else b"")

    def catch_up(self, frame: FrameType) -> None:
        """Makes a running frame the recorder's innermost."""
        if any(each is frame for each in self.recorder.frames()):
            while self.recorder.frames()[-1] is not frame:
                self.recorder.drop()
        else:
            self.recorder.adopt(frame, self.link(frame), frame.f_lasti)

    def depth(self, frame: FrameType) -> int:
        return len(stack_from(frame, self._files))

    def is_own_fault(self, error: BaseException) -> bool:
        """What a signal's handler raises inside the recorder is the program's. Anything else is reported."""
        entries = traceback_entries(error)
        if entries and not self._files.of_frame(entries[-1].tb_frame).is_probe:
            return False
        if not self._has_failed:
            self._has_failed = True
            message = f"The recorder lost an event: {exception_line(error)}"
            self._probe.warn({"kind": "recording_gap", "message": message})
        return True

    def adopt(self, entries: list[Any], caller: int | None) -> tuple[list[Entry], int | None]:
        """Announces the frames in scope, outermost first. Gives the others inside them, and the last offset."""
        between: list[Entry] = []
        for entry in reversed(entries):
            if self.is_in_scope(entry[0]):
                self.recorder.adopt(entry[0], self._link_fields(between, caller), entry[1])
                between, caller = [], entry[1]
            elif not self._files.of_frame(entry[0]).is_probe:
                between.insert(0, entry)
        return between, caller

    def _link_fields(self, between: list[Entry], caller: int | None) -> bytes:
        text = self.thread() if caller is None else b',"from":%d' % caller
        return text + (b',"via":%d' % self.stack_number(between) if between else b"")

    def stack_number(self, entries: list[Entry]) -> int:
        """Frames that are not recorded, innermost first. Each distinct run of them is written once."""
        key = tuple([(id(frame.f_code), offset) for frame, offset, _ in entries])
        if key not in self._stacks:
            self._stacks[key] = len(self._stacks) + 1, [entry[0].f_code for entry in entries]
            rows = []
            for frame, _, line in entries:
                file = self._files.of_frame(frame)
                row = {"function": frame.f_code.co_name, "file": file.shown, "line": line or frame.f_lineno}
                rows.append(row if file.is_project else {**row, "library": True})
            self.write("stack", stack=len(self._stacks), frames=rows)
        return self._stacks[key][0]

    def thread(self) -> bytes:
        ident = get_ident()
        thread = stored_attribute(sys.modules.get("threading"), "_active", {}).get(ident)
        name = stored_attribute(thread, "_name", None)
        known = self._threads.get(ident)
        if known is None or known[0] != id(thread) or known[1] is not name:
            unique = thread_names(self._probe.run).get(ident, f"thread-{ident}")
            known = self._threads[ident] = id(thread), name, b"," + fields(thread=unique)
        return known[2]

    def _task(self) -> bytes:
        task = None
        native = sys.modules.get("_asyncio")
        loop = native and native._get_running_loop()
        if loop is not None:
            task = sys.modules["asyncio.tasks"].current_task(loop)
        elif "trio._core._run" in sys.modules:
            task = getattr(stored_attribute(sys.modules["trio._core._run"], "GLOBAL_RUN_CONTEXT", None), "task", None)
        return b"" if task is None else b"," + fields(task=name_of(task))

    def exception(self, error: BaseException) -> bytes:
        known = self._exceptions.get(id(type(error)))
        if known is None:
            kind = type(error)
            bases = [name for base in class_mro(kind)[:-1] for name in (class_name(base), full_class_name(base))]
            self.write("exception_type", type=class_name(kind), names=list(dict.fromkeys(bases)))
            is_plain = class_attribute(kind, "__str__") is _base["__str__"]
            known = self._exceptions[id(kind)] = kind, fields(type=class_name(kind)), is_plain
        args = _base["args"].__get__(error)
        is_simple = known[2] and len(args) == 1 and type(args[0]) is str and len(args[0]) <= LONGEST_TEXT
        message = args[0] if is_simple else message_of(error)
        return b',"exception":{%s,"message":%s}' % (known[1], self.masked(encode(message)))

    def masked(self, data: bytes) -> bytes:
        """JSON text without the strings that have been masked elsewhere."""
        for secret in tuple(self.kinds.secrets):
            data = data.replace(encode(secret)[1:-1], b"<redacted>")
        return data
