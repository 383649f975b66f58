"""Replies as the tables, trees and charts that a cell displays. Every text of the program's goes through `_text`."""

import html
import math
from collections.abc import Iterable, Sequence

from langdebug.protocol.replies.dumps import Dumped
from langdebug.protocol.replies.profiles import CostlyLine, TimeSpent
from langdebug.protocol.replies.recordings import HistoryReply, WhyReply
from langdebug.protocol.text.parts import words
from langdebug.protocol.text.safety import printable

_COLOUR = "#4c8ed9"
_WIDTH, _HEIGHT, _MARGIN = 520, 120, 8
_BAR_PIXELS = 160
_FEWEST_POINTS = 3


def chain(reply: WhyReply) -> str | None:
    rows = [
        (
            _text(f"{step.file}:{step.line}"),
            _code(step.source),
            _code(words(step.expr, step.value, between=" = ")),
            _text(words(step.skipped and f"after {step.skipped} steps left out", step.when, step.note, between="; ")),
        )
        for step in reply.chain
    ]
    table = _table(("where", "statement", "value", "note"), rows)
    return table + _notes(reply.partial, reply.incomplete) if rows else None


def history(reply: HistoryReply) -> str | None:
    rows = [
        (
            _text(words(each.file, each.line, between=":") or "unknown"),
            _code("unbound" if each.value is None else each.value),
            _text(words(each.skipped and f"after {each.skipped} changes left out", each.uncertain, between="; ")),
        )
        for each in reply.changes
    ]
    if not rows:
        return None
    table = f'<div style="max-height:20em;overflow:auto">{_table(("where", "value", "note"), rows)}</div>'
    cut = reply.cut.get("changes") and f"{reply.cut['changes']} more changes are not shown."
    return _line_chart(reply) + table + _notes(reply.partial, reply.incomplete, cut)


def heap(reply: Dumped) -> str | None:
    if reply.objects:
        trees = [
            _tree(f"{each.value}, {each.bytes:,} bytes, held by", [each.held_by or "nothing known", *each.also_held_by])
            for each in reply.objects
        ]
        return "".join(trees)
    kinds = reply.types or []
    most = max((abs(each.bytes) for each in kinds), default=0)
    rows = [
        (_code(each.name), f"{each.count:,}", f"{each.bytes:,}", _bar(each.bytes, most), _code(each.held_by or ""))
        for each in kinds
    ]
    unmeasured = reply.unmeasured and f"Native memory is not counted for {', '.join(reply.unmeasured)}."
    table = _table(("type", "objects", "bytes", "", "held by" * any(each.held_by for each in kinds)), rows)
    return table + _notes(reply.message, unmeasured) if rows else None


def profile(spent: TimeSpent) -> str:
    def row(activity: str, each: CostlyLine) -> Sequence[str]:
        source = _tree(each.source or "", each.callers) if each.callers else _code(each.source or "")
        sizes = (f"{name} holds {size:,}" for name, size in each.sizes.items())
        notes = _text(words(each.inside and f"in {each.inside}", *sizes, between="; "))
        return (
            _text(f"{each.file}:{each.line}"),
            source,
            f"{each.seconds:.2f} s {activity}",
            _bar(each.seconds, most),
            notes,
        )

    most = max((each.seconds for each in (*spent.running, *spent.waiting)), default=0)
    rows = [*(row("running", each) for each in spent.running), *(row("waiting", each) for each in spent.waiting)]
    whole = f"{spent.seconds:.2f} s, from {spent.samples} samples."
    return _table(("where", "line", "time", "", "note"), rows) + _notes(whole, spent.imprecise)


def _line_chart(reply: HistoryReply) -> str:
    """Nothing unless every value is a number. The changes that were left out keep their room."""
    points: list[tuple[int, float]] = []
    try:
        for each in reply.changes:
            points.append(((points[-1][0] + 1 if points else 0) + each.skipped, float(each.value or "")))
    except ValueError:
        return ""
    low, high = min(value for _, value in points), max(value for _, value in points)
    if len(points) < _FEWEST_POINTS or not all(math.isfinite(value - low) for _, value in points):
        return ""

    def pixels(number: int, value: float) -> str:
        across, up = number / points[-1][0], (value - low) / (high - low or 1)
        return f"{_MARGIN + across * (_WIDTH - 2 * _MARGIN):.1f},{_HEIGHT - _MARGIN - up * (_HEIGHT - 2 * _MARGIN):.1f}"

    line = (
        f'<polyline fill="none" stroke="{_COLOUR}" stroke-width="2" points="{" ".join(pixels(*p) for p in points)}"/>'
    )
    labels = [
        f'<text x="{_WIDTH}" y="{y}" font-size="11" fill="currentColor">{value:.6g}</text>'
        for y, value in ((2 * _MARGIN, high), (_HEIGHT - _MARGIN, low))
    ]
    size = f'width="{_WIDTH + 80}" height="{_HEIGHT}"'
    return f'<svg role="img" aria-label="the values" {size}>{line}{"".join(labels)}</svg>'


def _text(text: str) -> str:
    """Jupyter would typeset what stands between dollar signs, unless its element opts out as `_table`'s does."""
    return html.escape(printable(text))


def _code(text: str) -> str:
    return f'<code style="white-space:pre-wrap;background:none">{_text(text)}</code>'


def _bar(value: float, most: float) -> str:
    width = _BAR_PIXELS * abs(value) / (most or 1)
    return f'<div style="height:1em;width:{width:.0f}px;background:{_COLOUR}"></div>'


def _tree(root: str, branches: Iterable[str]) -> str:
    items = "".join(f"<li>{_code(each)}</li>" for each in branches)
    return f"<details open><summary>{_code(root)}</summary><ul>{items}</ul></details>"


def _table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align:left">{each}</{tag}>' for each in cells) + "</tr>"

    body = "".join(row("td", each) for each in rows)
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><thead>{row("th", titles)}</thead><tbody>{body}</tbody></table>'
    )


def _notes(*texts: object) -> str:
    return "".join(f'<p class="tex2jax_ignore mathjax_ignore">{_text(str(each))}</p>' for each in texts if each)
