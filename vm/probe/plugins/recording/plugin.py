"""Starts a recording in this process, and ties it to the interpreter's events, the streams and the debugger's stops."""

from __future__ import annotations

import os
import sys
from _thread import get_ident
from time import process_time, time

from ...boot.channel import encode
from ...boot.hooks import is_fatal
from ...control.stacks import without_runpy
from ...cpython import layout
from ...program.exceptions import describe_exception, entries_to_raise
from ...values.attributes import is_a
from .host import Host
from .sink import SIZE_CAP

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

    from ...control.stops import Entry
    from ...probe import Probe

    Json = dict[str, Any]

FORMAT_VERSION = 1
_LONGEST_OUTPUT = 1 << 15
_monitoring: Any = getattr(sys, "monitoring", None)


def start(probe: Probe, options: Json) -> None:
    """`options` come from `vm/recording.py`."""
    Recording(probe, options)


def _choose_recorder(options: Json) -> tuple[Any, str | None]:
    """The recorder's class and, if it is the one in Python, why."""
    if options["recorder"] == "python":
        reason = "LANG_VM_RECORDER asked for it"
    elif options["level"] == "op":
        reason = "the C recorder has no op level"
    elif sys.version_info < (3, 11):
        reason = "the C recorder needs Python 3.11 or later"
    elif not layout.READABLE:
        reason = "this build of Python lays its frames out in an unknown way"
    else:
        try:
            from ...native import _recorder  # type: ignore[attr-defined]

            _recorder.check_mapping(options["path"])
            return _recorder.Recorder, None
        except (ImportError, OSError) as error:
            is_missing = isinstance(error, ModuleNotFoundError)
            reason = "the C module was not built at installation" if is_missing else f"the C module failed: {error}"
    from .pure import Recorder

    return Recorder, reason


