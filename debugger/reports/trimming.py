"""Fits a report into a budget, keeping the cause in sight.

A protocol reply shares its budget evenly among its fields. A report is deeper, and what matters in it is known: the
message, the first frames and the first failures. So one number, the detail, sets how much of each part is kept, by the
tables below, and `budget.within` finds the greatest detail that fits. Unlike in a protocol reply, each object in a
report counts what is missing from it in a `cut` of its own.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from langdebug.protocol.budget import ELLIPSIS, fit, note_cut, within
from langdebug.protocol.rules.value_text import start_of
from langdebug.protocol.text.renderer import Renderer
from langdebug.protocol.wire import DEFAULT_BUDGET, STREAMS, Json, encode, without_surrogates

# For the text of one crash, hang or failure.
TEXT_BUDGET = 3000

# By field: how many rows are always kept, and how many more for each unit of detail.
_ROWS = {
    "locals": (3, 0.5),
    "call_stack": (3, 0.25),
    "hits": (3, 8.0),
    "failures": (3, 1.0),
    "test_failures": (1, 0.2),
    "also": (1, 0.2),
    "flaky": (3, 0.5),
    "suspects": (0, 3.0),
    "test_lines": (2, 0.6),
    "threads": (3, 0.3),
    "tasks": (3, 0.3),
    "processes": (3, 0.3),
    "members": (1, 0.2),
    "swallowed": (1, 0.1),
    "frames": (2, 0.1),
    "exit_call": (1, 0.1),
    "warnings": (1, 0.2),
    "logs": (3, 2.0),
    "running": (2, 0.5),
    "waiting": (1, 0.5),
}
# The same for characters.
_TEXTS = {
    "message": (200, 25.0),
    "stdout": (100, 15.0),
    "stderr": (100, 15.0),
    "text": (100, 5.0),
    "source": (100, 5.0),
    "note": (160, 5.0),
}
_OTHER_TEXTS = (40, 5.0)
# These texts are of no use in part.
_WHOLE = frozenset(
    {"file", "test", "function", "expr", "at", "waits_in", "no_changes", "no_calls", "why", "scratch", "callers"}
    | {"evidence", "outcome", "after", "polluter", "path", "stopped", "kind", "how", "interpreter", "held_by"}
    | {"inside", "imprecise", "output"}
)
# The keys of these are the program's, and mean nothing to us.
BY_THE_PROGRAMS_NAMES = frozenset(
    {"locals", "evals", "eval_errors", "args", "attributes", "unchanged", "changing", "counts", "values", "sizes"}
    | {"unmentioned"}
)
_DETAILED_FAILURES = (1, 0.12)
# The first failures are given in full. The later ones keep only these fields.
_OF_A_BRIEF_FAILURE = (
    *("test", "phase", "message", "exception", "file", "line", "function"),
    *("suspects", "pollution", "also"),
)
_OF_A_BRIEF_SUSPECT = ("file", "function", "line", "evidence", "source")
_LAST_CALLS = (1, 0.3)
_LISTED_LINES = (0, 8.0)
_LEAST_SHARE = 200


class Report(NamedTuple):
    document: Json
    text: str


def fitted(document: Json, renderer: Renderer[Any], as_json: bool, budget: int | None = None) -> Report:
    """The chosen form is under `budget` bytes."""
    if budget is None:
        causes = len(document.get("failures", ())) + ("hang" in document)
        budget = DEFAULT_BUDGET if as_json else min(TEXT_BUDGET * max(causes, 1), DEFAULT_BUDGET)

    def size(part: Mapping[str, object]) -> int:
        return len(encode(part) if as_json else renderer.text(part).encode())

    whole = without_surrogates(document)
    least = shown = within(whole, budget, size, lambda detail: _trimmed(whole, detail), most=budget)
    if size(shown) >= budget:  # Even the least detail is too much, so the protocol's blunter way has to do.
        shown = within(least, budget, size, lambda extra: fit(least, _LEAST_SHARE + extra), most=2 * budget)
    return Report(shown, renderer.text(shown))


def _allowed(rule: tuple[int, float], detail: int) -> int:
    return rule[0] + int(rule[1] * detail)


def _trimmed(row: Json, detail: int) -> Json:
    kept: Json = {}
    cut = dict(row.get("cut", {}))
    dropped_calls = 0
    for name, value in row.items():
        missing = 0
        if name in STREAMS and isinstance(value, str):
            kept[name] = value[-_allowed(_TEXTS[name], detail) :]
            missing = len(value.encode()) - len(kept[name].encode())
        elif name in _ROWS and value and isinstance(value, list | dict):
            most = _allowed(_ROWS[name], detail)
            first: Any = dict(list(value.items())[:most]) if isinstance(value, dict) else value[:most]
            kept[name] = _shortened(name, _briefer(first, detail) if name == "failures" else first, detail)
            missing = len(value) - len(first)
        elif name == "calls":
            calls = value[-_allowed(_LAST_CALLS, detail) :]
            kept[name] = _shortened(name, calls, detail)
            dropped_calls = len(value) - len(calls)
        elif name == "listing":
            nearest = sorted(value, key=lambda each: abs(each["line"] - row["line"]))[: _allowed(_LISTED_LINES, detail)]
            kept[name] = _shortened(name, [each for each in value if each in nearest], detail)
            missing = len(value) - len(nearest)
        elif name != "cut":
            kept[name] = _shortened(name, value, detail)
        cut[name] = cut.get(name, 0) + missing
    if dropped_calls:
        counter = "more_calls" if "args" in row else "earlier_calls"
        kept[counter] = kept.get(counter, 0) + dropped_calls
    note_cut(kept, cut)
    return kept


def _shortened(name: str, value: Any, detail: int) -> Any:
    if isinstance(value, str):
        most = _allowed(_TEXTS.get(name, _OTHER_TEXTS), detail)
        return value if name in _WHOLE or len(value) <= most + 1 else start_of(value, most) + ELLIPSIS
    if isinstance(value, list):
        return [_shortened(name, each, detail) for each in value]
    if isinstance(value, dict) and name in BY_THE_PROGRAMS_NAMES:
        return {key: _shortened("message" if "eval" in name else "", text, detail) for key, text in value.items()}
    return _trimmed(value, detail) if isinstance(value, dict) else value


def _briefer(failures: list[Json], detail: int) -> list[Json]:
    """The later failures keep only their message and place, and `cut` counts their other fields."""
    detailed = _allowed(_DETAILED_FAILURES, detail)
    brief = []
    for row in failures[detailed:]:
        kept = {name: row[name] for name in _OF_A_BRIEF_FAILURE if name in row}
        if row.get("context", {}).get("frame"):  # It was raised in a library, and the project's line says more.
            kept["context"] = {**row["context"], "lines": []}
        if kept.get("suspects"):
            first, *others = kept["suspects"]
            kept["suspects"] = [{name: first[name] for name in _OF_A_BRIEF_SUSPECT if name in first}]
            note_cut(kept, {"suspects": len(others)})
        note_cut(kept, {"fields": len(row.keys() - kept.keys())})
        brief.append(kept)
    return [*failures[:detailed], *brief]
