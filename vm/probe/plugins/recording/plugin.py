"""Starts a recording in this process, and ties it to the interpreter's events, the streams and the debugger's stops."""

from __future__ import annotations

import opcode
import os
import sys
from _thread import get_ident
from time import process_time, time

from ...boot.hooks import is_fatal
from ...boot.json_text import encode
from ...control.stacks import without_runpy
from ...cpython import layout
from ...events.subscription import RECORDS
from ...program.exceptions import describe_exception, entries_to_raise
from ...values.attributes import is_a, stored_attribute
from .host import Host, frames_outwards
from .sink import SIZE_CAP

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

    from ...control.stops import Entry
    from ...events.subscription import Subscription
    from ...plugin_host import PluginHost
    from .interfaces import Options
    from .pure import Recorder

FORMAT_VERSION = 1
_LONGEST_OUTPUT = 1 << 15
_events: Any = getattr(getattr(sys, "monitoring", None), "events", None)


def install(host: PluginHost, options: Options) -> None:
    Recording(host, options)


def _native_module(options: Options) -> tuple[Any, str | None]:
    """The C recorder's module, or else None and the reason."""
    if options["recorder"] == "python":
        return None, "LANG_VM_RECORDER asked for it"
    if sys.version_info < (3, 11):
        return None, "the C recorder needs Python 3.11 or later"
    if not layout.READABLE:
        return None, "this build of Python lays its frames out in an unknown way"
    try:
        from ...native import _recorder  # type: ignore[attr-defined]

        _recorder.check_mapping(options["path"])
    except ModuleNotFoundError:
        return None, "the C module was not built at installation"
    except (ImportError, OSError) as error:
        return None, f"the C module failed: {error}"
    _recorder.set_opcode_names(opcode.opname)
    return _recorder, None


def _claim_trace(claim: str | None) -> bool:
    """Whether this process is the one that the trace is of. A shell script's `python -c` is seldom that."""
    try:
        if claim is not None and sys.argv[0] != "-c":
            os.unlink(claim)
            return True
    except OSError:  # Another was first.
        pass
    return claim is None


