"""Queues an action's Tk events. Each step is a timer of its own, so later ones go on inside a modal dialog's loop."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ....message_types import Json

    Step = tuple[object, ...]

_MODIFIERS = {"ctrl": "Control", "shift": "Shift", "alt": "Alt", "meta": "Meta"}
_KEYS = {"\n": "Return", "\t": "Tab"}
# Tk takes two clicks for a double one if their times are near.
_clock = [0]
_CLICK_GAP = 10_000
# The place is worked out only when the step runs, after the row has been scrolled into view.
_CLICK = """{w place time event} {
    lassign [eval $place] x y width height
    event generate $w $event -x [expr {$x + $width / 2}] -y [expr {$y + $height / 2}] -time $time
}"""
_PLACES = {
    "Listbox": "$w bbox $row",
    "Treeview": "$w bbox $row",
    "Canvas": "lassign [$w bbox $row] a b c d; "
    "list [expr {int($a - [$w canvasx 0])}] [expr {int($b - [$w canvasy 0])}] [expr {$c - $a}] [expr {$d - $b}]",
}
_WHOLE = "list 0 0 [winfo width $w] [winfo height $w]"
# A character that the keyboard has no key for goes in as an input method would put it.
_INSERTERS = {"Text": "::tk::TextInsert", "Entry": "::tk::EntryInsert", "Spinbox": "::tk::EntryInsert"}


def queue_events(tk: Any, path: str, request: Json) -> None:
    kind, action = str(tk.call("winfo", "class", path)), request["action"]
    if action == "press":
        steps = _press(path, kind, request["row"], request["times"])
    elif action == "scroll":
        steps = [_wheel(tk, path, request["notches"] > 0)] * abs(request["notches"])
    else:
        steps = [("focus", "-force", path), *(_type if action == "type" else _key)(path, kind, request)]
    for step in steps:
        # An earlier step may have destroyed the widget. A handler's own exceptions do not come this way.
        tk.call("after", 0, ("catch", step))


def _press(path: str, kind: str, row: list[Any], times: int) -> list[Step]:
    if row and kind in ("Menu", "Menubutton", "TMenubutton"):
        return [("::tk::MenuUnpost", ""), (row[0], "invoke", row[1])]
    if row and kind == "TCombobox":
        return [("ttk::combobox::SelectEntry", path, row[0])]
    if row and kind == "TNotebook":
        return [("ttk::notebook::ActivateTab", path, row[0])]
    steps: list[Step] = [(path, "see", row[0]), ("update", "idletasks")] if row and kind != "Canvas" else []
    place = ("apply", ("w row", _PLACES[kind] if row else _WHOLE), path, row[0] if row else "")
    _clock[0] = (_clock[0] + _CLICK_GAP) % (1 << 30)
    events = ("<Enter>", "<Motion>", *("<ButtonPress-1>", "<ButtonRelease-1>") * times, "<Leave>")
    return steps + [("apply", _CLICK, path, place, _clock[0], event) for event in events]


def _wheel(tk: Any, path: str, is_down: bool) -> Step:
    if tk.call("tk", "windowingsystem") == "x11" and str(tk.call("info", "patchlevel")).startswith("8.6"):
        return "event", "generate", path, "<ButtonPress-5>" if is_down else "<ButtonPress-4>"
    return "event", "generate", path, "<MouseWheel>", "-delta", -120 if is_down else 120


def _stroke(path: str, key: str, modifiers: list[str]) -> list[Step]:
    before = "".join(f"{_MODIFIERS[each]}-" for each in modifiers)
    symbol = _KEYS.get(key, hex(ord(key))) if len(key) == 1 else key
    return [("event", "generate", path, f"<{before}{each}>", "-keysym", symbol) for each in ("KeyPress", "KeyRelease")]


def _key(path: str, kind: str, request: Json) -> list[Step]:
    key = request["key"]
    return _stroke(
        path, key.upper() if len(key) == 1 and "shift" in request["modifiers"] else key, request["modifiers"]
    )


def _type(path: str, kind: str, request: Json) -> list[Step]:
    steps: list[Step] = []
    if request["clear"]:
        steps += [(path, "delete", "1.0" if kind == "Text" else 0, "end")]
    elif kind != "Text":
        steps += [(path, "selection", "clear"), (path, "icursor", "end")]
    for character in request["text"]:
        inserted = [(_INSERTERS.get(kind, "ttk::entry::Insert"), path, character)]
        steps += _stroke(path, character, []) if character.isascii() else inserted
    return steps
