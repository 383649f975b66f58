"""Notes the exceptions that leave the project's code and are swallowed, and the call that ends a run with a failure.

An exception is never kept, because it would keep its frames and their objects alive. Its text and its frames' locals
are taken when it is swallowed, once for each type and place, and after that it is only counted.

There are two ways to learn of one. `logs.py` and `sinks.py` stand where swallowed exceptions end up, and cost nothing
until then. `handlers.py` judges the library's `except` clause that an exception arrives at, which needs an event for
each exception. That is cheap from Python 3.12, and before that it is done only for `catch escaped`.

A verdict can turn out wrong: a future is read after all, or a clause raises again. The exception is then taken back.
"""

from __future__ import annotations

import sys

from ...commands.raised import dead_tasks, key_of, swallowed_row
from ...program.exceptions import entries_to_raise
from ...values.attributes import is_a, stored_attribute, type_name
from ...values.containers import is_plain
from .exits import Exits
from .handlers import Handlers
from .logs import watch_logs
from .sinks import watch_sinks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType, TracebackType
    from typing import Any

    from ...commands.raised import Key
    from ...message_types import Swallowed
    from ...plugin_host import PluginHost

_MOST_KINDS = 20
_MOST_REMEMBERED = 1000
_MOST_SCANNED = 30
# These say nothing of whether anybody has dealt with the exception.
_PROVISIONAL = ("dropped", "unread", "formatted")
_CONTROL_FLOW = (StopIteration, StopAsyncIteration)
# Frameworks have the project raise these to give an answer.
_ANSWERS = ("Http404", "PermissionDenied", "SkipTest", "Exit", "Abort")


def install(host: PluginHost, options: object) -> None:
    Escapes(host)


