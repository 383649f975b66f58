"""The parts of a Qt widget that are read only when they are asked for."""

from __future__ import annotations

from ....values.attributes import is_a
from ..handlers import Function, name_handler
from ..toolkit import MASK, PROGRAMS_BUILTINS, cut_text, own_variables

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ....message_types import Json
    from .binding import Binding
    from .signals import Connections

__builtins__ = PROGRAMS_BUILTINS

# QWidget's other properties are in the box and the style, or are rarely of use.
_GENERAL = ("toolTip", "statusTip", "accessibleName", "minimumWidth", "minimumHeight")


def details_of(toolkit: Binding, connections: Connections, thing: Any, parts: list[str]) -> Json:
    widget = _Widget(toolkit, connections, thing)
    return {name: value for part in parts for name, value in getattr(widget, part)().items()}


def _sides(margins: Any) -> list[int]:
    return [margins.top(), margins.right(), margins.bottom(), margins.left()]


class _Widget:
    def __init__(self, toolkit: Binding, connections: Connections, thing: Any) -> None:
        self._connections = connections
        self._toolkit, self._thing, self._own = toolkit, thing, toolkit.qt_class(thing)
        field = toolkit.widgets.QLineEdit
        self._is_password = isinstance(thing, field) and field.echoMode(thing) != field.EchoMode.Normal

    def spacing(self) -> Json:
        """Qt has no margins: the room between widgets belongs to their parent's layout."""
        own, thing = self._own, self._thing
        border = own.frameWidth(thing) if hasattr(own, "frameWidth") else 0
        padding = [max(each - border, 0) for each in _sides(own.contentsMargins(thing))]
        if (layout := own.layout(thing)) is not None:
            padding = [first + second for first, second in zip(padding, _sides(layout.contentsMargins()))]
        return {"padding": padding, **({"border": [border] * 4} if hasattr(own, "frameWidth") else {})}

    def style(self) -> Json:
        own, thing = self._own, self._thing
        palette, font = own.palette(thing), own.fontInfo(thing)
        style = {
            "foreground": palette.color(own.foregroundRole(thing)).name(),
            "background": palette.color(own.backgroundRole(thing)).name(),
            "font": f"{font.family()} {font.pointSize()}{' bold' * font.bold()}",
        }
        return {"style": style | ({"sheet": cut_text(own.styleSheet(thing))} if own.styleSheet(thing) else {})}

    def properties(self) -> Json:
        meta, found = self._own.staticMetaObject, {}
        first = self._toolkit.widgets.QWidget.staticMetaObject.propertyCount()
        for name in (*(meta.property(index).name() for index in range(first, meta.propertyCount())), *_GENERAL):
            try:
                value = self._toolkit.core.QObject.property(self._thing, name)
            except (TypeError, RuntimeError, SystemError):  # The binding has no Python type for it.
                continue
            if type(value) is str and value:
                found[name] = MASK if self._is_password and name.lower().endswith("text") else cut_text(value)
            elif type(value) in (bool, int, float) and (value or name not in _GENERAL):
                found[name] = value
            elif hasattr(type(value), "__members__") and value.name:
                found[name] = value.name
        return {"properties": found}

    def variables(self) -> Json:
        def is_skipped(name: str, value: object) -> bool:
            is_binding = type(value).__name__ in ("SignalInstance", "MetaFunction") or name.startswith("__")
            return is_binding or is_a(value, self._toolkit.widgets.QWidget)

        return {"variables": own_variables(self._thing, self._is_password, is_skipped)}

    def events(self) -> Json:
        toolkit, classes = self._toolkit, type(self._thing).__mro__
        rows = self._connections.of(self._thing)
        for action in self._own.actions(self._thing):
            rows += [{**row, "event": f"{action.text()} {row['event']}"} for row in self._connections.of(action)]
        for kind in classes[: classes.index(self._own)]:
            for name, method in vars(kind).items():
                if name.endswith("Event") and is_a(method, Function) and hasattr(self._own, name):
                    rows.append({"event": name, **name_handler(method, toolkit.host.files)})
        return {"handlers": rows}
