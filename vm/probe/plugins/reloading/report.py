"""Collects what a reload has and has not done. `protocol/replies/retrying.py` describes the fields."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...message_types import Json
    from ...program.files import File


class Report:
    """Each name is listed once, with the first thing that was said of it."""

    def __init__(self) -> None:
        self._applied: dict[tuple[str, str], Json] = {}
        self._refused: dict[tuple[str, str], Json] = {}

    def applied(self, file: File, name: str, line: int | None, how: str) -> None:
        self._applied.setdefault((file.shown, name), {"name": name, "file": file.shown, "line": line, "how": how})

    def refused(self, file: File, name: str, line: int | None, why: str) -> None:
        self._refused.setdefault((file.shown, name), {"name": name, "file": file.shown, "line": line, "why": why})

    def has_replaced(self, file: File, name: str) -> bool:
        return self._applied.get((file.shown, name), {}).get("how") == "replaced"

    def fields(self) -> Json:
        return {"applied": _in_order(self._applied), "not_applied": _in_order(self._refused)}


def _in_order(rows: dict[tuple[str, str], Json]) -> list[Json]:
    return sorted(rows.values(), key=lambda row: (row["file"], row["line"] or 0))
