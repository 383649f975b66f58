"""The words that a test shares with the functions that it ran. People name a test for the code that it is about."""

import ast
import math
import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple, TypeVar

from langdebug.debugger.reports.suspects.functions import Function
from langdebug.protocol.definitions import parse_source

Key = TypeVar("Key")

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_MEANINGLESS = frozenset({"test", "self", "assert"})
_CHECKING = re.compile(r"assert|check|valid|verify", re.IGNORECASE)


def words_in(text: str) -> frozenset[str]:
    """Split at case and at all but letters, in lower case, and without a plural's `s`."""
    lowered = {word.lower() for word in _WORD.findall(text) if len(word) > 1}
    return frozenset(word.removesuffix("s") if len(word) > 3 else word for word in lowered) - _MEANINGLESS


class Overlap(NamedTuple):
    """`share` is 1 for the text that has most in common with the test. `words` has each shared word's weight."""

    share: float
    words: dict[str, float]


def overlaps(wanted: frozenset[str], texts: Mapping[Key, frozenset[str]]) -> dict[Key, Overlap]:
    """A word counts for more, the fewer of the texts have it."""
    shared = {key: words & wanted for key, words in texts.items()}
    counts = Counter(word for words in shared.values() for word in words)
    weights = {word: math.log((1 + len(texts)) / count) for word, count in counts.items()}
    totals = {key: math.fsum(weights[word] for word in words) for key, words in shared.items()}
    best = max(totals.values(), default=0) or 1
    return {key: Overlap(totals[key] / best, {word: weights[word] for word in shared[key]}) for key in texts}


class FailingPart(NamedTuple):
    """The lines of the statement that failed, and of all that its test did since it last checked anything."""

    statement: range
    since_last_check: range


def failing_part(test: Function, line: int) -> FailingPart:
    """Only the test's own function is parsed, because its file may be very long."""
    texts = [test.source.line(number) for number in test.lines]
    is_indented = texts[0][:1].isspace()
    tree = parse_source(["if True:" if is_indented else "", *texts])
    statements = [node for node in ast.walk(tree) if isinstance(node, ast.stmt)] if tree else []
    spans = {node: range(node.lineno + test.first - 2, (node.end_lineno or 0) + test.first - 1) for node in statements}
    failed = min((node for node in spans if line in spans[node]), key=lambda node: len(spans[node]), default=None)
    if failed is None:
        return FailingPart(range(line, line + 1), range(test.first, line + 1))
    checks = [span.stop for node, span in spans.items() if span.stop <= spans[failed].start and _checks(node, failed)]
    return FailingPart(spans[failed], range(max(checks, default=test.first), spans[failed].stop))


def _checks(statement: ast.stmt, failed: ast.stmt) -> bool:
    called = _called(statement)
    return isinstance(statement, ast.Assert) or bool(called and (called == _called(failed) or _CHECKING.search(called)))


def _called(statement: ast.stmt) -> str | None:
    is_call = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
    return ast.unparse(statement.value.func) if is_call else None  # type: ignore[attr-defined]
