"""Expectations about a widget, and the faults of a layout."""

import re
from collections.abc import Iterator
from itertools import islice, takewhile

from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.ui import LayoutFault
from langdebug.protocol.requests.ui import EXPECTED_FIELDS
from langdebug.protocol.short_form import unquoted
from langdebug.vm.ui.nodes import Node, Tree

_FORM = re.compile(rf"(not\s+)?({'|'.join(EXPECTED_FIELDS)})\s*(?:(==|!=|contains)\s*(.*))?", re.S)
# Neighbours often share a border.
_SLACK = 2
_MOST_FAULTS = 200


class Expectation:
    def __init__(self, text: str | None) -> None:
        self.text = (text or "visible").strip()
        if not (form := _FORM.fullmatch(self.text)):
            hint = f"It is `[not] FIELD [== X | != X | contains X]`, with one of {', '.join(EXPECTED_FIELDS)}."
            raise ProtocolError("bad_request", f"`{self.text[:80]}` is not an expectation.", hint)
        self._is_negated, self.field, self._relation = bool(form[1]), form[2], form[3]
        self._wanted = unquoted(form[4] or "")

    def holds_for(self, node: Node | None) -> bool:
        """A widget that is not there is only `not visible`."""
        if node is None:
            return self.field == "visible" and self._is_negated
        actual = getattr(node, self.field)
        texts = [str(each) for each in (actual if isinstance(actual, list) else [actual]) if each is not None]
        texts += [f"{actual:g}"] if isinstance(actual, float) else [str(actual).lower()] * isinstance(actual, bool)
        if self._relation == "contains":
            return any(self._wanted in each for each in texts) != self._is_negated
        is_true = bool(actual) if self._relation is None else (self._wanted in texts) == (self._relation == "==")
        return is_true != self._is_negated


def layout_faults(tree: Tree, scope: Node | None) -> list[LayoutFault]:
    nodes = [*([scope] if scope else []), *tree.below(scope)]
    found = (fault for node in nodes if not node.row for fault in (*_own_faults(tree, node), *_overlaps(tree, node)))
    return list(islice(found, _MOST_FAULTS))


def _own_faults(tree: Tree, node: Node) -> Iterator[LayoutFault]:
    parent, name = tree.parents.get(node.id), node.in_words()
    if node.has_no_room:
        yield LayoutFault("zero_size", node.id, f"{name} is not shown, because no room is left for it", node.source)
    if not node.box:
        return
    x, y, width, height = node.box
    has_content = node.role in ("button", "toggle", "field", "input") or node.text
    is_caption = node.role in ("button", "toggle", "label") and node.text
    # Tk gives one pixel to a widget that has none.
    if min(width, height) <= 1 and has_content:
        yield LayoutFault("zero_size", node.id, f"{name} is {width}x{height}", node.source)
    elif is_caption and node.wanted and max(node.wanted[0] - width, node.wanted[1] - height) > _SLACK:
        message = f"{name} needs {node.wanted[0] or width}x{node.wanted[1]} and has {width}x{height}"
        yield LayoutFault("clipped", node.id, message, node.source)
    if parent and parent.box and parent.role not in ("canvas", "input", "field") and has_content:
        left, top, across, down = parent.box
        beyond = max(left - x, top - y, x + width - left - across, y + height - top - down)
        if beyond > _SLACK:
            yield LayoutFault(
                "outside", node.id, f"{name} reaches {beyond} pixels out of {parent.in_words()}", node.source
            )


def _overlaps(tree: Tree, parent: Node) -> Iterator[LayoutFault]:
    """Containers are left out, because pages are often stacked on purpose."""
    placed = [
        (each.box, each) for each in tree.children[parent.id] if each.box and not each.row and each.role != "other"
    ]
    placed.sort(key=lambda each: each[0][1])
    for index, ((x, y, width, height), node) in enumerate(placed):
        later = (placed[each] for each in range(index + 1, len(placed)))
        for (left, _, across, _), other in takewhile(lambda each: each[0][1] < y + height - _SLACK, later):  # noqa: B023
            if min(x + width, left + across) - max(x, left) > _SLACK:
                yield LayoutFault("overlap", node.id, f"{node.in_words()} and {other.in_words()} overlap", node.source)
                break