class Recording:
    def __init__(self, probe: Probe, options: Json) -> None:
        self._probe = probe
        self._options = options
        self._recorder_class, self._reason = _choose_recorder(options)
        self._watched: list[CodeType] = []
        self._tool: int | None = None
        self._begin(is_child=bool(probe.settings.get("is_child")), awaited=options["from"])
        for name in ("stdout", "stderr"):
            self._copy_stream(name)
        self._hook_uncaught()
        probe.on_stop.append(self._on_stop)
        probe.on_warning.append(self._on_warning)
        probe.on_fork.append(self._on_fork)
        probe.on_exit.append(self._on_exit)
        probe.commands["note_debugger"] = self._note_debugger
        probe.commands["cap_recording"] = self._cap_time

    def _begin(self, is_child: bool, awaited: str | None) -> None:
        """A child has a file of its own, which it makes when it first runs recorded code."""
        options, probe = self._options, self._probe
        self._path = options["path"]
        if is_child:
            self._path += f".{options['run']}-{os.getpid()}-{os.urandom(2).hex()}.child"
        self._is_child, self._is_open, self._is_over = is_child, False, False
        self._shown_error = 0
        self._host = host = Host(probe, {**options, "from": awaited}, self._watch, self._stopped)
        settings = self._path, options["max_bytes"], options["level"], options["epoch"], probe.control.parked
        self._recorder = host.recorder = self._recorder_class(host, *settings)
        if not is_child:
            self._open()
        source: Any = probe.tracer.source
        if _monitoring is not None:
            self._listen()
        elif "channel" not in probe.settings and len(probe.settings["plugins"]) == 1:
            source.hand_over(self._recorder.trace)
        elif self._tool is None:
            self._tool = 0
            source.share(self._trace)

    def _trace(self, frame: FrameType, event: str, arg: object) -> object:
        return self._recorder.trace(frame, event, arg)

    def _open(self) -> None:
        options, self._is_open = self._options, True
        if self._is_child:
            try:
                os.close(os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
            except OSError as error:
                self._stopped(error.errno or SIZE_CAP)
                return
        self._host.write(
            "header",
            format="langdebug-trace",
            version=FORMAT_VERSION,
            pid=os.getpid(),
            **({"parent_pid": os.getppid()} if self._is_child else {}),
            started=round(time(), 3),
            python=".".join(map(str, sys.version_info[:3])),
            recorder="python" if self._reason else "c",
            **({"recorder_reason": self._reason} if self._reason else {}),
            **{name: options[name] for name in ("program", "level", "include", "exclude", "from", "redact")},
            cwd=self._probe.files.folder,
        )

    def _listen(self) -> None:
        from ...events.monitoring import claim_tool

        recorder, events = self._recorder, _monitoring.events
        if self._tool is None:
            self._tool = claim_tool("langdebug recorder")
        for event, callback in {
            events.PY_START: recorder.on_enter,
            events.PY_RESUME: recorder.on_enter,
            events.PY_THROW: recorder.on_throw,
            events.LINE: recorder.on_line,
            events.INSTRUCTION: getattr(recorder, "on_instruction", None),
            events.PY_RETURN: recorder.on_return,
            events.PY_YIELD: recorder.on_yield,
            events.PY_UNWIND: recorder.on_unwind,
            events.RAISE: recorder.on_raise,
        }.items():
            _monitoring.register_callback(self._tool, event, callback)
        everywhere = events.PY_START | events.PY_RESUME | events.PY_THROW | events.PY_UNWIND | events.RAISE
        _monitoring.set_events(self._tool, everywhere)

    def _watch(self, code: CodeType) -> None:
        if not self._is_open:
            self._open()
        if _monitoring is not None and not self._is_over:
            events, level = _monitoring.events, self._options["level"]
            wanted = events.PY_RETURN | events.PY_YIELD | (0 if level == "call" else events.LINE)
            _monitoring.set_local_events(self._tool, code, wanted | (events.INSTRUCTION if level == "op" else 0))
            self._watched.append(code)

    def _end(self, reason: str, **details: str) -> None:
        self._is_over = True
        self._recorder.close(encode({"event": "end", "reason": reason, **details}) + b"\n" if self._is_open else b"")
        if _monitoring is not None:
            _monitoring.set_events(self._tool, 0)
            while self._watched:
                _monitoring.set_local_events(self._tool, self._watched.pop(), 0)

    def _stopped(self, problem: int) -> None:
        if problem == SIZE_CAP:
            reason, cause = "size_cap", f"it reached the size cap of {self._options['max_bytes']} bytes"
        else:
            reason, cause = "write_failed", f"the trace could not be written ({os.strerror(problem)})"
        self._give_up(reason, cause)

    def _cap_time(self, probe: Probe, request: Json) -> None:
        if not self._is_over and process_time() >= request["seconds"]:
            self._give_up("time_cap", f"the program has run for {request['seconds']:g} seconds")

    def _give_up(self, reason: str, cause: str) -> None:
        message = f"Recording stopped, because {cause}. The program goes on."
        self._end(reason, message=message)
        self._probe.warn({"kind": "recording_stopped", "message": message})

    def _copy_stream(self, name: str) -> None:
        """Text goes straight to the stream's buffer, so that its record stands at the line that wrote it."""
        stream = getattr(sys, name)
        if stream is None:
            return
        write, undecoded = stream.buffer.write, [b""]
        decode = sys.modules["_codecs"].utf_8_decode

        def write_and_record(data: Any, /) -> Any:
            count = write(data)
            if self._is_open and not self._is_over and not self._probe.tracer.is_debugger_running():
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

    def _on_warning(self, warning: Json) -> None:
        if self._is_open:
            self._host.write("warning", warning=warning)
        if warning["kind"] == "tracing_lost" and not self._is_over:
            self._end("tracing_lost", message=warning["message"])

    def _on_stop(self, state: Json) -> None:
        stop = self._probe.control.current
        if self._is_child or self._is_over or stop is None:
            return
        self._recorder.exclusively(self._recorder.sweep)
        place, end = self._recorder.position(stop.thread)
        if state.get("post_mortem") and stop.error is not None and stop.thread == get_ident():
            self._shown_error = 0
            place = self._show_uncaught(stop.error) or place
            # A reader trusts the outer frames' objects only where a sweep follows.
            self._recorder.exclusively(self._recorder.sweep)
            end = self._recorder.position(stop.thread)[1]
        state["position"], state["recorded"] = place, end

    def _note_debugger(self, probe: Probe, request: Json) -> Json:
        """After an `eval` or `set`, so that what it changed is not laid at the program's door."""
        self._host.write("debugger")
        self._recorder.exclusively(self._recorder.sweep)
        return {"recorded": self._recorder.position(0)[1]}

    def _show_uncaught(self, error: BaseException) -> int | None:
        """Writes the frames of the traceback as they are now, and gives the position of that."""
        found: list[int] = []

        def show() -> None:
            known = recorder.frames()
            passed = [each for each in entries_to_raise(error) if not any(each.tb_frame is one for one in known)]
            entries: list[Entry] = [(each.tb_frame, each.tb_lasti, each.tb_lineno) for each in reversed(passed)]
            outer = passed[0].tb_frame.f_back if passed else None
            while outer is not None and not (known and outer is known[-1]):
                entries.append((outer, outer.f_lasti, None))
                outer = outer.f_back
            inside, _ = host.adopt(without_runpy(entries), known[-1].f_lasti if known else None)
            if recorder.frames():
                via = b',"via":%d' % host.stack_number(inside) if inside else b""
                described = host.masked(encode(describe_exception(error, self._probe.files)))
                found.append(recorder.position(0)[1])
                recorder.write(b'{"event":"uncaught"%s%s,"exception":%s}\n' % (host.thread(), via, described))
            for _ in recorder.frames()[len(known) :]:
                recorder.drop()

        host, recorder = self._host, self._recorder
        if self._is_open and id(error) != self._shown_error:
            self._shown_error = id(error)
            recorder.exclusively(show)
        return found[0] if found else None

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

        setattr(module, name, excepthook)

    def _on_fork(self) -> None:
        self._recorder.abandon()
        self._begin(is_child=True, awaited=self._host.awaited)
        if not self._probe.settings.get("children"):
            self._end("exit")

    def _on_exit(self) -> None:
        error = getattr(sys, "last_value", None)
        if is_a(error, BaseException) and is_fatal(error):
            self._show_uncaught(error)  # type: ignore[arg-type]
        if self._is_open and not self._is_over:
            self._recorder.exclusively(self._recorder.sweep)
            if self._host.awaited is not None and not self._is_child:
                message = f"Nothing was recorded, because `{self._host.awaited}` was never called."
                self._probe.warn({"kind": "recording_empty", "message": message})
        if not self._is_over:
            self._end("exit")
