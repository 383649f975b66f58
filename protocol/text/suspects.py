"""A failure's suspects as text: the first as it ran, and the others briefly."""

from collections.abc import Iterator

from langdebug.protocol.replies.testing import ListedLine, Rerun, ShownCall, Suspect
from langdebug.protocol.text.parts import indented, words
from langdebug.protocol.text.safety import one_line
from langdebug.protocol.text.testing import outcome_text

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
    first = suspects[0] if suspects else None
    if rerun is not None:
        yield rerun_text(rerun) + "; the values below are from that run" * bool(first and first.call)
    if first is None:
        return
    yield words(f"suspect: {_place(first)}", f"({first.evidence})")
    yield from indented(_details(first))
    if suspects[1:]:
        yield "other suspects:"
    for other in suspects[1:]:
        yield from indented([words(f"{_place(other)}:", other.source, f" ({other.evidence})")])
        yield from indented(indented(_old_lines(other)))


def _place(suspect: Suspect) -> str:
    return f"{suspect.file}:{suspect.line} in {suspect.function.replace('.<locals>', '')}"


def _details(suspect: Suspect) -> Iterator[str]:
    if suspect.call is not None:
        yield from _call(suspect.function.rpartition(".")[2], suspect.call)
    if not suspect.listing and suspect.source:
        yield one_line(f"{suspect.line}: {suspect.source}")
    if any(row.ran for row in suspect.listing):
        yield f"| marks the lines that ran in {'this call' if suspect.call else 'the test'}"
    width = max((len(str(row.line)) for row in suspect.listing), default=0)
    for row in suspect.listing:
        yield from ["…"] * row.after_fold
        yield _line(row, width)
    if missing := suspect.cut.get("listing"):
        yield f"… {missing} more lines"
    yield from _old_lines(suspect)


def _call(name: str, call: ShownCall) -> Iterator[str]:
    which = "" if call.of == 1 else f"call {call.number} of {call.of or 'very many'}: "
    arguments = ", ".join(f"{name}={text}" for name, text in call.args.items())
    yield one_line(f"{which}{name}({arguments}){outcome_text(call)}")
    if call.diverged:
        yield "this call ran lines that did not run the first time"
    if call.partial:
        yield "it ran so long that its later values are left out"


def _line(row: ListedLine, width: int) -> str:
    values = "; ".join(f"{name} = {', '.join(texts)}" for name, texts in row.values.items())
    remark = words(row.times and f"×{row.times}", values)
    return one_line(f"{row.line:>{width}}{'|' if row.ran else ' '} {row.text}{f'  ← {remark}' if remark else ''}")


def _old_lines(suspect: Suspect) -> Iterator[str]:
    yield from (one_line(f"was: {text}") for text in suspect.was)
    if missing := suspect.cut.get("was"):
        yield f"was: … {missing} more lines"
