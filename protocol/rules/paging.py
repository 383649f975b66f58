"""Which rows of a long list a reply holds, given the request's `start`, `count` and `budget`."""

from __future__ import annotations

# Few rows take fewer bytes than this, so a budget bounds how many rows are worth making.
SMALLEST_ROW = 40


class Page:
    """`rows` is the slice to show, and `missing` counts the rows after it."""

    def __init__(self, start: int, stop: int, missing: int = 0) -> None:
        self.rows = slice(start, stop)
        self.missing = missing

    def cut(self, name: str) -> dict[str, int]:
        """The reply's `cut`, for a list in the field `name`. It is empty if no rows follow the page."""
        return {name: self.missing} if self.missing else {}


def page_of(total: int, start: int, count: int | None, budget: int | None = None) -> Page:
    """The page that a request asks for. Without a `count` it runs to the end, or as far as `budget` could hold."""
    count = count or total
    if budget is not None:
        count = min(count, budget // SMALLEST_ROW + 1)
    return Page(start, start + count, max(total - start - count, 0))


def page_of_source(
    total: int, line: int | None, context: int, start: int, count: int | None, budget: int | None = None
) -> Page:
    """The `context` lines on each side of `line`. With `start` or `count`, or no line, it counts from the top."""
    if not line or start or count:
        return page_of(total, start, count, budget)
    return Page(max(line - 1 - context, 0), line + context)
