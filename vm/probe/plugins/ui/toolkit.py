"""What Tk and Qt have in common: the daemon's questions, each answered on the toolkit's own thread.

The probe only reads widgets and queues events. Finding a target, comparing trees and judging a layout are done in
`vm/ui/`, whose `nodes.py` describes the rows that `read` gives.

An action's events are queued, and the program's own event loop delivers them. So no frame of ours is beneath a handler,
and one that waits in a modal dialog keeps no answer waiting.
"""

from __future__ import annotations

import sys
from _functools import partial  # type: ignore[import-not-found]
from _thread import get_ident
from abc import ABC, abstractmethod

from langdebug.protocol.rules.secrets import has_secret_word
from langdebug.protocol.rules.value_text import clip

from ...commands.raised import swallowed_row
from ...errors import Refused
from ...values.attributes import is_a, stored_attributes
from ...values.formatting import describe
from .handlers import HandlerLog
from .makers import Makers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Hashable
    from types import FrameType
    from typing import Any

    from ...message_types import Json, Swallowed
    from ...plugin_host import PluginHost

# PySide runs Python of its own with the built-ins of whichever frame has called it. So each module that calls a toolkit
# takes the program's, once its own imports are done.
PROGRAMS_BUILTINS = __builtins__ = sys.modules["builtins"]
MASK = "<redacted>"
_LONGEST_TEXT = 4000
_MOST_ERRORS = 3


def cut_text(text: object) -> str:
    return clip(str(text), _LONGEST_TEXT)


class Toolkit(ABC):
    """`home` is the toolkit's folder. A widget is known here by whatever `number` was given as its handle."""

    def __init__(self, host: PluginHost, home: str) -> None:
        self.host = host
        self.makers = Makers(host.files, home)
        # What is worth keeping for the length of one question.
        self.scratch: Json = {}
        self._thread = 0
        # At most one. A later question takes the place of one that the thread has not come to.
        self._jobs: list[Callable[[], None]] = []
        self._numbers: dict[Hashable, int] = {}
        self.earlier: dict[Hashable, int] = {}
        self._count = 0
        self._log: HandlerLog | None = None
        self._errors: list[Swallowed] = []

    @abstractmethod
    def wake(self) -> None:
        """From any thread: has the event loop call `work` once it has delivered what is queued."""

    @abstractmethod
    def read(self, request: Json) -> list[Json]:
        """Every widget, parents first. Those in the request's `whole` get all of their rows."""

    @abstractmethod
    def details(self, handle: Any, parts: list[str]) -> Json: ...

    @abstractmethod
    def act(self, handle: Any, request: Json) -> None:
        """Queues the events of the request's `action`, on the widget or on its `row`."""

    @abstractmethod
    def picture(self, handle: Any) -> Json: ...

    @abstractmethod
    def is_dispatcher(self, frame: FrameType | None) -> bool:
        """Whether a function that this frame calls now is being called by the toolkit."""

    def before_action(self) -> None:  # noqa: B027
        """Called before an action's events are queued."""

    def after_action(self) -> None:  # noqa: B027
        """Called before the action's exceptions are reported."""

    def open(self) -> None:
        """The calling thread has made an interface."""
        self._thread = get_ident()
        for name, answer in {"read": self._read, "details": self._details, "act": self._act}.items():
            self.host.commands[f"ui_{name}"] = partial(self._queue, answer)
        self.host.commands["ui_picture"] = partial(self._queue, lambda request: self.picture(self._find(request["id"])))
        self.host.commands["ui_end"] = self._end
        self.host.send({"event": "interface"})

    def warn_of_display(self) -> None:
        message = "The program has no display to open. Start it with `--display`, or `display` in `launch`, to get one."
        self.host.warn({"kind": "no_display", "message": message})

    def number(self, handle: Hashable) -> str:
        """During `read`: the widget's id, which stays the same for as long as it exists."""
        if handle not in self.earlier:
            self._count += 1
        self._numbers[handle] = self.earlier.get(handle, self._count)
        return f"w{self._numbers[handle]}"

    def note_error(self, error: object) -> None:
        """The toolkit has caught this from a handler."""
        if self._log and self._log.is_open and is_a(error, Exception) and len(self._errors) < _MOST_ERRORS:
            with self.host.shelter():
                self._errors.append(swallowed_row(error, "printed", self.host.files))  # type: ignore[arg-type]

    def work(self) -> None:
        """In the toolkit's event loop: answers the question that is waiting."""
        for job in self._jobs[:]:
            self._work_on(job)

    def _work_on(self, job: Callable[[], None]) -> None:
        """On the toolkit's thread. Code of the program's that a question runs, such as a model's, never stops."""
        try:
            self._jobs.remove(job)
        except ValueError:  # It has been withdrawn.
            return
        own_threads = self.host.run.own_threads
        own_threads.add(get_ident())
        try:
            with self.host.shelter():
                job()
        finally:
            self.scratch.clear()
            own_threads.discard(get_ident())

    def _queue(self, answer: Callable[[Json], object], request: Json) -> None:
        job = partial(self.host.answer, request, partial(answer, request))
        self._jobs[:] = [job]
        parked = self.host.run.settled(self._thread)
        if parked is None:
            self.wake()
        else:
            # Only this question: a later one may be about the program after it has been resumed.
            parked.jobs.put(partial(self._work_on, job))

    def _end(self, request: Json) -> None:
        """Nobody waits any more, so an action that has not begun must not begin later."""
        self._jobs.clear()
        if self._log is not None:
            self._log.is_open = False

    def _find(self, name: str) -> Any:
        for handle, number in self._numbers.items():
            if f"w{number}" == name:
                return handle
        raise self.gone()

    def gone(self) -> Refused:
        return Refused("no_such_widget", "The widget has just been destroyed.", "`ui tree` shows what is there now.")

    def _read(self, request: Json) -> Json:
        self.earlier, self._numbers = self._numbers, {}
        try:
            nodes = self.read(request)
        except BaseException:
            self._numbers = {**self.earlier, **self._numbers}
            raise
        if self._log is None or not self._log.is_open:
            return {"nodes": nodes}
        self.after_action()
        return {"nodes": nodes, "ran": list(self._log.rows.values()), "errors": self._errors}

    def _details(self, request: Json) -> Json:
        handles = {f"w{number}": handle for handle, number in self._numbers.items()}
        found = {name: self.details(handles[name], request["parts"]) for name in request["ids"] if name in handles}
        return {"widgets": found}

    def _act(self, request: Json) -> Json:
        if self._log is not None:
            self._log.close()
        self.before_action()
        self.act(self._find(request["id"]), request)
        self._log, self._errors = HandlerLog(self.host, self.is_dispatcher, self.makers.home), []
        return {}


def own_variables(widget: object, is_password: bool, skipped: Callable[[str, Any], bool]) -> dict[str, str]:
    """The attributes that the program has put on a widget."""
    return {
        name: MASK if type(value) is str and (is_password or has_secret_word(name)) else describe(value)
        for name, value in stored_attributes(widget).items()
        if not skipped(name, value)
    }


def wrap(
    original: Any,
    after: Callable[..., object],
    before: Callable[[], object] = tuple,
) -> Any:
    """A method that calls the original, and then `after` with its arguments. From Python 3.11, tracebacks skip it."""

    def call(*args: Any, **named: Any) -> Any:
        before()
        try:
            result = original(*args, **named)
        except BaseException as error:
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise
        after(*args, **named)
        return result

    return call
