"""Turns a request into the order that the probe takes: which widget, and which events."""

from langdebug.protocol.errors import ProtocolError, suggest
from langdebug.protocol.requests.ui import Ui
from langdebug.protocol.wire import Json
from langdebug.vm.ui.nodes import Node, Tree
from langdebug.vm.ui.targets import find, require_usable

# What each action's target is likely to be.
_LIKELY = {
    "press": ("button", "toggle", "item", "row"),
    "type": ("field",),
    "key": ("field", "input"),
    "select": ("field", "input", "menu", "submenu", "button"),
    "toggle": ("toggle",),
    "scroll": ("field", "input", "canvas"),
}
_ROWS = ("row", "item")
_MODIFIERS = {"ctrl": "ctrl", "control": "ctrl", "shift": "shift", "alt": "alt", "meta": "meta", "cmd": "meta"}
# The probe takes X's names.
_KEYS = {name.lower(): name for name in ("Return", "Escape", "Tab", "BackSpace", "Delete", "Insert", "Home", "End")}
_KEYS |= {name.lower(): name for name in ("Left", "Right", "Up", "Down", *(f"F{number}" for number in range(1, 13)))}
_KEYS |= {"enter": "Return", "esc": "Escape", "space": " ", "pageup": "Prior", "pagedown": "Next"}
_MOST_NOTCHES = 1000


def target_of(tree: Tree, request: Ui, scope: Node | None) -> Node:
    """For `select` with a text, that is the list, and not yet its row."""
    if request.target is not None:
        is_row = request.do == "select" and request.text is None
        return find(tree, request.target, scope, _ROWS if is_row else _LIKELY[request.do])
    if request.do not in ("key", "type"):
        raise ProtocolError("bad_request", f"`ui {request.do}` needs a target.", "`ui tree` gives ids and labels.")
    open_ones = [each for each in tree.nodes if each.visible and not each.is_covered]
    choices = [each for each in open_ones if each.focus] or [each for each in open_ones if not each.depth][-1:]
    if not choices:
        raise ProtocolError("no_such_widget", "No window is visible.", "`ui wait` waits for one.")
    return choices[0]


def order_for(tree: Tree, node: Node, request: Ui) -> tuple[Node, Json | None]:
    """What is acted on. There is no order if a toggle is as it should be already."""
    action, text = request.do, request.text
    if action in ("type", "key") and text is None:
        raise ProtocolError("bad_request", f"`ui {action}` needs a `text`.", "For example: `ui type Name Ada`.")
    if action == "select" and text is not None:
        node = find(tree, text, node, _ROWS)
    require_usable(tree, node, {"type": ("field",), "toggle": ("toggle",), "select": _ROWS}.get(action, ()), action)
    order: Json = {"id": node.owner, "row": node.row, "action": action}
    if action == "type":
        return node, order | {"text": text, "clear": request.clear}
    if action == "key":
        return node, order | _key(text or "")
    if action == "scroll":
        return node, order | {"notches": _notches(text or "3")}
    if action == "toggle" and text not in (None, "on", "off"):
        raise ProtocolError("bad_request", f"`{(text or '')[:80]}` is neither `on` nor `off`.", "Or leave it out.")
    if action == "toggle" and text == ("on" if node.checked else "off"):
        return node, None
    return node, order | {"action": "press", "times": 1 + request.double, "toggles": action == "toggle"}


def _key(text: str) -> Json:
    *held, key = [*text[:-2].split("+"), "+"] if text.endswith("++") else text.split("+") if text != "+" else [text]
    for word, known in (*((each, _MODIFIERS) for each in held), *[(key, _KEYS)] * (len(key) != 1 or not key.isascii())):
        if word.lower() not in known:
            hint = suggest(word.lower(), known, f"There are ASCII characters, and {', '.join(known)}.")
            raise ProtocolError("bad_request", f"`{word[:80]}` is not a key.", hint)
    key = _KEYS.get(key.lower(), key.lower() if held else key)
    return {"key": key, "modifiers": [_MODIFIERS[each.lower()] for each in held]}


def _notches(text: str) -> int:
    if not text.removeprefix("-").isdecimal() or len(text) > 5 or abs(int(text)) > _MOST_NOTCHES:
        hint = f"Give up to {_MOST_NOTCHES}, or a negative number to scroll up."
        raise ProtocolError("bad_request", f"`{text[:80]}` is not a number of notches.", hint)
    return int(text)
