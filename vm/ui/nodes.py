"""One reading of a program's interface, as the probe sends it, and the parts of it that are shown."""

import os
from collections.abc import Iterator
from typing import Literal

import msgspec
from msgspec.structs import replace

from langdebug.protocol.replies.base import recast
from langdebug.protocol.replies.causes import Swallowed
from langdebug.protocol.replies.ui import Handler, Widget, WidgetChange
from langdebug.protocol.rules.value_text import clip
from langdebug.protocol.text.results.ui import naming

# `input` is what takes input and is no field, such as a list. A `canvas` may hold more than fits in it.
Role = Literal[
    "window", "button", "toggle", "field", "input", "label", "canvas", "menu", "submenu", "item", "row", "other"
]

_LISTED_ROWS = 8
_SHORT_TEXT = 60
_COMPARED = ("text", "value", "checked", "selected", "enabled", "scroll")


class Node(Widget, kw_only=True):
    role: Role = "other"
    variable: str | None = None
    # For a row: what its widget needs to find it again.
    row: tuple[str | int, ...] = ()
    # The width and height that its text needs.
    wanted: list[int] | None = None
    # A modal dialog keeps input from it.
    is_covered: bool = False
    # Its layout was told to show it, and could not.
    has_no_room: bool = False

    @property
    def owner(self) -> str:
        """The id of the widget, or of the one that a row is in."""
        return self.id.partition(".")[0]

    def shown(self, longest: int | None = _SHORT_TEXT) -> Widget:
        widget = recast(self, Widget)
        widget.name, widget.text = self.name or self.variable, self.text or None
        if longest is not None:
            widget.text = widget.text and clip(widget.text, longest)
            if isinstance(widget.value, str):
                widget.value = clip(widget.value, longest)
        return widget

    def in_words(self) -> str:
        return naming(self.shown())


class Reading(msgspec.Struct):
    nodes: list[Node]
    # Since the action that is under way began.
    ran: list[Handler] = []
    errors: list[Swallowed] = []


class Tree:
    def __init__(self, nodes: list[Node]) -> None:
        self.nodes = nodes
        self.parents: dict[str, Node] = {}
        self.children: dict[str | None, list[Node]] = {None: []}
        path: list[Node] = []
        by_line: dict[tuple[str, str | None], list[Node]] = {}
        for node in nodes:
            del path[node.depth :]
            self.children[node.id] = []
            self.children[path[-1].id if path else None].append(node)
            if path:
                parent = self.parents[node.id] = path[-1]
                if node.row:
                    node.visible, node.enabled = node.visible and parent.visible, node.enabled and parent.enabled
                    node.is_covered = parent.is_covered
            path.append(node)
            if node.variable:
                by_line.setdefault((path[0].id, node.source), []).append(node)
        # A line in a loop or a helper gives many widgets to one variable, which then names none of them.
        for node in (node for alike in by_line.values() if len(alike) > 1 for node in alike):
            node.variable = None

    def below(self, top: Node | None) -> Iterator[Node]:
        waiting = self.children[top.id if top else None][::-1]
        while waiting:
            yield (node := waiting.pop())
            waiting += self.children[node.id][::-1]

    def window_of(self, node: Node) -> Node:
        while node.id in self.parents:
            node = self.parents[node.id]
        return node

    def listing(
        self, tops: list[Node], depth: int | None = None, hidden: bool = False, is_scope: bool = False
    ) -> list[Widget]:
        """A closed menu and the end of a long list are only counted, unless they are the scope."""
        listed: list[Widget] = []
        waiting = [(top, 0) for top in reversed(tops)]
        while waiting:
            node, level = waiting.pop()
            listed.append(widget := node.shown())
            children = [each for each in self.children[node.id] if each.visible or hidden or not node.visible]
            kept = children
            if level == depth or (node.role == "submenu" and (level or not is_scope)):
                kept = []
            elif node.role != "menu" and (level or not is_scope):
                late = {each.id for each in [row for row in children if row.row][_LISTED_ROWS:] if not each.selected}
                kept = [each for each in children if each.id not in late]
            widget.more += len(children) - len(kept)
            waiting += [(each, level + 1) for each in reversed(kept)]
        return listed

    def differences(self, before: "Tree") -> tuple[list[WidgetChange], list[Widget], list[Widget]]:
        """What has changed, appeared and gone. A widget that is hidden or shown counts as gone or new."""
        old, new = ({node.id: node for node in tree.nodes if node.visible} for tree in (before, self))
        changed = [
            WidgetChange(name, _what(node, field), field, *_short(was, now))
            for name, node in new.items()
            if name in old
            for field in _COMPARED
            if (was := getattr(old[name], field)) != (now := getattr(node, field))
        ]
        added = [replace(each, box=None) for each in self.listing(self._tops_among(new.keys() - old.keys()))]
        removed = [replace(each.shown(), box=None) for each in before._tops_among(old.keys() - new.keys())]
        return changed, added, removed

    def _tops_among(self, names: set[str]) -> list[Node]:
        return [
            each
            for each in self.nodes
            if each.id in names and getattr(self.parents.get(each.id), "id", "") not in names
        ]


def _what(node: Node, field: str) -> str:
    return naming(replace(node.shown(), id="", text=None) if field == "text" else replace(node.shown(), id=""))


def _short(old: object, new: object) -> tuple[str, str]:
    """Long texts are shown from just before where they part."""
    if not isinstance(old, str) or not isinstance(new, str):
        return old, new  # type: ignore[return-value]
    same = len(os.path.commonprefix([old, new]))  # noqa: RUF071
    start = same - _SHORT_TEXT // 3 if same > _SHORT_TEXT else 0
    before, after = ("…" * bool(start) + clip(text[start:], 3 * _SHORT_TEXT) for text in (old, new))
    return before, after
