"""The words that a test shares with the functions that it ran. People name a test for the code that it is about."""

import ast
import math
import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import TypeVar

from langdebug.debugger.reports.suspects.functions import Function
from langdebug.protocol.definitions import parse_source

Key = TypeVar("Key")

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# Python's keywords that nearly all code has, and the small words of English.
_MEANINGLESS = frozenset(
    "test tests self cls assert def return if else elif for in is not and or as with from "  # noqa: SIM905
    "the an of to it on at by be we that this should".split()
)
_CHECKING = re.compile(r"assert|check|valid|verify", re.IGNORECASE)


@lru_cache(maxsize=1 << 15)
def words_in(text: str) -> frozenset[str]:
    """Split at case and at all but letters, in lower case, and singular."""
    lowered = {word.lower() for word in _WORD.findall(text) if len(word) > 1}
    return frozenset(map(_singular, lowered - _MEANINGLESS))


def spellings(text: str) -> dict[str, str]:
    """Each of `words_in` as the text has it, since the singular of `alias` is no word."""
    return {_singular(word.lower()): word.lower() for word in _WORD.findall(text)}


def _singular(word: str) -> str:
    if len(word) <= 3 or word.endswith(("ss", "us")):
        return word
    return f"{word[:-3]}y" if word.endswith("ies") else re.sub("(?<=ss)es$|s$", "", word)


def overlaps(wanted: Mapping[str, float], texts: Mapping[Key, frozenset[str]]) -> dict[Key, dict[str, float]]:
    """For each text, the wanted words that it has, with weights that add up to less than 1.

    A word counts for more, the fewer of the texts have it. The weights are shares of all that any text has, and of one
    more rare word, so that a single chance word does not look like a perfect match.
    """
    shared = {key: words & wanted.keys() for key, words in texts.items()}
    counts = Counter(word for words in shared.values() for word in words)
    weights = {word: wanted[word] * math.log((1 + len(texts)) / count) for word, count in counts.items()}
    total = math.fsum(weights.values()) + math.log(1 + len(texts))
    return {key: {word: weights[word] / total for word in words} for key, words in shared.items()}


def failing_part(test: Function, line: int) -> range:
    """The lines from the test's last check before `line` to the end of the statement there.

    Only the test's own function is parsed, because its file may be very long.
    """
    texts = [test.source.line(number) for number in test.lines]
    is_indented = texts[0][:1].isspace()
    tree = parse_source(["if True:" if is_indented else "", *texts])
    statements = [node for node in ast.walk(tree) if isinstance(node, ast.stmt)] if tree else []
    spans = {node: range(node.lineno + test.first - 2, (node.end_lineno or 0) + test.first - 1) for node in statements}
    failed = min((node for node in spans if line in spans[node]), key=lambda node: len(spans[node]), default=None)
    if failed is None:
        return range(test.first, line + 1)
    checks = [span.stop for node, span in spans.items() if span.stop <= spans[failed].start and _checks(node, failed)]
    return range(max(checks, default=test.first), spans[failed].stop)


def _checks(statement: ast.stmt, failed: ast.stmt) -> bool:
    called = _called(statement)
    return isinstance(statement, ast.Assert) or bool(called and (called == _called(failed) or _CHECKING.search(called)))


def _called(statement: ast.stmt) -> str | None:
    is_call = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
    return ast.unparse(statement.value.func) if is_call else None  # type: ignore[attr-defined]
