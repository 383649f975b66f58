"""Chains: where a value came from, and why a line did not run."""

from typing import Annotated, Literal

from langdebug.protocol.replies.base import Row
from langdebug.protocol.wire import doc

StepKind = Literal[
    "use",
    "raise",
    "assignment",
    "store",
    "change",
    "loop",
    "argument",
    "parameter",
    "return",
    "yield",
    "branch",
    "exit",
    "not_run",
    "not_called",
]
EndKind = Literal["literal", "input", "default", "library", "code", "unknown"]


class Step(Row, kw_only=True):
    """One step of a chain: `expr` had `value` because of this statement. Each step explains the one before it."""

    kind: Annotated[StepKind, doc("What the statement did. `exit` left a block or a function early.")]
    expr: Annotated[str | None, doc("The value's name where it was used, or a branch's condition.")] = None
    value: Annotated[str | None, doc("Its text. Absent if the recording does not have it.")] = None
    file: Annotated[str, doc("The statement's file.")]
    line: Annotated[int, doc("Its first line.")]
    function: Annotated[str, doc("The function that it is in.")]
    source: Annotated[str, doc("Its text.")]
    position: Annotated[int | None, doc("Where it began to run, for `goto`.")] = None
    values: Annotated[dict[str, str], doc("The operands that went into the value, where they are known.")] = {}
    when: Annotated[str | None, doc("The condition under which the statement ran, and how it came out.")] = None
    note: Annotated[str | None, doc("Which operand was followed, or how the chain ends.")] = None
    chose: Annotated[bool, doc("Several operands could be the cause, and the next step is only one of them.")] = False
    skipped: Annotated[int, doc("How many steps were left out before this one. Plain copies are not counted.")] = 0
    end: Annotated[
        EndKind | None, doc("On the last step: the kind of origin. `code` means that no value decided it.")
    ] = None


Chain = Annotated[list[Step], doc("At most eight steps, from the question back to the origin.")]
