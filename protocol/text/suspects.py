"""A failure's suspects as text: the first as it ran, and the others briefly."""

from collections.abc import Iterator

from langdebug.protocol.replies.testing import ListedLine, Rerun, ShownCall, Suspect
from langdebug.protocol.text.parts import indented, words
from langdebug.protocol.text.safety import one_line
from langdebug.protocol.text.testing import outcome_text

_FEW_EMPTY = 3
_OUTCOMES = {
    "same": "it failed in the same way",
    "different": "it failed in another way",
    "passed": "it passed",
    "timeout": "it ran out of time",
    "not_run": "it was skipped or not found",
}


def rerun_text(rerun: Rerun) -> str:
    how = f"after {len(rerun.after)} of the other failed tests" if rerun.after else "alone"
    outcome = "it failed at the same line" if rerun.outcome == "same" and rerun.message else _OUTCOMES[rerun.outcome]
    return words(f"run again {how}, {outcome}", rerun.message, between=": ")


def suspects_text(suspects: list[Suspect], rerun: Rerun | None) -> Iterator[str]:
    has_values = any(each.call for each in suspects)
    if rerun is not None:
        yield rerun_text(rerun) + "; the values below are from that run" * has_values
    for number, suspect in enumerate(suspects):
        yield from ["other suspects:"] * (number == 1)
        place = f"{suspect.file}:{suspect.line} in {suspect.function.replace('.<locals>', '')}"
        if number == 0:
            yield one_line(f"suspect: {place} ({suspect.evidence})")
            yield from indented(_as_it_ran(suspect, explains=True))
        elif suspect.listing:
            yield from indented([one_line(f"{place} ({suspect.evidence})"), *indented(_as_it_ran(suspect))])
        else:
            head = words(f"{place}:", suspect.source, f" ({suspect.evidence})")
            yield from indented([head, *indented(_old_lines(suspect))])


def _as_it_ran(suspect: Suspect, explains: bool = False) -> Iterator[str]:
    if suspect.call is not None:
        yield from _call(suspect.function.rpartition(".")[2], suspect.call)
    if explains and any(row.ran for row in suspect.listing):
        yield f"| marks the lines that ran in {'this call' if suspect.call else 'the test'}"
    width, times = max((len(str(row.line)) for row in suspect.listing), default=0), 0
    for row in suspect.listing:
        yield from ["…"] * row.after_fold
        yield _line(row, width, times)
        yield from _old_lines(suspect) if row.line == suspect.line else ()
        times = row.times if row.ran else times
    if all(row.line != suspect.line for row in suspect.listing):
        yield from [one_line(f"{suspect.line}: {suspect.source}")] if suspect.source else []
        yield from _old_lines(suspect)
    if suspect.listing and (missing := suspect.cut.get("listing")):
        yield f"… {missing} more lines"


def _call(name: str, call: ShownCall) -> Iterator[str]:
    which = "" if call.of == 1 else f"call {call.number} of {call.of or 'very many'}: "
    # The part of a large `self` that fits is seldom the part that matters, and the lines below give what they read.
    shown = {name: "self" if name == "self" and "…" in text else f"{name}={text}" for name, text in call.args.items()}
    empty = [name for name, text in call.args.items() if text == "None"]
    if len(empty) > _FEW_EMPTY:
        shown = {name: text for name, text in shown.items() if name not in empty} | {"": f"{len(empty)} more are None"}
    yield one_line(f"{which}{name}({', '.join(shown.values())}){outcome_text(call)}")
    if call.unmentioned:
        yield one_line(
            f"its source does not name: {', '.join(f'self.{name} = {text}' for name, text in call.unmentioned.items())}"
        )
    if call.diverged:
        yield "this call ran lines that did not run the first time"
    if call.partial:
        yield "it ran so long that its later values are left out"


def _line(row: ListedLine, width: int, times_before: int) -> str:
    """How often a line ran is given only where that differs from the last line that ran."""
    values = "; ".join(f"{name} = {', '.join(texts)}" for name, texts in row.values.items())
    remark = words(row.times not in (0, times_before) and f"×{row.times}", values)
    return one_line(f"{row.line:>{width}}{'|' if row.ran else ' '} {row.text}{f'  ← {remark}' if remark else ''}")


def _old_lines(suspect: Suspect) -> Iterator[str]:
    yield from (one_line(f"was: {text}") for text in suspect.was)
    if missing := suspect.cut.get("was"):
        yield f"was: … {missing} more lines"
