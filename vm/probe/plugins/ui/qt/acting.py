"""Posts an action's Qt events."""

from __future__ import annotations

from ..toolkit import PROGRAMS_BUILTINS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ....message_types import Json
    from .binding import Binding

__builtins__ = PROGRAMS_BUILTINS

_MODIFIERS = {"ctrl": "ControlModifier", "shift": "ShiftModifier", "alt": "AltModifier", "meta": "MetaModifier"}
_KEY_NAMES = {"BackSpace": "Backspace", "Prior": "PageUp", "Next": "PageDown", "\n": "Return", "\t": "Tab"}
_KEY_TEXTS = {"Return": "\r", "Tab": "\t"}
_NOTCH = 120


def queue_events(toolkit: Binding, thing: Any, request: Json) -> None:
    getattr(_Poster(toolkit, thing), request["action"])(request)


class _Poster:
    def __init__(self, toolkit: Binding, thing: Any) -> None:
        self._toolkit, self._thing, self._own = toolkit, thing, toolkit.qt_class(thing)
        self._core, self._gui, self._widgets = toolkit.core, toolkit.gui, toolkit.widgets
        self._widget, self._qt = toolkit.widgets.QWidget, toolkit.core.Qt
        self._post = toolkit.core.QCoreApplication.postEvent
        self._plain = self._qt.KeyboardModifier.NoModifier

    def _later(self, receiver: Any, slot: str) -> None:
        self._core.QMetaObject.invokeMethod(receiver, slot, self._qt.ConnectionType.QueuedConnection)

    def _focus(self) -> None:
        """Shortcuts work only in the active window. The handlers of a change of focus run from the event loop too."""
        self._widget.activateWindow(self._thing)
        if self._own.focusPolicy(self._thing) != self._qt.FocusPolicy.NoFocus:
            self._later(self._thing, "setFocus")

    def _surface(self) -> Any:
        is_area = isinstance(self._thing, self._widgets.QAbstractScrollArea)
        return self._own.viewport(self._thing) if is_area else self._thing

    def _points(self, surface: Any, area: Any) -> list[Any]:
        return [self._core.QPointF(each) for each in (area.center(), self._widget.mapToGlobal(surface, area.center()))]

    def _click(self, area: Any, times: int = 1) -> None:
        kinds, buttons, surface = self._core.QEvent.Type, self._qt.MouseButton, self._surface()
        for down in (kinds.MouseButtonPress, kinds.MouseButtonDblClick)[:times]:
            for kind, held in ((down, buttons.LeftButton), (kinds.MouseButtonRelease, buttons.NoButton)):
                points = self._points(surface, area)
                self._post(surface, self._gui.QMouseEvent(kind, *points, buttons.LeftButton, held, self._plain))

    def _stroke(self, receiver: Any, key: str, modifiers: tuple[str, ...] = ()) -> None:
        key, held = _KEY_NAMES.get(key, key), self._plain
        for name in modifiers:
            held |= getattr(self._qt.KeyboardModifier, _MODIFIERS[name])
        code = ord(key.upper()[0]) if len(key) == 1 else getattr(self._qt.Key, f"Key_{key}").value
        text = "" if set(modifiers) - {"shift"} else key if len(key) == 1 else _KEY_TEXTS.get(key, "")
        for kind in (self._core.QEvent.Type.KeyPress, self._core.QEvent.Type.KeyRelease):
            self._post(receiver, self._gui.QKeyEvent(kind, code, held, text.upper() if modifiers else text))

    def press(self, request: Json) -> None:
        thing, own, row, widgets = self._thing, self._own, request["row"], self._widgets
        area = self._widget.rect(self._surface())
        if row and isinstance(thing, (widgets.QMenuBar, widgets.QMenu)):
            self._choose_from_menu(row)
            return
        self._focus()
        if row and isinstance(thing, widgets.QComboBox):
            own.showPopup(thing)
            view = own.view(thing)
            view.setCurrentIndex(own.model(thing).index(row[0], own.modelColumn(thing), own.rootModelIndex(thing)))
            self._stroke(view, "Return")
            return
        if row and isinstance(thing, widgets.QTabBar):
            area = own.tabRect(thing, row[0])
        elif row:
            index = own.rootIndex(thing)
            for number in row:
                index = own.model(thing).index(
                    number, own.modelColumn(thing) if hasattr(own, "modelColumn") else 0, index
                )
            own.scrollTo(thing, index)
            area = own.visualRect(thing, index).intersected(area)
        elif isinstance(thing, (widgets.QCheckBox, widgets.QRadioButton)):
            area.setWidth(min(area.width(), area.height()))  # The room beside its text takes no click.
        self._click(area, request["times"])
        if row and request["toggles"]:
            self._stroke(thing, " ")

    def _choose_from_menu(self, row: list[int]) -> None:
        menu = self._thing
        for index in row:
            action = self._widget.actions(menu)[index]
            holder, menu = menu, self._toolkit.submenu(action)
        if isinstance(holder, self._widgets.QMenu) and self._widget.isVisible(holder):
            self._widgets.QMenu.setActiveAction(holder, action)
            self._stroke(holder, "Return")
        else:
            self._later(action, "trigger")

    def type(self, request: Json) -> None:
        self._focus()
        if request["clear"]:
            self._stroke(self._thing, "a", ("ctrl",))
            self._stroke(self._thing, "BackSpace")
        elif isinstance(self._thing, self._widgets.QAbstractSpinBox):  # It refuses digits after its full text.
            self._stroke(self._thing, "a", ("ctrl",))
        elif not isinstance(self._thing, self._widgets.QAbstractScrollArea):
            self._stroke(self._thing, "End")
        for character in request["text"]:
            self._stroke(self._thing, character)

    def key(self, request: Json) -> None:
        self._focus()
        self._stroke(self._thing, request["key"], tuple(request["modifiers"]))

    def scroll(self, request: Json) -> None:
        surface, point, qt = self._surface(), self._core.QPoint, self._qt
        turn = point(0, -_NOTCH if request["notches"] > 0 else _NOTCH)
        for _ in range(abs(request["notches"])):
            rest = point(), turn, qt.MouseButton.NoButton, self._plain, qt.ScrollPhase.NoScrollPhase, False
            self._post(surface, self._gui.QWheelEvent(*self._points(surface, self._widget.rect(surface)), *rest))
