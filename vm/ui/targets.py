"""Finds the widget that an id, a name or a label means."""

from collections.abc import Callable, Collection

from langdebug.protocol.errors import ProtocolError, suggest
from langdebug.vm.ui.nodes import Node, Tree

_MOST_CANDIDATES = 8
_INPUTS = ("field", "input")


def _plain(text: object) -> str:
    """`Save As…` and `save as` are the same label, and so are `Name:` and `name`."""
    return " ".join(text.casefold().split()).rstrip(":.… ") if isinstance(text, str) else ""


def find(tree: Tree, target: str, scope: Node | None = None, roles: Collection[str] = ()) -> Node:
    """Among equal matches it prefers what is visible and not behind a dialog, and then the `roles`."""
    found = _matches(tree, target, scope, roles)
    if not found and " > " in target:
        outer, _, inner = target.rpartition(" > ")
        return find(tree, inner.strip(), find(tree, outer.strip(), scope, ("window", "submenu")), roles)
    if not found:
        names = [text for node in tree.below(scope) if node.visible for text in (node.text, node.shown().name) if text]
        hint = suggest(
            target, names, f"There are: {', '.join(list(dict.fromkeys(names))[:20])[:400]}." if names else ""
        )
        inside = f" in {scope.in_words()}" if scope else ""
        raise ProtocolError("no_such_widget", f"Nothing{inside} is called `{target[:80]}`.", hint or "See `ui tree`.")
    wishes: list[Callable[[Node], bool]] = [
        lambda node: node.visible,
        lambda node: not node.is_covered,
        lambda node: node.role in roles,
        lambda node: node.role not in ("item", "submenu"),
        lambda node: not node.row,
    ]
    for wish in wishes:
        found = list(filter(wish, found)) or found
    if len(found) > 1:
        message = f"`{target[:80]}` matches {len(found)} widgets."
        raise ProtocolError("ambiguous_widget", message, f"Give an id: {candidates(found)}.")
    return found[0]


def candidates(nodes: list[Node]) -> str:
    listed = [node.in_words() + (f" ({node.source})" if node.source else "") for node in nodes[:_MOST_CANDIDATES]]
    return "; ".join(listed + ["…"] * (len(nodes) > _MOST_CANDIDATES))


def _matches(tree: Tree, target: str, scope: Node | None, roles: Collection[str]) -> list[Node]:
    nodes, plain = list(tree.below(scope)), _plain(target) or target
    if found := [node for node in nodes if node.id == target]:
        return found
    is_named = {node.id for node in nodes if target.removeprefix("#") in (node.name, node.variable)}
    found = [node for node in nodes if node.id in is_named or node.text == target or _plain(node.text) == plain]
    if set(roles) & {*_INPUTS, "toggle"}:
        labelled = [_input_beside(tree, each, roles) for each in found if each.role == "label"]
        found = list({each.id: each for each in (*found, *filter(None, labelled))}.values())
    exact = [node for node in found if node.id in is_named or node.text == target]
    is_enough = any(node.visible and not node.is_covered and (not roles or node.role in roles) for node in exact)
    return (exact if is_enough else found) or [node for node in nodes if node.kind == target or node.subclass == target]


def _input_beside(tree: Tree, label: Node, roles: Collection[str]) -> Node | None:
    """The nearest field or bare check box to the right of a label, or else the one just below it."""
    if not label.box:
        return None
    x, y, width, height = label.box
    right, below = [], []
    for node in tree.below(tree.window_of(label)):
        if node.box and node.role in roles and (node.role in _INPUTS or (node.role == "toggle" and not node.text)):
            left, top, across, down = node.box
            if top <= y + height / 2 < top + down and left >= x + width - 1:
                right.append((left, node))
            elif left < x + width and x < left + across and -1 <= top - y - height <= height:
                below.append((top, node))
    return min(right or below, key=lambda each: each[0], default=(0, None))[1]


def require_usable(tree: Tree, node: Node, roles: Collection[str], action: str) -> None:
    """An empty `roles` allows any."""
    usable = [each for each in tree.nodes if each.visible and each.enabled and not each.is_covered]
    if node.role == "submenu":
        why, usable = "is a menu", [each for each in tree.children[node.id] if each.visible and each.enabled]
    elif roles and node.role not in roles and (action != "toggle" or node.checked is None):
        why = f"is nothing to {action}"
    elif not node.visible:
        why = "is hidden"
    elif node.is_covered:
        why = "is behind a modal dialog"
    elif not node.enabled:
        why = "is disabled"
    elif node.read_only and action == "type":
        why = "is read-only"
    else:
        return
    others = [each for each in usable if each.role in (roles or ("button", "item")) and each is not node]
    hint = f"You can {action}: {candidates(others)}." if others else "`ui tree` shows what is there."
    raise ProtocolError("unusable_widget", f"{node.in_words()} {why}.", hint)
