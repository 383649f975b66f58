"""The rare work of a recording, which both recorders leave to Python: new code, library frames and exceptions.

The C recorder calls these methods through `answer`, and holds no lock meanwhile. So another thread can be anywhere
in this file too, and a number is given out only once the record that explains it has been written.
"""

from __future__ import annotations

import sys
from _thread import get_ident
from itertools import count

from ...boot.json_text import encode
from ...control.stacks import stack_from, thread_names, without_runpy
from ...program.embedded import jinja_table
from ...program.exceptions import message_of
from ...program.tasks import name_of
from ...values.attributes import (
    class_attribute,
    class_module,
    class_mro,
    class_name,
    full_class_name,
    stored_attribute,
)
from . import codes
from .effects import effect_of
from .kinds import LONGEST_TEXT, Kinds, fields, slots_of
from .sources import Sources

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType, MemberDescriptorType
    from typing import Any

    from ...control.stops import Entry
    from ...plugin_host import PluginHost
    from .interfaces import CodeFacts, Options, Writer
    from .kinds import Kind, Reader, Reading

_base = vars(BaseException)


class Host:
    """`watch` is told of each code object that is to be recorded, and `stop` why the recorder cannot go on."""

    recorder: Writer

    def __init__(
        self, plugins: PluginHost, options: Options, watch: Callable[[CodeType], None], stop: Callable[[int], None]
    ) -> None:
        self.kinds = Kinds(plugins.files, options["redact"])
        self.stop = stop
        self.shelter = plugins.shelter
        self.effect = effect_of
        self.awaited = options["from"]
        # The recorder sets this when the trace starts afresh.
        self.must_forget = False
        self._plugins = plugins
        self._files = plugins.files
        self._watch = watch
        self._scope = codes.Scope(options["include"], options["exclude"], plugins.files.folder)
        self._sources = Sources(self.write)
        self._code_numbers, self._stack_numbers = count(1), count(1)
        # How many dicts of globals have had each name.
        self._module_names: dict[str, int] = {}
        self._stacks: dict[tuple[tuple[str, str, int | None], ...], int] = {}
        self._threads: dict[int, tuple[int, object, bytes]] = {}
        self._exception_types: set[tuple[str, ...]] = set()

    def answer(self, method: str, *arguments: object) -> object:
        """Calls a method for the C recorder. Gives NotImplemented after a fault of ours, which becomes a warning."""
        if self.must_forget:
            self.forget()
        try:
            return getattr(self, method)(*arguments)
        except Exception:
            # A shelter costs as much as most answers, and C has made room on the stack, so it only judges the fault.
            with self.shelter():
                raise
        return NotImplemented

    def forget(self) -> None:
        """What was written before may be dropped from the trace, and so must be written again."""
        self.must_forget = False
        self._sources.forget()
        self._module_names.clear()
        self._stacks.clear()
        self._exception_types.clear()

    def write(self, event: str, **values: Any) -> None:
        """Writes a record, without the fields that are None."""
        self.recorder.write(b"{%s}\n" % fields(event=event, **values))

    # Code.

    def is_in_scope(self, frame: FrameType) -> bool:
        """A template's code is left out, because its lines are not those of its file."""
        return self._scope.has(self._files.of_frame(frame), _module_name(frame)) and jinja_table(frame) is None

    def register(self, frame: FrameType, module: bytes | None) -> CodeFacts | bool | None:
        """None for code that is never recorded, and False while the first function has not been called.

        `module` is what an earlier call gave for the same globals, if there was one.
        """
        if not self.is_in_scope(frame):
            return None
        code, file = frame.f_code, self._files.of_frame(frame)
        if self.awaited is not None:
            dotted = f".{_module_name(frame)}.{getattr(code, 'co_qualname', code.co_name)}"
            wanted = self.awaited if hasattr(code, "co_qualname") else self.awaited.rpartition(".")[2]
            if not dotted.replace(".<locals>", "").endswith("." + wanted.replace(":", ".")):
                return False
            self.awaited = None
        self._watch(code)
        kind, names, number = codes.scope_kind(code), codes.slot_names(code), next(self._code_numbers)
        source = self._sources.number_of(file, code, is_loading=kind == codes.MODULE and codes.is_starting(frame))
        head = fields(event="code", code=number, source=source, file=file.shown, **codes.definition(code, kind, names))
        names += [codes.NAMESPACE] * (kind == codes.CLASS_BODY)
        label = b'"function":%s,"code":%d' % (encode(code.co_name), number)
        module = module or self._new_module(_module_name(frame) or "<module>")
        return tuple(names), b"{%s," % head, label, kind, code.co_flags, module, file.is_project

    def _new_module(self, name: str) -> bytes:
        uses = self._module_names[name] = self._module_names.get(name, 0) + 1
        return fields(module=name if uses == 1 else f"{name}#{uses}")

    # Values.

    def classify(self, value: object) -> tuple[Kind, dict[str, MemberDescriptorType], bool]:
        """Its kind, its slots, and whether its class's methods go unrecorded."""
        module = class_module(type(value))
        file = self._files.of_module(sys.modules.get(module))
        return self.kinds.classify(value), slots_of(type(value)), file is None or not self._scope.has(file, module)

    def read(self, reader: Reader, value: object) -> Reading:
        return reader(value)

    def read_in_time(self, reader: Reader, value: object) -> Reading | None:
        """For an array that an instruction stores to."""
        return reader(value) if self.kinds.has_time() else None

    def read_at_leisure(self, reader: Reader, value: object) -> Reading | None:
        """For an array that is only in view. Half the time is kept for those that are stored to."""
        return reader(value) if self.kinds.has_time(0.5) else None

    # Frames.

    def settle(self, frame: FrameType) -> int:
        """Makes the recorder's stack that of this frame's callers. Gives the number of the run inside it, or 0."""
        outer = frames_outwards(frame.f_back)
        unknown = self._drop_departed(outer)
        entries: list[Entry] = [(each, each.f_lasti, None) for each in outer[:unknown]]
        inside, _ = self.adopt(without_runpy(entries), outer[unknown].f_lasti if unknown < len(outer) else None)
        return self.stack_number(inside) if inside else 0

    def catch_up(self, frame: FrameType) -> None:
        """Makes a running frame the recorder's innermost."""
        outer = frames_outwards(frame)
        unknown = self._drop_departed(outer)
        entries: list[Entry] = [(each, each.f_lasti, None) for each in outer[:unknown]]
        self.adopt(without_runpy(entries), outer[unknown].f_lasti if unknown < len(outer) else None)

    def _drop_departed(self, frames: list[FrameType]) -> int:
        """Drops the recorder's frames that are inside the first of these that it knows. Gives that one's index."""
        index, departed = self.recorder.find_known(frames)
        for _ in range(departed):
            self.recorder.drop()
        return index

    def adopt(self, entries: list[Any], caller: int | None) -> tuple[list[Entry], int]:
        """Announces the frames in scope, outermost first. `caller` is the offset of the recorded frame outside them.

        Gives the unrecorded frames inside the last of them, and how many were announced.
        """
        between: list[Entry] = []
        announced = 0
        for entry in reversed(entries):
            if self.is_in_scope(entry[0]):
                link = self.thread() if caller is None else b',"from":%d' % caller
                link += b',"via":%d' % self.stack_number(between) if between else b""
                link += self._task() if entry[0].f_code.co_flags & codes.COROUTINE and between else b""
                self.recorder.adopt(entry[0], link, entry[1])
                between, caller, announced = [], entry[1], announced + 1
            elif not self._files.of_frame(entry[0]).is_probe:
                between.insert(0, entry)
        return between, announced

    def depth(self, frame: FrameType) -> int:
        return len(stack_from(frame, self._files))

    def stack_number(self, entries: list[Entry]) -> int:
        """Frames that are not recorded, innermost first. Each distinct run of them is written once."""
        key = tuple(
            [(each.f_code.co_filename, each.f_code.co_name, line or each.f_lineno) for each, _, line in entries]
        )
        number = self._stacks.get(key)
        if number is None:
            number, rows = next(self._stack_numbers), []
            for (frame, _, _), (_, function, line) in zip(entries, key):
                file = self._files.of_frame(frame)
                row = {"function": function, "file": file.shown, "line": line}
                rows.append(row if file.is_project else {**row, "library": True})
            self.write("stack", stack=number, frames=rows)
            self._stacks[key] = number
        return number

    def whereabouts(self, is_outermost: bool, is_coroutine: bool) -> bytes:
        """The fields `thread` and `task`, for a frame that needs them."""
        return (self.thread() if is_outermost else b"") + (self._task() if is_coroutine else b"")

    def thread(self) -> bytes:
        ident = get_ident()
        thread = stored_attribute(sys.modules.get("threading"), "_active", {}).get(ident)
        name = stored_attribute(thread, "_name", None)
        known = self._threads.get(ident)
        if known is None or known[0] != id(thread) or known[1] is not name:
            unique = thread_names(self._plugins.run).get(ident, f"thread-{ident}")
            known = self._threads[ident] = id(thread), name, b"," + fields(thread=unique)
        return known[2]

    def _task(self) -> bytes:
        task = None
        native = sys.modules.get("_asyncio")
        loop = native and native._get_running_loop()
        if loop is not None:
            with self.shelter():  # Before 3.12 this is Python code, in which a signal handler could run.
                task = sys.modules["asyncio.tasks"].current_task(loop)
        elif "trio._core._run" in sys.modules:
            task = getattr(stored_attribute(sys.modules["trio._core._run"], "GLOBAL_RUN_CONTEXT", None), "task", None)
        return b"" if task is None else b',"task":' + encode(name_of(task))

    # Exceptions.

    def exception(self, error: BaseException) -> bytes:
        """The field `exception` of a `raise` record."""
        kind = type(error)
        bases = tuple(map(full_class_name, class_mro(kind)[:-1]))
        if bases not in self._exception_types:
            names = [name for base in class_mro(kind)[:-1] for name in (class_name(base), full_class_name(base))]
            self.write("exception_type", type=class_name(kind), names=list(dict.fromkeys(names)))
            self._exception_types.add(bases)
        args = _base["args"].__get__(error)
        is_text = len(args) == 1 and type(args[0]) is str and len(args[0]) <= LONGEST_TEXT
        message = args[0] if is_text and class_attribute(kind, "__str__") is _base["__str__"] else message_of(error)
        return b',"exception":{"type":%s,"message":%s}' % (encode(class_name(kind)), self.masked(encode(message)))

    def masked(self, data: bytes) -> bytes:
        """JSON text without the strings that have been masked elsewhere."""
        for secret in tuple(self.kinds.secrets):
            data = data.replace(encode(secret)[1:-1], b"<redacted>")
        return data


def _module_name(frame: FrameType) -> str:
    name = dict.get(frame.f_globals, "__name__")
    return name if type(name) is str else ""


def frames_outwards(frame: FrameType | None) -> list[FrameType]:
    frames = []
    while frame is not None:
        frames.append(frame)
        frame = frame.f_back
    return frames
