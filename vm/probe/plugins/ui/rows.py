"""Gathers the nodes of one reading, with the rows of lists, tables and menus."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ...message_types import Json


class NodeList:
    def __init__(self, request: Json) -> None:
        self._request = request
        self._nodes: list[Json] = []
        self._row_counts: dict[str, int] = {}

    def _add_row(self, owner: Json, depth: int, row: list[Any], **facts: Any) -> Json:
        """`row` is what the owner needs to find it again."""
        number = self._row_counts[owner["id"]] = self._row_counts.get(owner["id"], 0) + 1
        node = {"id": f"{owner['id']}.{number}", "depth": depth, "row": row, "class": "row", "role": "row", **facts}
        self._nodes.append(node)
        return node

    def _taken(self, node: Json, rows: Any) -> Any:
        """As many of the rows as are wanted. The node is told how many are left."""
        is_whole = node["id"].partition(".")[0] in self._request["whole"] or node.get("role") in ("menu", "submenu")
        most = self._request["most_rows" if is_whole else "rows"]
        if len(rows) > most:
            node["more"] = len(rows) - most
        return rows[:most]
