"""The change that a watch stopped for, as text."""

from collections.abc import Iterator

from langdebug.protocol.replies.causes import WatchHit
from langdebug.protocol.text.parts import place, words


def watch(hit: WatchHit) -> Iterator[str]:
    change = f"{hit.expr} changed from {hit.old} to {hit.new}"
    yield words(f"watch {hit.id}:", change, place(hit) and f"at {place(hit)}")
