"""Hit conditions, whose form DAP leaves open. We take debugpy's: `5`, `== 5`, `> 5`, `>= 5`, `< 5`, `<= 5`, `% 5`."""

import re
from dataclasses import dataclass

from langdebug.protocol.errors import ProtocolError

_FORM = re.compile(r"\s*(==|>=|<=|>|<|%)?\s*([0-9]{1,15})\s*")
_HINT = "Use a number, alone or after ==, >, >=, <, <= or %."


@dataclass(frozen=True)
class HitCondition:
    first: int = 1
    # How many times it stops in all; None is for ever.
    most: int | None = None
    # After each stop it counts to `first` again.
    repeats: bool = False

    @property
    def once(self) -> bool:
        """Whether the session's breakpoint is to end at its first stop."""
        return self.most == 1 or self.repeats


def parse_hits(text: str | None, is_logpoint: bool) -> HitCondition:
    """Reads a hit condition, or raises ProtocolError. No text means every hit."""
    if not text or text.isspace():
        return HitCondition()
    match = _FORM.fullmatch(text)
    if match is None:
        raise ProtocolError("bad_condition", f"`{text[:60]}` is not a hit condition.", _HINT)
    number = int(match[2])
    hits = {
        "==": HitCondition(number, most=1),
        ">=": HitCondition(max(number, 1)),
        ">": HitCondition(number + 1),
        "<=": HitCondition(most=number),
        "<": HitCondition(most=number - 1),
        "%": HitCondition(number, repeats=True),
    }[match[1] or "=="]
    if hits.first < 1 or (hits.most is not None and hits.most < 1):
        raise ProtocolError("bad_condition", f"The hit condition `{text.strip()}` is never true.", "Hits count from 1.")
    if is_logpoint and (hits.repeats or hits.most not in (None, 1)):
        # The rest are counted at stops, which a logpoint does not make.
        raise ProtocolError("unsupported", "A logpoint cannot count with <, <= or %.", "Use ==, > or >=.")
    return hits
