"""Reads the widgets of one Tk root."""

from __future__ import annotations

from ..rows import NodeList
from ..toolkit import MASK, cut_text
from .binding import object_at

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ....message_types import Json
    from .binding import Binding

_ROLES = {
    **dict.fromkeys(("Button", "TButton", "Menubutton", "TMenubutton"), "button"),
    **dict.fromkeys(("Checkbutton", "TCheckbutton", "Radiobutton", "TRadiobutton"), "toggle"),
    **dict.fromkeys(("Entry", "TEntry", "Spinbox", "TSpinbox", "TCombobox", "Text"), "field"),
    **dict.fromkeys(("Label", "TLabel", "Message"), "label"),
    **dict.fromkeys(("Listbox", "Treeview", "Scale", "TScale"), "input"),
    "Canvas": "canvas",
}
_TITLED = ("Labelframe", "TLabelframe")
_SCROLLING = ("Text", "Listbox", "Treeview", "Canvas")
_MOST_CHARACTERS = 5000


class Reader(NodeList):
    def __init__(self, toolkit: Binding, number: int, root: Any, request: Json) -> None:
        super().__init__(request)
        self._toolkit, self._number, self._root = toolkit, number, root
        self._call, self._split = root.tk.call, root.tk.splitlist
        self._failure = toolkit.tkinter.TclError
        self._grabs = self._words("grab", "current")
        self._focus = str(self._call("focus"))
        # The windows that are still to be read, and the menus that are shown as part of something else.
        self._windows: list[tuple[str, Any]] = [(".", root)]
        self._used_menus: set[str] = set()
        self._loose_menus: list[tuple[str, Any]] = []

    def all(self) -> list[Json]:
        for path, widget in self._windows:
            self._visit(path, widget, 0, (0, 0))
        for path, widget in self._loose_menus:
            if path not in self._used_menus:
                self._menu(path, widget, 0, self._is("winfo", "ismapped", path))
        return self._nodes

    def _words(self, *command: object) -> list[str]:
        return [str(each) for each in self._split(self._call(*command))]

    def _is(self, *command: object) -> bool:
        return bool(self._root.tk.getboolean(self._call(*command)))

    def _option(self, *command: object) -> str:
        """Empty for an option that the widget does not have."""
        try:
            value = self._call(*command)
            return str(self._call("format", "%s", value) if type(value) is tuple else value)
        except self._failure:
            return ""

    def _begin(self, path: str, widget: Any, depth: int, kind: str) -> Json:
        node = {"id": self._toolkit.number((self._number, path)), "depth": depth, "class": kind}
        name = path.rpartition(".")[2]
        if name[:1].isalpha():
            node["name"] = name
        if widget is not None:
            node.update(self._toolkit.makers.facts(widget))
            if not type(widget).__module__.startswith("tkinter"):
                node["subclass"] = type(widget).__name__
        if self._grabs and not any(f"{path}.".startswith(each.rstrip(".") + ".") for each in self._grabs):
            node["is_covered"] = True
        self._nodes.append(node)
        return node

    def _visit(self, path: str, widget: Any, depth: int, origin: tuple[int, int]) -> None:
        call = self._call
        kind = str(call("winfo", "class", path))
        node = self._begin(path, widget, depth, kind if depth else "Toplevel" if path != "." else "Tk")
        if not depth:
            origin = call("winfo", "rootx", path), call("winfo", "rooty", path)
            node.update(role="window", text=self._option("wm", "title", path), modal=path in self._grabs)
            self._focus = self._focus or str(call("focus", "-lastfor", self._grabs[0] if self._grabs else path))
        else:
            self._describe(node, path, kind)
        if call("winfo", "viewable", path):
            x, y = call("winfo", "rootx", path) - origin[0], call("winfo", "rooty", path) - origin[1]
            node["box"] = x, y, call("winfo", "width", path), call("winfo", "height", path)
            node["wanted"] = call("winfo", "reqwidth", path), call("winfo", "reqheight", path)
        else:
            node["visible"] = False
            node["has_no_room"] = depth > 0 and self._is_squeezed_out(path)
        if path == self._focus and depth:
            node["focus"] = True
        if not depth and (bar := self._option(path, "cget", "-menu")) and self._is("winfo", "exists", bar):
            self._menu(bar, object_at(self._root, bar), 1, "box" in node)
        self._rows(node, path, kind)
        known = vars(widget).get("children", {}) if widget is not None else {}
        for child in self._words("winfo", "children", path):
            name = child.rpartition(".")[2]
            if name.startswith("#") or (kind == "TCombobox" and name == "popdown"):  # Tk's own copies and parts.
                continue
            if str(call("winfo", "toplevel", child)) != child:
                self._visit(child, known.get(name), depth + 1, origin)
            else:
                is_menu = str(call("winfo", "class", child)) == "Menu"
                (self._loose_menus if is_menu else self._windows).append((child, known.get(name)))

    def _is_squeezed_out(self, path: str) -> bool:
        """`pack` and `grid` unmap a widget for which no room is left."""
        manager = str(self._call("winfo", "manager", path))
        if manager not in ("pack", "grid"):
            return False
        return self._is("winfo", "viewable", self._words(manager, "info", path)[1])

    def _describe(self, node: Json, path: str, kind: str) -> None:
        role, option = _ROLES.get(kind), self._option
        if role is not None:
            node["role"] = role
            is_themed = kind[1].isupper() or kind == "Treeview"
            state = self._words(path, "state") if is_themed else [option(path, "cget", "-state")]
            if "disabled" in state:
                node["enabled"] = False
            if "readonly" in state:
                node["read_only"] = True
        if role in ("button", "toggle", "label") or kind in _TITLED:
            node["text"] = cut_text(option(path, "cget", "-text"))
        if role == "toggle" and kind[0] == "T":
            node["checked"] = "selected" in state
        elif role == "toggle":
            chosen = option(path, "cget", "-onvalue" if kind == "Checkbutton" else "-value")
            node["checked"] = self._variable(option(path, "cget", "-variable")) == chosen
        elif kind == "Text":
            node["value"] = cut_text(option(path, "get", "1.0", f"1.0+{_MOST_CHARACTERS}c").removesuffix("\n"))
        elif role == "field":
            value = option(path, "get")
            if is_password := option(path, "cget", "-show"):
                self._toolkit.password_variables.add(option(path, "cget", "-textvariable"))
            node["value"] = MASK if value and is_password else cut_text(value)
        elif kind in ("Scale", "TScale", "TProgressbar"):
            node["value"] = float(option(path, "get") or option(path, "cget", "-value") or 0)
            if kind == "Scale" and (label := option(path, "cget", "-label")):
                node["text"] = cut_text(label)
        if kind in _SCROLLING and (shown := [float(each) for each in self._words(path, "yview")]) != [0, 1]:
            node["scroll"] = [round(each, 2) for each in shown]

    def _variable(self, name: str) -> str:
        return self._option("set", f"::{name}")

    def _rows(self, node: Json, path: str, kind: str) -> None:
        depth, option = node["depth"] + 1, self._option
        if kind == "Listbox":
            chosen = self._words(path, "curselection")
            for index in self._taken(node, range(int(option(path, "size")))):
                text = cut_text(option(path, "get", index))
                self._add_row(node, depth, [index], text=text, selected=str(index) in chosen)
        elif kind == "TCombobox":
            for index, text in self._taken(node, list(enumerate(self._words(path, "cget", "-values")))):
                self._add_row(node, depth, [index], text=cut_text(text), selected=text == node["value"])
        elif kind == "TNotebook":
            for tab in self._words(path, "tabs"):
                text, state = option(path, "tab", tab, "-text"), option(path, "tab", tab, "-state")
                facts = {"class": "tab", "enabled": state == "normal", "visible": state != "hidden"}
                self._add_row(node, depth, [tab], text=text, selected=tab == option(path, "select"), **facts)
        elif kind == "Treeview":
            titles = [option(path, "heading", each, "-text") for each in self._words(path, "cget", "-columns")]
            node["text"] = " | ".join(titles) if any(titles) else None
            self._branches(node, node, path, "", set(self._words(path, "selection")))
        elif kind == "Canvas":
            for item in self._taken(node, self._words(path, "find", "all")):
                self._drawing(node, path, item)
        elif kind in ("Menubutton", "TMenubutton") and (menu := option(path, "cget", "-menu")):
            self._entries(node, node, menu, [])

    def _branches(self, owner: Json, parent: Json, path: str, item: str, chosen: set[str]) -> None:
        for child in self._taken(parent, self._words(path, "children", item)):
            cells = [self._option(path, "item", child, "-text"), *self._words(path, "item", child, "-values")]
            cells = [cut_text(each) for each in cells[not cells[0] :]]
            row = self._add_row(owner, parent["depth"] + 1, [child], text="".join(cells[:1]), selected=child in chosen)
            row["value"] = cells[1:] or None
            if self._option(path, "item", child, "-open").lower() in ("1", "true"):
                self._branches(owner, row, path, child, chosen)
            elif below := self._words(path, "children", child):
                row["more"] = len(below)

    def _drawing(self, node: Json, path: str, item: str) -> None:
        shape = self._option(path, "type", item)
        row = self._add_row(node, node["depth"] + 1, [item], **{"class": shape})
        row["text"] = cut_text(self._option(path, "itemcget", item, "-text")) or None
        row["name"] = next((tag for tag in self._words(path, "gettags", item) if tag != "current"), None)
        if (corners := [int(each) for each in self._words(path, "bbox", item)]) and "box" in node:
            left, top = (int(float(self._option(path, each, 0))) for each in ("canvasx", "canvasy"))
            x, y = node["box"][0] + corners[0] - left, node["box"][1] + corners[1] - top
            row["box"] = x, y, corners[2] - corners[0], corners[3] - corners[1]

    def _menu(self, path: str, widget: Any, depth: int, is_visible: bool) -> None:
        node = self._begin(path, widget, depth, "Menu")
        node.update(role="menu", visible=is_visible)
        self._entries(node, node, path, [])

    def _entries(self, owner: Json, parent: Json, menu: str, above: list[str]) -> None:
        """A menu may lead back to one `above` it."""
        self._used_menus.add(menu)
        last = self._option(menu, "index", "end")
        for index in self._taken(parent, range(int(last) + 1 if last.isdigit() and menu not in above else 0)):
            kind = self._option(menu, "type", index)
            if kind in ("separator", "tearoff"):
                continue
            label, state, submenu, variable, on, value = (
                self._option(menu, "entrycget", index, f"-{name}")
                for name in ("label", "state", "menu", "variable", "onvalue", "value")
            )
            row = self._add_row(owner, parent["depth"] + 1, [menu, index], text=label, enabled=state != "disabled")
            row.update({"class": "item", "role": "submenu" if kind == "cascade" else "item"})
            if variable:
                row["checked"] = self._variable(variable) == (on if kind == "checkbutton" else value)
            if submenu:
                self._entries(owner, row, submenu, [*above, menu])
