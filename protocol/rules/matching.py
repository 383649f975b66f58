"""Which names the `match` field of `dump` chooses."""

from __future__ import annotations


def is_match(name: str, pattern: str | None) -> bool:
    """Whether the name contains the text. A pattern with `*` or `?` must match all of the name, or its last part."""
    if pattern is None or not set(pattern) & set("*?"):
        return pattern is None or pattern.lower() in name.lower()
    return _glob(name, pattern) or _glob(name.rpartition(".")[2], pattern)


def _glob(name: str, pattern: str) -> bool:
    reached = {0}
    for symbol in pattern:
        if symbol == "*":
            reached = set(range(min(reached, default=len(name) + 1), len(name) + 1))
        else:
            reached = {index + 1 for index in reached if index < len(name) and symbol in ("?", name[index])}
    return len(name) in reached
