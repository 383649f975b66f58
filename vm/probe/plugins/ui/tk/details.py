"""The parts of a Tk widget that are read only when they are asked for."""

from __future__ import annotations

from ....values.attributes import is_a
from ..handlers import name_handler
from ..toolkit import MASK, cut_text, own_variables
from .binding import object_at

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ....message_types import Json
    from .binding import Binding

_STYLE = ("foreground", "background", "font", "relief", "anchor", "justify")
_VARIABLES = ("textvariable", "variable", "listvariable")
_TKINTERS_OWN = ("master", "tk", "children", "widgetName")


def details_of(toolkit: Binding, root: Any, path: str, parts: list[str]) -> Json:
    widget = _Widget(toolkit, root, path)
    return {name: value for part in parts for name, value in getattr(widget, part)().items()}


class _Widget:
    def __init__(self, toolkit: Binding, root: Any, path: str) -> None:
        self._toolkit, self._root, self._path = toolkit, root, path
        self._call, self._split = root.tk.call, root.tk.splitlist
        rows = [row for row in map(self._split, self._split(self._call(path, "configure"))) if len(row) == 5]
        self._options = {str(row[0])[1:]: self._text(row[4]) for row in rows}
        self._defaults = {str(row[0])[1:]: self._text(row[3]) for row in rows}
        self._is_password = bool(self._options.get("show")) and "validate" in self._options

    def _text(self, value: object) -> str:
        return str(self._call("format", "%s", value) if type(value) is tuple else value)

    def _computed(self, name: str) -> str:
        """A themed widget takes from its style what it does not set itself."""
        if self._options.get(name) or "style" not in self._options:
            return self._options.get(name, "")
        style = self._options["style"] or self._call("winfo", "class", self._path)
        return self._text(self._call("ttk::style", "lookup", style, f"-{name}", self._call(self._path, "state")))

    def _pixels(self, text: object) -> list[int]:
        return [int(self._call("winfo", "pixels", self._path, each)) for each in self._split(self._text(text))]

    def spacing(self) -> Json:
        """Each is top, right, bottom and left."""
        found = {}
        if padding := self._pixels(self._computed("padding")):
            left, top = padding[0], padding[1 if len(padding) > 1 else 0]
            found["padding"] = [
                top,
                padding[2] if len(padding) > 2 else left,
                padding[3] if len(padding) > 3 else top,
                left,
            ]
        elif "padx" in self._options:
            found["padding"] = [*self._pixels(self._options["pady"]), *self._pixels(self._options["padx"])] * 2
        if border := self._pixels(self._computed("borderwidth")):
            found["border"] = border[:1] * 4
        manager = str(self._call("winfo", "manager", self._path))
        if manager in ("pack", "grid"):
            told = self._split(self._call(manager, "info", self._path))
            placing = dict(zip(map(str, told[::2]), told[1::2]))
            across, down = self._pixels(placing["-padx"]), self._pixels(placing["-pady"])
            found["margin"] = [down[0], across[-1], down[-1], across[0]]
        return found

    def style(self) -> Json:
        style = {name: value for name in _STYLE if (value := self._computed(name))}
        for name in style.keys() & ("foreground", "background"):
            channels = self._split(self._call("winfo", "rgb", self._path, style[name]))
            style[name] = "#" + "".join(f"{int(each) >> 8:02x}" for each in channels)
        if "font" in style:
            font = [self._call("font", "actual", style["font"], f"-{each}") for each in ("family", "size", "weight")]
            style["font"] = " ".join(map(self._text, font)).removesuffix(" normal")
        return {"style": style}

    def properties(self) -> Json:
        """Only the options that differ from their defaults."""
        changed = {name: value for name, value in self._options.items() if value != self._defaults[name]}
        return {
            "properties": {name: cut_text(value) for name, value in changed.items() if not name.endswith("command")}
        }

    def variables(self) -> Json:
        tkinter, widget = self._toolkit.tkinter, object_at(self._root, self._path)

        def is_skipped(name: str, value: object) -> bool:
            return name in _TKINTERS_OWN or name.startswith("_") or is_a(value, tkinter.Misc)

        found: Json = {} if widget is None else own_variables(widget, self._is_password, is_skipped)
        linked = {name: self._options[name] for name in _VARIABLES if self._options.get(name)}
        linked |= {name: vars(widget)[name]._name for name in found if is_a(vars(widget).get(name), tkinter.Variable)}
        secret = self._toolkit.password_variables
        for name, variable in linked.items():
            if self._call("info", "exists", f"::{variable}"):
                value = self._call("set", f"::{variable}")
                is_plain = type(value) in (int, bool) or (type(value) is float and abs(value) < float("inf"))
                found[name] = MASK if variable in secret else value if is_plain else cut_text(self._text(value))
        return {"variables": found}

    def events(self) -> Json:
        call, path = self._call, self._path
        scripts = {name: value for name, value in self._options.items() if name.endswith("command") and value}
        scripts |= {str(each): str(call("bind", path, each)) for each in self._split(call("bind", path))}
        if str(call("winfo", "class", path)) == "Menu":
            last = str(call(path, "index", "end"))
            for index in range(int(last) + 1 if last.isdigit() else 0):
                if str(call(path, "type", index)) not in ("separator", "tearoff", "cascade"):
                    scripts[self._text(call(path, "entrycget", index, "-label"))] = str(
                        call(path, "entrycget", index, "-command")
                    )
        functions = self._toolkit.commands() if scripts else {}
        rows = []
        for event, script in scripts.items():
            # tkinter's name for a function's command begins with the id of the method that calls it.
            words = [word.lstrip('{"[') for word in script.split()]
            named = [word[: len(word) - len(word.lstrip("0123456789"))] for word in words]
            handlers = [name_handler(functions[each], self._toolkit.host.files) for each in named if each in functions]
            rows += [{"event": event, **each} for each in handlers or [{"function": cut_text(script)}] * bool(script)]
        return {"handlers": rows}
