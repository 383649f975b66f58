"""The change that a watch stopped for, as text."""

from collections.abc import Iterator

from langdebug.protocol.replies.causes import Candidate, ChangedPart, WatchHit
from langdebug.protocol.text.parts import indented, place, words


def watch(hit: WatchHit) -> Iterator[str]:
    """The change and its line, and under them the parts that changed and any doubts."""
    is_past_the_text = hit.old == hit.new and hit.parts
    change = f"{hit.expr} changed" if is_past_the_text else f"{hit.expr} changed from {hit.old} to {hit.new}"
    yield words(f"watch {hit.id}:", change, place(hit) and f"at {place(hit)}")
    details = [*map(_part, hit.parts), *["… and more"] * hit.more_parts]
    if hit.uncertain:
        details.append(f"uncertain: {hit.uncertain}")
    details += map(_candidate, hit.candidates)
    if hit.more_candidates:
        details.append(f"… +{hit.more_candidates} more suspects")
    yield from indented([*details, *([hit.unseen] if hit.unseen else [])])


def _part(part: ChangedPart) -> str:
    if part.old is None or part.new is None:
        return f"{part.path} was removed: {part.old}" if part.new is None else f"{part.path} was added: {part.new}"
    return f"{part.path} went from {part.old} to {part.new}"


def _candidate(candidate: Candidate) -> str:
    where = words(place(candidate) or "library code", candidate.thread and f"on {candidate.thread}")
    return words(f"suspect: {where}", candidate.source, between=": ")
