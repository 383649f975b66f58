"""A pytest plugin for a run of two tests, where the first is known to make the second fail.

It lists what the first test leaves changed. It can also put some of that back before the second test starts, which
shows whether that was the cause. With just one change to put back, it notes the line that made it.
"""

from __future__ import annotations

import sys
from _thread import get_ident
from itertools import islice

from ...boot.json_text import encode
from ...values.attributes import MISSING
from .holders import is_same
from .survey import Survey

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, TypedDict

    from ...plugin_host import PluginHost
    from .holders import Holder
    from .survey import Change

    class Slot(TypedDict):
        holder: str
        path: str

    class Orders(TypedDict):
        """`debugger/reports/pollution.py` declares these, and what is written to the file `findings`."""

        undo: list[Slot]
        findings: str

    class Place(TypedDict):
        file: str
        line: int | None
        function: str
        source: str | None


_MOST_CHANGES = 200
_monitoring: Any = vars(sys).get("monitoring")


class Experiment:
    def __init__(self, host: PluginHost, orders: Orders) -> None:
        self._host = host
        self._orders = orders
        self._survey = Survey()
        self._tests_begun = 0
        self._witness = _Witness(host, orders["undo"][0]) if len(orders["undo"]) == 1 else None

    def pytest_runtest_logstart(self) -> None:
        self._tests_begun += 1
        if self._tests_begun == 1:
            self._take_in({})
        elif self._tests_begun == 2:
            self._conclude()

    def pytest_runtest_call(self, item: Any) -> None:
        """By now the fixtures that outlive this test have their values."""
        if self._tests_begun == 1:
            definitions = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
            shared = [name for name, each in definitions.items() if each and each[-1].scope != "function"]
            self._take_in({name: item.funcargs[name] for name in shared if name in item.funcargs})

    def _take_in(self, fixtures: dict[str, Any]) -> None:
        self._survey.take_in(self._host.files.project_modules(), fixtures)
        if self._witness is not None:
            self._witness.watch(self._survey)

    def _conclude(self) -> None:
        stack = self._witness.finish() if self._witness is not None else []
        changes = list(islice(self._survey.changes(), _MOST_CHANGES))
        findings = encode({"changes": list(map(_described, changes)), "stack": stack})
        with open(self._orders["findings"], "wb") as file:
            file.write(findings)
        wanted = {slot["path"] for slot in self._orders["undo"]}
        for change in changes:
            if change.path in wanted:
                try:
                    change.holder.restore(change.slot, change.old)
                except (AttributeError, LookupError, OSError, TypeError):  # Then the second test fails as before.
                    pass


def _described(change: Change) -> dict[str, str | None]:
    holder = change.holder
    return {"holder": holder.path, "path": change.path, "old": holder.text(change.old), "new": holder.text(change.new)}


class _Witness:
    """Reads one slot after each line of the project, and keeps the project's stack at its last change."""

    def __init__(self, host: PluginHost, slot: Slot) -> None:
        self._files = host.files
        self._slot = slot
        self._holders: list[Holder] = []
        self._value: object = MISSING
        # The thread and the frames of the line that is running. A change is put down to it when the next one begins.
        self._running: tuple[int, list[Place]] = get_ident(), []
        self._changed_by: list[Place] = []
        callbacks = {}
        if _monitoring is not None:
            events = _monitoring.events
            callbacks = {events.LINE: self._on_line, events.PY_RETURN: self._on_leave, events.PY_YIELD: self._on_leave}
        self._subscription = host.subscribe("pollution", callbacks=callbacks, trace=self._on_call)
        self._subscription.set_events(sum(callbacks))

    def watch(self, survey: Survey) -> None:
        if not self._holders:
            self._holders = survey.holders_at(self._slot["holder"])
            self._value = self._read()

    def finish(self) -> list[Place]:
        """Innermost first. It is empty if no line of the project was seen to make the change."""
        self._subscription.close()
        self._move_to(None)
        return self._changed_by

    def _read(self) -> object:
        slots = ((holder, *pair) for holder in self._holders for pair in holder.read().items())
        return next((value for holder, slot, value in slots if holder.path_of(slot) == self._slot["path"]), MISSING)

    def _move_to(self, frame: FrameType | None) -> None:
        value, (thread, stack) = self._read(), self._running
        if not is_same(value, self._value):
            self._value, self._changed_by = value, stack if thread == get_ident() else []
        self._running = get_ident(), self._project_stack(frame)

    def _project_stack(self, frame: FrameType | None) -> list[Place]:
        stack: list[Place] = []
        while frame is not None:
            file, line = self._files.of_frame(frame), frame.f_lineno
            if file.is_project:
                stack.append(
                    {"file": file.shown, "line": line, "function": frame.f_code.co_name, "source": file.line(line)}
                )
            frame = frame.f_back
        return stack

    def _on_line(self, *_: object) -> object:
        frame = sys._getframe(1)
        return self._on_event(frame, frame)

    def _on_leave(self, *_: object) -> object:
        frame = sys._getframe(1)
        return self._on_event(frame, frame.f_back)

    def _on_event(self, frame: FrameType, going_on: FrameType | None) -> object:
        if not self._files.of_frame(frame).is_project:
            return _monitoring.DISABLE
        self._move_to(going_on)
        return None

    def _on_call(self, frame: FrameType, event: str, argument: object) -> object:
        return self._on_traced if self._files.of_frame(frame).is_project else None

    def _on_traced(self, frame: FrameType, event: str, argument: object) -> None:
        if event in ("line", "return"):
            self._move_to(frame if event == "line" else frame.f_back)
