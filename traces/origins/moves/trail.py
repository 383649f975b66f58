"""What a chain is made of while it is being followed: the lead that points on, and the hops behind it."""

import ast
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, Literal, NamedTuple

from langdebug.protocol.replies.origins import EndKind, StepKind
from langdebug.traces.origins.reading.execution import Execution
from langdebug.traces.origins.reading.timeline import Timeline
from langdebug.traces.origins.reading.values import UNKNOWN, Part, Path
from langdebug.traces.store.catalogue import Code


class Origin(Exception):
    """Raised where a chain ends. `note` says how, as a sentence."""

    def __init__(self, kind: EndKind, note: str | None = None) -> None:
        self.kind = kind
        self.note = note


@dataclass(frozen=True)
class Lead:
    """`value` is what we follow. It is what `node` gave in `run` or, with a `path`, that part of what it gave.

    `changes` says whose changes in place count as making the value: a container's do, unless only its type is in
    question. `truth` is known for a condition. `column` is the column in which a missing value is followed.
    """

    run: Execution
    node: ast.expr | ast.AugAssign
    value: Any = UNKNOWN
    path: Path = ()
    changes: Literal["none", "containers", "objects"] = "containers"
    truth: bool | None = None
    follows_gap: bool = False
    column: object = None
    # For a string: the first character in which it differs from what was expected.
    offset: int | None = None
    # The same for all the leads of one value, so that the hops can be told it if it only becomes known further back.
    identity: object = field(default_factory=object)

    def passed_to(self, node: ast.expr, *parts: Part) -> "Lead":
        """The same value, which is these parts of another expression of the statement."""
        return replace(self, node=node, path=(*parts, *self.path))

    def made_from(self, node: ast.expr, run: Execution | None = None, truth: bool | None = None) -> "Lead":
        """Another value, which went into this one."""
        run = run or self.run
        return Lead(run, node, run.value(node), truth=truth)

    @property
    def text(self) -> str:
        node = self.node.target if isinstance(self.node, ast.AugAssign) else self.node
        return self.run.outline.text(node) + "".join(part.text for part in self.path)


class Worth(IntEnum):
    """Which hops are shown when there are too many. A copy is shown only at either end of the chain."""

    COPY = 0
    RELAY = 1
    STORE = 2
    WORK = 3
    CAUSE = 4


class Place(NamedTuple):
    """A line of the source, for a hop that has no execution."""

    file: str
    line: int
    function: str
    source: str


@dataclass
class Hop:
    """A statement that the value came through. `expr` is the name under which the hop before it knew the value."""

    kind: StepKind
    expr: str | None
    value: Any
    run: Execution | Place
    node: ast.AST | None
    worth: Worth
    notes: list[str] = field(default_factory=list)
    # The condition of the `… if … else …` or the `or` that chose the value within the statement.
    condition: Lead | None = None
    # For a variable: the statement that read it. Between the two, other statements could have set it.
    reader: Execution | None = None
    variable: str | None = None
    # For an array that is followed for its missing value: whether it is, and in which column.
    shows_gap: bool = False
    column: object = None
    has_choice: bool = False
    identity: object = None
    # The last part of the statement that the chain was at, which is the line to show of a long one.
    focus: ast.AST | None = None

    @property
    def nodes(self) -> Collection[ast.AST]:
        return self.run.unit.order if isinstance(self.run, Execution) else ()


class Trail:
    """The hops so far, from the question backwards."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self.hops: list[Hop] = []

    @property
    def last(self) -> Hop:
        return self.hops[-1]

    def hop(self, kind: StepKind, lead: Lead, run: Execution, node: ast.AST | None, worth: Worth = Worth.COPY) -> Hop:
        """Notes that the lead's value came from a statement."""
        hop = Hop(kind, lead.text, lead.value, run, node, worth, identity=lead.identity)
        hop.shows_gap, hop.column = lead.follows_gap, lead.column
        return self.add(hop)

    def learn(self, lead: Lead, value: Any) -> Lead:
        """Fills in a value that was unknown so far."""
        for hop in self.hops:
            if hop.identity is lead.identity:
                hop.value = value
        return replace(lead, value=value)

    def add(self, hop: Hop) -> Hop:
        self.hops.append(hop)
        return hop

    def hop_to_line(self, kind: StepKind, lead: Lead, code: Code, line: int) -> None:
        """Notes a hop to a line that did not run at that time, such as that of a parameter's default."""
        place = Place(code.file, line, code.function, code.source(line) or "")
        self.hops.append(Hop(kind, lead.text, lead.value, place, None, Worth.WORK))

    def move(self, kind: StepKind, lead: Lead, run: Execution, node: ast.expr | ast.AugAssign, path: Path) -> Lead:
        """Notes the hop, and gives the lead that goes on from this part of this expression there."""
        run = run.narrowed_to(node)
        self.hop(kind, lead, run, node, Worth.STORE if kind == "store" else Worth.COPY)
        return replace(lead, run=run, node=node, path=path)

    def count_as(self, worth: Worth) -> None:
        if self.hops:
            self.last.worth = max(self.last.worth, worth)

    def note(self, sentence: str, is_choice: bool = False) -> None:
        if self.hops and sentence not in self.last.notes:
            self.last.notes.append(sentence)
            self.last.has_choice |= is_choice
            self.count_as(Worth.WORK)