class Recording:
    def __init__(self, plugins: PluginHost, options: Options) -> None:
        self._plugins = plugins
        self._options = options
        self._native, self._reason = _native_module(options)
        self._subscription: Subscription | None = None
        self._begin(plugins.is_child or not _claim_trace(options["claim"]), options["from"])
        for name in ("stdout", "stderr"):
            self._copy_stream(name)
        self._hook_uncaught()
        plugins.on_stop.append(self._on_stop)
        plugins.on_warning.append(self._on_warning)
        plugins.on_fork.append(self._on_fork)
        plugins.on_rewind.append(self._on_rewind)
        plugins.on_exit.append(self._on_exit)
        plugins.commands["note_debugger"] = self._note_debugger
        plugins.commands["cap_recording"] = self._cap_time

    def _begin(self, is_child: bool, awaited: str | None) -> None:
        """A child has a file of its own, which it makes when it first runs recorded code."""
        options = self._options
        self._path = options["path"]
        if is_child:
            self._path += f".{options['run']}-{os.getpid()}-{os.urandom(2).hex()}.child"
        self._is_child, self._is_open, self._is_over = is_child, False, False
        self._shown_error = 0
        # The ids of an exception and its traceback, and the position and the number of records at its stop.
        self._kernels_failure = (0, 0, 0, 0)
        # The CPU time at the last look at the clock, and how much of it counts against the time cap.
        self._clock, self._seconds_used = process_time(), 0.0
        self._host = Host(self._plugins, {**options, "from": awaited}, self._watch, self._stop)
        self._recorder = self._host.recorder = self._new_recorder()
        if not is_child:
            self._open()
        self._subscribe()

    def _new_recorder(self) -> Recorder:
        options, kinds = self._options, self._host.kinds
        # A segment ends only between events, so two of them can pass the cap, though not by much.
        size = options["max_bytes"]
        limit, segment_size = (2 * size, size // 2) if options["keep"] == "end" else (size, 0)
        settings = self._path, limit, segment_size, options["level"], options["epoch"], self._plugins.run.parked
        if self._native is None:
            from . import pure

            return pure.Recorder(self._host, *settings)
        recorder: Recorder = self._native.Recorder(self._host, *settings, kinds.secret_words, kinds.secrets)
        return recorder

    def _open(self) -> None:
        options, self._is_open = self._options, True
        if self._is_child:
            try:
                os.close(os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
            except OSError as error:
                self._stop(error.errno or SIZE_CAP)
                return
        header = {
            "event": "header",
            "format": "langdebug-trace",
            "version": FORMAT_VERSION,
            "pid": os.getpid(),
            **({"parent_pid": os.getppid()} if self._is_child else {}),
            "started": round(time(), 3),
            "python": ".".join(map(str, sys.version_info[:3])),
            **({"recorder": "c", "writes": True} if self._native else {"recorder": "python"}),
            **({"recorder_reason": self._reason} if self._reason else {}),
            **{name: dict(options)[name] for name in ("program", "level", "include", "exclude", "from", "redact")},
            "cwd": self._plugins.files.folder,
        }
        self._recorder.write(encode(header) + b"\n")

    def _subscribe(self) -> None:
        recorder, level, callbacks = self._recorder, self._options["level"], {}
        if _events is not None:
            everywhere = {
                _events.PY_START: recorder.on_enter,
                _events.PY_RESUME: recorder.on_enter,
                _events.PY_THROW: recorder.on_throw,
                _events.PY_UNWIND: recorder.on_unwind,
                _events.RAISE: recorder.on_raise,
            }
            in_scope: dict[int, object] = {_events.PY_RETURN: recorder.on_return, _events.PY_YIELD: recorder.on_yield}
            if level != "call":
                in_scope[_events.LINE] = recorder.on_line
            if level == "op" or (level == "line" and self._native):
                in_scope[_events.INSTRUCTION] = recorder.on_instruction
            callbacks, self._local_events = {**everywhere, **in_scope}, sum(in_scope)
        self._subscription = self._plugins.subscribe(
            "recorder", callbacks=callbacks, trace=recorder.trace, order=RECORDS
        )
        if _events is not None:
            self._subscription.set_events(sum(everywhere))

    def _unsubscribe(self) -> None:
        subscription, self._subscription = self._subscription, None
        if subscription is not None:
            subscription.close()

    def _watch(self, code: CodeType) -> None:
        if not self._is_open:
            self._open()
        if _events is not None and self._subscription is not None:
            self._subscription.set_local_events(code, self._local_events)

    def _end(self, reason: str, **details: str) -> None:
        self._is_over = True
        self._recorder.close(encode({"event": "end", "reason": reason, **details}) + b"\n" if self._is_open else b"")
        self._unsubscribe()

    def _stop(self, problem: int) -> None:
        if problem == SIZE_CAP:
            reason, cause = "size_cap", f"it reached the size cap of {self._options['max_bytes']} bytes"
        else:
            reason, cause = "write_failed", f"the trace could not be written ({os.strerror(problem)})"
        self._give_up(reason, cause)

    def _cap_time(self, request: dict[str, float]) -> None:
        """The daemon asks a few times a second. The time since it last did is not counted if an import is under way."""
        before, self._clock = self._clock, process_time()
        if not any(map(_is_importing, self._plugins.run.program_threads().values())):
            self._seconds_used += self._clock - before
            if self._seconds_used >= request["seconds"]:
                self._give_up("time_cap", f"the program has run for {request['seconds']:g} seconds")

    def _give_up(self, reason: str, cause: str) -> None:
        if not self._is_over:
            message = f"Recording stopped, because {cause}. The program goes on."
            self._end(reason, message=message)
            self._plugins.warn({"kind": "recording_stopped", "message": message})

    def _copy_stream(self, name: str) -> None:
        """Text goes straight to the stream's buffer, so that its record stands at the line that wrote it."""
        stream = getattr(sys, name)
        if stream is None:
            return
        write, undecoded = stream.buffer.write, [b""]
        decode = sys.modules["_codecs"].utf_8_decode

        def write_and_record(data: Any, /) -> Any:
            count = write(data)
            if self._is_open and not self._is_over and not self._plugins.run.is_debugger_running():
                written = undecoded[0] + bytes(data)[:count]
                try:
                    text, used = decode(written, "backslashreplace", False)
                    undecoded[0] = written[used:]
                    for start in range(0, len(text), _LONGEST_OUTPUT):
                        piece = self._host.masked(encode(text[start : start + _LONGEST_OUTPUT]))
                        self._recorder.write(b'{"event":"output","stream":"%s","text":%s}\n' % (name.encode(), piece))
                except RecursionError:
                    pass
            return count

        stream.reconfigure(write_through=True)
        stream.buffer.write = write_and_record

    # The probe's hooks.

    def _on_warning(self, warning: dict[str, str]) -> None:
        if self._is_open:
            self._host.write("warning", warning=warning)
        if warning["kind"] == "tracing_lost" and not self._is_over:
            self._end("tracing_lost", message=warning["message"])

    def _on_stop(self, state: dict[str, object]) -> None:
        stop = self._plugins.run.current
        if self._is_child or self._is_over or stop is None:
            return
        failure = (id(stop.error), id(stored_attribute(stop.error, "__traceback__", None)))
        if state.get("idle") and self._kernels_failure[:2] == failure:
            # A kernel stops at one failure again and again. Written twice, its frames would lose their past.
            state["position"], stop.for_daemon["recorded"] = self._kernels_failure[2:]
            return
        self._recorder.sweep()
        place, end = self._recorder.position(stop.thread)
        if state.get("post_mortem") and stop.error is not None and stop.thread == get_ident():
            self._shown_error = 0
            place = self._show_uncaught(stop.error) or place
            # A reader trusts the outer frames' objects only where a sweep follows.
            self._recorder.sweep()
            end = self._recorder.position(stop.thread)[1]
        state["position"], stop.for_daemon["recorded"] = place, end
        self._kernels_failure = (*failure, place, end) if stop.error is not None else (0, 0, 0, 0)

    def _note_debugger(self, request: object) -> dict[str, int]:
        """After an `eval` or `set`, so that what it changed is not laid at the program's door."""
        self._host.write("debugger")
        self._recorder.sweep()
        return {"recorded": self._recorder.position(0)[1]}

    def _show_uncaught(self, error: BaseException) -> int | None:
        """Writes the frames of the traceback as they are now, and gives the position of that."""
        if not self._is_open or self._is_over or id(error) == self._shown_error:
            return None
        self._shown_error = id(error)
        host, recorder, position = self._host, self._recorder, None
        with self._plugins.shelter():
            passed = entries_to_raise(error)
            entries: list[Entry] = [(each.tb_frame, each.tb_lasti, each.tb_lineno) for each in reversed(passed)]
            outer = passed[0].tb_frame.f_back if passed else None
            while outer is not None:
                entries.append((outer, outer.f_lasti, None))
                outer = outer.f_back
            # The traceback's frames go inside those that are running, which may be among them.
            running = frames_outwards(sys._getframe())
            innermost, _ = recorder.find_known(running)
            caller = running[innermost].f_lasti if innermost < len(running) else None
            del running
            known, _ = recorder.find_known([entry[0] for entry in entries])
            inside, announced = host.adopt(without_runpy(entries[:known]), caller)
            if announced or caller is not None:
                via = b',"via":%d' % host.stack_number(inside) if inside else b""
                described = host.masked(encode(describe_exception(error, self._plugins.files)))
                position = recorder.write(
                    b'{"event":"uncaught"%s%s,"exception":%s}\n' % (host.thread(), via, described)
                )
            for _ in range(announced):
                recorder.drop()
        return position

    def _hook_uncaught(self) -> None:
        """Without a debugger's stop, a thread's last exception is seen here."""
        module: Any = sys.modules.get("threading")
        name = "_excepthook" if module is None else "excepthook"
        module = module or sys.modules["_thread"]
        hook = getattr(module, name)

        def excepthook(details: Any, /) -> None:
            hook(details)
            error = getattr(details, "exc_value", None)
            if is_a(error, BaseException) and not is_a(error, SystemExit):
                self._show_uncaught(error)  # type: ignore[arg-type]
                self._shown_error = 0

        self._plugins.replace(module, name, excepthook)

    def _on_fork(self) -> None:
        self._recorder.abandon()
        self._unsubscribe()
        if self._plugins.follows_children:
            self._begin(is_child=True, awaited=self._host.awaited)
        else:
            self._is_over = True

    def _on_rewind(self) -> None:
        """The trace is cut back to the checkpoint, and goes on from there."""
        if not self._is_over and (problem := self._recorder.take_over()):
            self._stop(problem)

    def _on_exit(self) -> None:
        error = getattr(sys, "last_value", None)
        if is_a(error, BaseException) and is_fatal(error):
            self._show_uncaught(error)  # type: ignore[arg-type]
        if self._is_open and not self._is_over:
            self._recorder.sweep()
            if self._host.awaited is not None and not self._is_child:
                message = f"Nothing was recorded, because `{self._host.awaited}` was never called."
                self._plugins.warn({"kind": "recording_empty", "message": message})
        if not self._is_over:
            self._end("exit")


def _is_importing(frame: FrameType | None) -> bool:
    while frame is not None and frame.f_code.co_filename != "<frozen importlib._bootstrap>":
        frame = frame.f_back
    return frame is not None
