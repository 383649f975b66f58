"""The sandbox's part inside the program: refusals that explain themselves, and the place where a limit was met."""

from __future__ import annotations

import errno
import os
import resource
import sys

from ...program.exceptions import entries_to_raise
from ...values.attributes import is_a, stored_attribute
from .output import count_output
from .refusals import Rules
from .steps import count_steps

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from types import FrameType
    from typing import Any, TypedDict

    from ...plugin_host import PluginHost
    from .refusals import Options

    class Place(TypedDict):
        file: str | None
        line: int | None
        function: str | None

    class Limit(Place):
        name: str
        message: str


_MOST_WARNINGS = 20
_DEEPEST_CAUSE = 20


def install(host: PluginHost, options: Options) -> None:
    """Ends the process if anything fails, so that the program never runs unconfined."""
    try:
        _install(host, options)
    except Exception as fault:  # Python would print it and run the program, without the audit hook.
        os.write(2, f"The sandbox could not be set up: {fault!r}\n".encode())
        os._exit(1)


def _install(host: PluginHost, options: Options) -> None:
    limits = _Limits(host, options)
    host.on_stop.append(limits.explain_stop)
    host.on_exit.append(limits.explain_exit)
    _free_reserve_at_the_end(host)
    count_output(host, options["output_bytes"])
    if options["steps"]:
        count_steps(host, options["steps"])
    # `multiprocessing` starts its workers with this, which has no audit event of its own.
    spawner = sys.modules["_frozen_importlib"]._gcd_import("_posixsubprocess")
    host.replace(spawner, "fork_exec", lambda *args: sys.audit("os.fork"))
    checks = Rules(options, host.channel_path or "").checks

    def audit(event: str, args: Any) -> None:
        if event in checks:
            verdict = checks[event](event, args)
            if verdict is not None:
                try:
                    raise limits.refusal(*verdict)
                except PermissionError as error:
                    # From 3.11 this keeps the hook out of the program's traceback.
                    error.__traceback__ = None
                    raise

    sys.addaudithook(audit)


class _Limits:
    def __init__(self, host: PluginHost, options: Options) -> None:
        self._host = host
        self._options = options
        self._warned: set[str] = set()

    def refusal(self, name: str, message: str) -> PermissionError:
        limit: Limit = {"name": name, "message": message, **self._place(_running_frames())}
        is_news = message not in self._warned and len(self._warned) < _MOST_WARNINGS
        if is_news and not self._host.run.is_debugger_running():
            self._warned.add(message)
            self._host.warn({"kind": "sandbox_refused", **limit})
        error = PermissionError(errno.EACCES, message)
        vars(error)["_sandbox_limit"] = limit
        return error

    def explain_stop(self, state: dict[str, Any]) -> None:
        stop = self._host.run.current
        limit = self._behind(stop and stop.error)
        if limit is not None:
            state["limit"] = limit

    def explain_exit(self) -> None:
        error = getattr(sys, "last_value", None)
        traceback = error.__traceback__ if error is not None and is_a(error, BaseException) else None
        # pytest also leaves exceptions there, but ones that it caught.
        limit = self._behind(error) if traceback is not None and traceback.tb_frame.f_back is None else None
        if limit is not None:
            self._host.send({"event": "warning", "warning": {"kind": "sandbox_ended", **limit}})

    def _behind(self, error: Any) -> Limit | None:
        """The limit that caused `error`, which a library may have wrapped in one of its own."""
        for _ in range(_DEEPEST_CAUSE):
            if not is_a(error, BaseException):
                break
            limit: Limit | None = stored_attribute(error, "_sandbox_limit", None)
            if limit is not None:
                return limit
            if is_a(error, MemoryError):
                message = f"The program needed more than {self._options['memory_mb']:,} MiB of memory."
                return {"name": "memory", "message": message, **self._raised_at(error)}
            if type(error) is OSError and error.errno == errno.EFBIG:
                message = f"A file would have grown past {self._options['file_mb']:,} MiB."
                return {"name": "file_size", "message": message, **self._raised_at(error)}
            if type(error) is PermissionError and self._raised_in(error).endswith("/multiprocessing/synchronize.py"):
                message = (
                    "The sandbox allows no other processes, nor the locks that `multiprocessing` shares with them."
                )
                return {"name": "process", "message": message, **self._raised_at(error)}
            error = error.__cause__ or error.__context__
        return None

    def _raised_in(self, error: BaseException) -> str:
        entries = entries_to_raise(error)
        return entries[-1].tb_frame.f_code.co_filename if entries else ""

    def _raised_at(self, error: BaseException) -> Place:
        return self._place((each.tb_frame, each.tb_lineno) for each in reversed(entries_to_raise(error)))

    def _place(self, frames: Iterable[tuple[FrameType, int]]) -> Place:
        for frame, line in frames:
            file = self._host.files.of_frame(frame)
            if file.is_project:
                return {"file": file.shown, "line": line, "function": frame.f_code.co_name}
        return {"file": None, "line": None, "function": None}


def _running_frames() -> Iterator[tuple[FrameType, int]]:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        yield frame, frame.f_lineno
        frame = frame.f_back


def _free_reserve_at_the_end(host: PluginHost) -> None:
    """After a MemoryError the probe needs some memory to report it with."""
    hook, get_limit, set_limit, data = sys.excepthook, resource.getrlimit, resource.setrlimit, resource.RLIMIT_DATA
    whole = (get_limit(data)[1],) * 2

    def excepthook(kind: Any, error: Any, traceback: Any, /) -> None:
        if kind is MemoryError:
            set_limit(data, whole)
        hook(kind, error, traceback)

    if sys.__excepthook__ is hook:
        host.replace(sys, "__excepthook__", excepthook)
    host.replace(sys, "excepthook", excepthook)
