"""Remembers the line that made each widget, without keeping the widget alive."""

from __future__ import annotations

from _functools import partial  # type: ignore[import-not-found]
from _weakref import ref

from ...program.files import calling_frame
from ...values.attributes import class_mro

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...message_types import Json
    from ...program.files import File, Files


class Makers:
    """`home` is the toolkit's own folder, whose lines say nothing."""

    def __init__(self, files: Files, home: str) -> None:
        self.home = home
        self._files = files
        self._places: dict[int, tuple[ref[object], File, int]] = {}

    def note(self, widget: object) -> None:
        """Call this while it is being made. The line that counts is the one that called its class."""
        if id(widget) in self._places:
            return
        initializers = [getattr(vars(kind).get("__init__"), "__code__", None) for kind in class_mro(type(widget))]
        frame = calling_frame()
        while frame is not None:
            file = self._files.of_frame(frame)
            is_passed = any(frame.f_code is each for each in initializers) or frame.f_code.co_filename.startswith(
                self.home
            )
            if not is_passed and not file.is_probe:
                watcher = ref(widget, partial(self._places.pop, id(widget)))
                self._places[id(widget)] = watcher, file, frame.f_lineno or 0
                return
            frame = frame.f_back

    def facts(self, widget: object) -> Json:
        """Its `source`, and the `variable` that the line gives it to."""
        if id(widget) not in self._places:
            return {}
        _, file, line = self._places[id(widget)]
        facts = {"source": f"{file.shown}:{line}"}
        target, _, value = (file.line(line) or "").partition("=")
        variable, called = target.partition(":")[0].strip(), value.partition("(")[0].strip()
        if variable.replace(".", "").isidentifier() and called.rpartition(".")[2] == type(widget).__name__:
            facts["variable"] = variable.rpartition(".")[2]
        return facts
