"""Remembers what is connected to each signal, which Qt itself will not tell. Only the names are kept."""

from __future__ import annotations

from ....cpython import layout
from ....values.attributes import instance_dict
from ..handlers import name_handler
from ..toolkit import PROGRAMS_BUILTINS, wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ....message_types import Json
    from .binding import Binding

__builtins__ = PROGRAMS_BUILTINS


class Connections:
    """PySide keeps a sender's signals among its attributes. PyQt makes them afresh, and their text names it."""

    def __init__(self, toolkit: Binding) -> None:
        self._toolkit = toolkit
        self._is_pyqt = toolkit.package == "PyQt6"
        # By the id of PySide's signal or of PyQt's sender.
        self._rows: dict[int, list[Json]] = {}
        self._kind = toolkit.core.pyqtBoundSignal if self._is_pyqt else toolkit.core.SignalInstance
        for name, note in (("connect", self._connected), ("disconnect", self._disconnected)):
            noting = wrap(getattr(self._kind, name), note)
            try:
                toolkit.host.replace(self._kind, name, noting)
            except TypeError:  # Older versions of PyQt do not let the class be changed.
                if layout.READABLE:
                    layout.set_on_builtin_type(self._kind, name, noting)

    def _parts(self, signal: Any) -> tuple[int, str]:
        words = repr(signal).rstrip(">").split()
        return (int(words[-1], 16), words[2]) if self._is_pyqt else (id(signal), words[1].partition("(")[0])

    def _connected(self, signal: Any, slot: object = None, *args: object, **named: object) -> None:
        with self._toolkit.host.shelter():
            key, name = self._parts(signal)
            row = {"event": name, **name_handler(slot, self._toolkit.host.files)}
            if row not in self._rows.setdefault(key, []):
                self._rows[key].append(row)

    def _disconnected(self, signal: Any, slot: object = None, *args: object, **named: object) -> None:
        with self._toolkit.host.shelter():
            key, name = self._parts(signal)
            ended = {"event": name, **(name_handler(slot, self._toolkit.host.files) if slot is not None else {})}
            self._rows[key] = [row for row in self._rows.get(key, ()) if not ended.items() <= row.items()]

    def of(self, sender: Any) -> list[Json]:
        """An id may have been a dead object's, so a row counts only if Qt agrees that its signal is connected."""
        signals = [each for each in (instance_dict(sender) or {}).values() if type(each) is self._kind]
        rows = [row for each in ([sender] if self._is_pyqt else signals) for row in self._rows.get(id(each), ())]
        core = self._toolkit.core
        meta = core.QObject.metaObject(sender)
        methods = map(meta.method, range(meta.methodCount() if rows else 0))
        connected = {
            bytes(method.name().data()).decode()
            for method in methods
            if method.methodType() == core.QMetaMethod.MethodType.Signal
            and core.QObject.isSignalConnected(sender, method)
        }
        return [row for row in rows if row["event"] in connected]