class Escapes:
    def __init__(self, host: PluginHost) -> None:
        self._host = host
        self._files = host.files
        self._rows: dict[Key, Swallowed] = {}
        # By the id of an exception: its key, how it was swallowed, the way that it had come by then, and its mark.
        self._recent: dict[int, tuple[Key, str, list[tuple[int, int]], object]] = {}
        # The places beyond those that have a row.
        self._unlisted: set[Key] = set()
        self._is_told = True
        self._is_over = False
        self._handlers = Handlers(host.files)
        self._exits = Exits(host, self.note)
        watch_logs(host, self.note, self._handlers)
        watch_sinks(host, self.note, self.take_back)
        host.watch_raises(self._on_raise)
        host.on_uncaught.append(self.take_back)
        host.on_test.append(self._forget)
        host.on_fork.append(self._forget)
        host.on_stop.append(lambda state: self._tell())
        host.on_exit.append(self._tell_at_exit)

    def note(self, error: object, how: str, needs_own_frame: bool = True) -> None:
        """`how` is as `Swallowed` in the protocol has it. It may be given anything that a sink was given."""
        if not is_a(error, Exception) or self._is_over or self._host.run.is_debugger_running():
            return
        try:
            with self._host.shelter():
                self._note(error, how, needs_own_frame)  # type: ignore[arg-type]
        except RecursionError:  # It must not reach the program, which is only logging or printing.
            pass

    def _note(self, error: Exception, how: str, needs_own_frame: bool) -> None:
        is_own = any(self._files.of_frame(entry.tb_frame).is_project for entry in entries_to_raise(error))
        if _is_ordinary(error) or (needs_own_frame and not is_own) or self._host.is_reported(error):
            return
        key = key_of(error)
        if key not in self._rows and len(self._rows) == _MOST_KINDS:
            if how not in _PROVISIONAL and key not in self._unlisted:
                self._unlisted.add(key)
                self._is_told = False
            return
        earlier, mark = self._earlier_fate(error), _mark_of(error)
        is_again = earlier is not None and (earlier != how or mark is not None)
        if len(self._recent) == _MOST_REMEMBERED:
            self._recent.clear()
        self._recent[id(error)] = key, how, _way_of(error), mark
        is_news = key not in self._rows or (self._rows[key]["how"] in _PROVISIONAL and how not in _PROVISIONAL)
        if key not in self._rows:
            self._rows[key] = swallowed_row(error, how, self._files)
        else:
            self._rows[key]["times"] += not is_again
            self._rows[key]["how"] = how if is_news else self._rows[key]["how"]
        self._is_told = False
        if how != "unread":
            if is_news:  # The process may be killed before it next stops.
                self._tell()
            if not is_again and self._host.run.catch["when"] == "escaped":
                self._host.post_mortem(error, escaped=how)

    def _earlier_fate(self, error: Any) -> str | None:
        """How this very exception was swallowed before. Its id may have been another's, which came another way."""
        key, how, way, mark = self._recent.get(id(error), (None, None, [], None))
        is_same = key in self._rows and key == key_of(error) and _way_of(error)[: len(way)] == way
        return how if is_same and mark is _mark_of(error) else None

    def take_back(self, error: object, only_provisional: bool = False) -> None:
        """The exception has been read, or is being reported in its own right."""
        how = self._earlier_fate(error) if is_a(error, BaseException) else None
        if how is not None and (how in _PROVISIONAL or not only_provisional):
            key = self._recent.pop(id(error))[0]
            self._rows[key]["times"] -= 1
            self._is_told = False
            if not self._rows[key]["times"]:
                del self._rows[key]
                if how != "unread":
                    self._tell()

    def _on_raise(self, frame: FrameType, error: BaseException, traceback: TracebackType | None) -> None:
        """This comes for each frame that any exception reaches, so the usual cases go first."""
        if traceback is None or traceback.tb_next is None:
            if issubclass(type(error), SystemExit) and sys.version_info >= (3, 12):
                self._exits.note(frame, error)
            return
        if sys.version_info < (3, 12):  # There it is set only once a handler has the exception.
            vars(BaseException)["__traceback__"].__set__(error, traceback)
        if id(error) in self._recent:
            self.take_back(error, only_provisional=True)
        file = self._files.by_name.get(frame.f_code.co_filename) or self._files.of_frame(frame)
        if file.is_project or not is_a(error, Exception):
            return
        if self._may_be_from_project(traceback.tb_next):
            with self._host.shelter():
                if self._handlers.drops(frame, error):
                    self.note(error, "dropped")

    def _may_be_from_project(self, entry: TracebackType | None) -> bool:
        """This spares reading a library's source. A full scan at each frame would make a deep unwind quadratic."""
        for _ in range(_MOST_SCANNED):
            if entry is None:
                return False
            if self._files.of_frame(entry.tb_frame).is_project:
                break
            entry = entry.tb_next
        return True

    def _forget(self) -> None:
        """What earlier tests swallowed is no part of the next one's story, nor is a parent's of its child's."""
        self._recent.clear()
        self._unlisted.clear()
        if self._rows:
            self._rows.clear()
            self._is_told = False

    def _tell(self, *more: Swallowed) -> None:
        if more or not self._is_told:
            self._is_told = True
            rows = [*self._rows.values(), *more]
            self._host.send({"event": "swallowed", "rows": rows, "unlisted": len(self._unlisted - self._rows.keys())})

    def _tell_at_exit(self) -> None:
        with self._host.shelter():
            self._tell(*dead_tasks(self._files))
        self._is_over = True


def _way_of(error: BaseException) -> list[tuple[int, int]]:
    """Innermost first, so that it only grows as the exception goes on."""
    return [(id(entry.tb_frame.f_code), entry.tb_lasti) for entry in reversed(entries_to_raise(error))]


def _mark_of(error: BaseException) -> object:
    """Its tuple of arguments, which no later exception shares. None unless keeping that keeps nothing else alive."""
    arguments = vars(BaseException)["args"].__get__(error)
    return arguments if arguments and is_plain(arguments) else None


def _is_ordinary(error: Exception) -> bool:
    """Whether it is how the program means to go on, as `HTTPException(404)` is."""
    status = stored_attribute(error, "status_code", None)
    if type_name(error).startswith("HTTP") and type(status) is int:
        return status < 500
    return is_a(error, _CONTROL_FLOW) or type_name(error) in _ANSWERS
