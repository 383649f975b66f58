"""Sums up a runaway recursion: its cycle of functions, and whether their arguments get anywhere."""

from __future__ import annotations

from ..control.stacks import line_of
from ..cpython.variables import variables_of
from ..values.fingerprint import Fingerprint
from ..values.formatting import describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..control.stops import Entry
    from ..program.files import Files

    Round = dict[str, tuple[Fingerprint, str]]

_FEWEST_REPEATS = 3
_COMPARED_CALLS = 6
_VALUE_LIMIT = 60
_LONGEST_CYCLE = 8
_MOST_NAMED = 6


def summarise_recursion(entries: list[Entry], files: Files) -> dict[str, Any] | None:
    """`entries` are innermost first, and settled."""
    calls: dict[int, list[int]] = {}
    for number, entry in enumerate(entries):
        calls.setdefault(id(entry[0].f_code), []).append(number)
    most = max(map(len, calls.values()), default=0)
    if most < _FEWEST_REPEATS:
        return None
    # Of the functions in the cycle, the project's own say most.
    cycling = [numbers for numbers in calls.values() if len(numbers) >= max(most // 8, _FEWEST_REPEATS)]
    numbers = max(cycling, key=lambda each: (files.of_frame(entries[each[0]][0]).is_project, len(each)))
    cycle = [entry[0].f_code.co_name for entry in reversed(entries[numbers[1] + 1 : numbers[2] + 1])]
    if len(cycle) > _LONGEST_CYCLE:
        cycle[_LONGEST_CYCLE:] = [f"… +{len(cycle) - _LONGEST_CYCLE}"]
    code = entries[numbers[0]][0].f_code
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + bin(code.co_flags & 0xC).count("1")]
    # The innermost call may not have got as far as the others.
    calls_in_order = [variables_of(entries[number][0]) for number in reversed(numbers[1 : _COMPARED_CALLS + 1])]
    trend, facts = compare_rounds(
        [sample({name: each[name] for name in names if name in each}) for each in calls_in_order]
    )
    return {
        "function": code.co_name,
        "file": files.named(code.co_filename).shown,
        "line": line_of(entries[numbers[1]]),
        "cycle": cycle,
        "repeat": len(numbers),
        **trend,
        "message": f"{' > '.join([*cycle, cycle[0]])}: {', '.join([f'{len(numbers)} repeats', *facts])}",
    }


def sample(variables: dict[str, Any]) -> Round:
    return {name: (Fingerprint(value), describe(value, _VALUE_LIMIT)) for name, value in variables.items()}


def compare_rounds(rounds: list[Round]) -> tuple[dict[str, Any], list[str]]:
    """Which variables stay the same over rounds of a loop or recursion, oldest first: as fields, and in words."""
    unchanged, changing = {}, {}
    for name in rounds[-1] if len(rounds) > 1 else ():
        seen = [each[name] for each in rounds if name in each]
        if len({fingerprint.digest for fingerprint, _ in seen}) > 1:
            changing[name] = [text for _, text in seen[-3:]]
        elif len(seen) == len(rounds) and not seen[0][0].is_partial:
            unchanged[name] = seen[0][1]
    same = ", ".join(f"{name}={text}" for name, text in list(unchanged.items())[:_MOST_NAMED])
    facts = [f"{same} unchanged"] if same else []
    facts += [f"{name} goes {' then '.join(texts)}" for name, texts in list(changing.items())[:_MOST_NAMED]]
    return {"unchanged": unchanged, "changing": changing}, facts
