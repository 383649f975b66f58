"""Reads Qt's widgets."""

from __future__ import annotations

from ..rows import NodeList
from ..toolkit import MASK, PROGRAMS_BUILTINS, cut_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ....message_types import Json
    from .binding import Binding

__builtins__ = PROGRAMS_BUILTINS

# Each has a method below, and the first that a widget belongs to describes it.
_KINDS = (
    *("QAbstractButton", "QLabel", "QLineEdit", "QTextEdit", "QPlainTextEdit", "QComboBox", "QAbstractSpinBox"),
    *("QAbstractItemView", "QTabBar", "QMenuBar", "QMenu", "QGroupBox", "QAbstractSlider", "QProgressBar"),
)
# Their children are parts of them, and no widgets of the program's.
_WHOLES = ("QComboBox", "QAbstractSpinBox", "QLineEdit", "QMenuBar", "QMenu", "QTabBar")
_MOST_COLUMNS = 12
# A menu may lead back to itself.
_DEEPEST_MENU = 6


def _caption(text: str) -> str:
    """Without the `&` that marks a shortcut's letter."""
    return cut_text("&".join(part.replace("&", "") for part in text.partition("\t")[0].split("&&")))


class Reader(NodeList):
    def __init__(self, toolkit: Binding, request: Json) -> None:
        super().__init__(request)
        self._toolkit = toolkit
        self._widgets, self._core = toolkit.widgets, toolkit.core
        # PySide loads its classes late, and fails to return one of Qt's enums before that.
        self._widget, self._qt = toolkit.widgets.QWidget, toolkit.core.Qt
        self._classes: dict[type, tuple[Any, str | None]] = {}
        self._focus = self._widgets.QApplication.focusWidget()

    def all(self) -> list[Json]:
        application, widget = self._widgets.QApplication, self._widget
        modal = application.activeModalWidget()
        for window in sorted(application.topLevelWidgets(), key=self._toolkit.age):
            is_popup = widget.windowType(window) in (self._qt.WindowType.Popup, self._qt.WindowType.ToolTip)
            if widget.isVisible(window) or not is_popup:
                owner = window
                while owner is not None and owner is not modal:
                    owner = widget.parentWidget(owner)
                self._visit(window, 0, (0, 0), modal is not None and owner is None)
        return self._nodes

    def _visit(self, thing: Any, depth: int, origin: tuple[int, int], is_covered: bool) -> None:
        toolkit, widget = self._toolkit, self._widget
        if type(thing) not in self._classes:
            own = toolkit.qt_class(thing)
            self._classes[type(thing)] = (
                own,
                next((n for n in _KINDS if issubclass(own, getattr(self._widgets, n))), None),
            )
        own, kind = self._classes[type(thing)]
        node = {"id": toolkit.number((toolkit.address(thing), own.__name__)), "depth": depth, "class": own.__name__}
        node.update(toolkit.makers.facts(thing))
        self._nodes.append(node)
        if own is not type(thing):
            node["subclass"] = type(thing).__name__
        if (name := widget.objectName(thing)) and not name.startswith("qt_"):
            node["name"] = name
        if not widget.isEnabled(thing):
            node["enabled"] = False
        if is_covered:
            node["is_covered"] = True
        x, y, width, height = widget.geometry(thing).getRect()
        origin = (origin[0] + x, origin[1] + y) if depth else origin
        if widget.isVisible(thing):
            node["box"] = *origin, width, height
        else:
            node["visible"] = False
        if not depth and "box" in node and self._focus is None:
            self._focus = widget.focusWidget(thing)
        if thing is self._focus:
            node["focus"] = True
        if kind is not None:
            getattr(self, f"_{kind}")(node, thing, own)
        if not depth and kind is None:
            node.update(role="window", text=widget.windowTitle(thing).replace("[*]", ""))
        if not depth and widget.isModal(thing):
            node["modal"] = True
        if isinstance(thing, self._widgets.QAbstractScrollArea):
            thing, origin = self._enter_viewport(node, thing, origin)
        for child in () if kind in _WHOLES else self._core.QObject.children(thing):
            if isinstance(child, widget) and not widget.isWindow(child):
                self._visit(child, depth + 1, origin, is_covered)

    def _enter_viewport(self, node: Json, area: Any, origin: tuple[int, int]) -> tuple[Any, tuple[int, int]]:
        kind = self._widgets.QAbstractScrollArea
        bar, viewport = kind.verticalScrollBar(area), kind.viewport(area)
        node.setdefault("role", "canvas")
        if (whole := bar.maximum() - bar.minimum() + bar.pageStep()) > bar.pageStep():
            start = bar.value() - bar.minimum()
            node["scroll"] = [round(start / whole, 2), round((start + bar.pageStep()) / whole, 2)]
        x, y = self._widget.geometry(viewport).getRect()[:2]
        return viewport, (origin[0] + x, origin[1] + y)

    def _QAbstractButton(self, node: Json, button: Any, own: Any) -> None:
        node.update(role="button", text=_caption(own.text(button)) or own.toolTip(button))
        if own.isCheckable(button):
            node.update(role="toggle", checked=own.isChecked(button))
        if own.text(button) and not isinstance(button, self._widgets.QToolButton):
            metrics, text = own.fontMetrics(button), node["text"]
            node["wanted"] = max(map(metrics.horizontalAdvance, text.split("\n"))), metrics.height()

    def _QLabel(self, node: Json, label: Any, own: Any) -> None:
        text = own.text(label)
        node.update(role="label", text=cut_text(text) if own.buddy(label) is None else _caption(text))
        if text and own.wordWrap(label):
            node["wanted"] = 0, own.heightForWidth(label, own.width(label))
        elif text:
            size = own.minimumSizeHint(label)
            node["wanted"] = size.width(), size.height()

    def _QLineEdit(self, node: Json, field: Any, own: Any) -> None:
        value, is_password = own.text(field), own.echoMode(field) != own.EchoMode.Normal
        self._field(node, field, own, MASK if value and is_password else value)

    def _QTextEdit(self, node: Json, field: Any, own: Any) -> None:
        self._field(node, field, own, own.toPlainText(field))

    _QPlainTextEdit = _QTextEdit

    def _field(self, node: Json, field: Any, own: Any, value: str) -> None:
        node.update(role="field", value=cut_text(value), read_only=own.isReadOnly(field))
        node["text"] = own.placeholderText(field) or None

    def _QAbstractSpinBox(self, node: Json, box: Any, own: Any) -> None:
        value = own.value(box) if hasattr(own, "value") else own.text(box)
        node.update(role="field", value=value, read_only=own.isReadOnly(box))

    def _QAbstractSlider(self, node: Json, slider: Any, own: Any) -> None:
        node.update(role="input", value=own.value(slider))

    def _QProgressBar(self, node: Json, bar: Any, own: Any) -> None:
        node["value"] = own.value(bar)

    def _QGroupBox(self, node: Json, box: Any, own: Any) -> None:
        node["text"] = _caption(own.title(box))

    def _QComboBox(self, node: Json, box: Any, own: Any) -> None:
        node.update(role="field", value=cut_text(own.currentText(box)), read_only=not own.isEditable(box))
        for index in self._taken(node, range(own.count(box))):
            text = cut_text(own.itemText(box, index))
            self._add_row(node, node["depth"] + 1, [index], text=text, selected=index == own.currentIndex(box))

    def _QTabBar(self, node: Json, bar: Any, own: Any) -> None:
        for index in self._taken(node, range(own.count(bar))):
            row = self._add_row(node, node["depth"] + 1, [index], text=_caption(own.tabText(bar, index)))
            row.update({"class": "tab"}, selected=index == own.currentIndex(bar))
            row.update(enabled=own.isTabEnabled(bar, index), visible=own.isTabVisible(bar, index))

    def _QAbstractItemView(self, node: Json, view: Any, own: Any) -> None:
        node["role"], model = "input", own.model(view)
        if model is None:
            return
        root, is_list = own.rootIndex(view), isinstance(view, self._widgets.QListView)
        columns = [own.modelColumn(view)] if is_list else range(min(model.columnCount(root), _MOST_COLUMNS))
        if not is_list:
            across, shown = self._qt.Orientation.Horizontal, self._qt.ItemDataRole.DisplayRole
            node["text"] = cut_text(" | ".join(str(model.headerData(each, across, shown)) for each in columns))
        self._branches(node, node, view, lambda row, parent: [model.index(row, each, parent) for each in columns], root)

    def _branches(
        self, owner: Json, above: Json, view: Any, cells_of: Callable[[int, Any], list[Any]], parent: Any
    ) -> None:
        own, qt = self._toolkit.qt_class(view), self._qt
        model, is_tree = own.model(view), isinstance(view, self._widgets.QTreeView)
        for number in self._taken(above, range(model.rowCount(parent))):
            cells = cells_of(number, parent)
            if not cells or (hasattr(own, "isRowHidden") and own.isRowHidden(view, number, *[parent] * is_tree)):
                continue
            texts = [cut_text("" if (shown := each.data()) is None else shown) for each in cells]
            row = self._add_row(owner, above["depth"] + 1, [*above.get("row", ()), number], text=texts[0])
            row.update(value=texts[1:] or None, selected=own.selectionModel(view).isSelected(cells[0]))
            row["enabled"] = bool(cells[0].flags() & qt.ItemFlag.ItemIsEnabled)
            if (checked := cells[0].data(qt.ItemDataRole.CheckStateRole)) is not None:
                row["checked"] = bool(getattr(checked, "value", checked))
            if is_tree and own.isExpanded(view, cells[0]):
                self._branches(owner, row, view, cells_of, cells[0])
            elif is_tree:
                row["more"] = model.rowCount(cells[0])

    def _QMenuBar(self, node: Json, menu: Any, own: Any) -> None:
        node["role"] = "menu"
        self._entries(node, node, menu)

    _QMenu = _QMenuBar

    def _entries(self, owner: Json, above: Json, menu: Any) -> None:
        for index, action in self._taken(above, list(enumerate(self._widget.actions(menu)))):
            if action.isSeparator() or len(above.get("row", ())) > _DEEPEST_MENU:
                continue
            row = self._add_row(owner, above["depth"] + 1, [*above.get("row", ()), index], text=_caption(action.text()))
            row.update({"class": "item"}, role="item", enabled=action.isEnabled(), visible=action.isVisible())
            if action.isCheckable():
                row["checked"] = action.isChecked()
            if (submenu := self._toolkit.submenu(action)) is not None:
                row["role"] = "submenu"
                self._entries(owner, row, submenu)
