"""The request and the replies of `dump`, for the type checker. `protocol/replies/dumps.py` describes the fields."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypedDict

    class DumpRequest(TypedDict, total=False):
        what: str
        module: str | None
        since: str | None
        remember: bool
        match: str | None
        all: bool
        of: str
        expr: str
        start: int
        count: int | None
        budget: int

    class HeapType(TypedDict, total=False):
        name: str
        count: int
        bytes: int
        held_by: str | None

    class HeapObject(TypedDict, total=False):
        value: str
        value_type: str
        bytes: int
        keeps_bytes: int
        held_by: str | None
        also_held_by: list[str]
        more_holders: bool

    # `from` is a keyword, so this one cannot be written as a class.
    Symbol = TypedDict(
        "Symbol",
        {"name": str, "kind": str, "file": str, "line": int, "from": "str | None", "unbound": bool, "count": int},
        total=False,
    )

    class Conflict(TypedDict, total=False):
        name: str
        kind: str
        message: str
        file: str
        line: int

    class Module(TypedDict):
        name: str
        file: str | None
        library: bool

    class Dumped(TypedDict, total=False):
        message: str
        total: int | dict[str, int]
        cut: dict[str, int]
        globals: dict[str, str]
        before: dict[str, str]
        unchanged: int
        added: list[str]
        changed: list[str]
        removed: list[str]
        in_place: list[str]
        partly_compared: list[str]
        types: list[HeapType]
        unmeasured: list[str]
        objects: list[HeapObject]
        conflicts: list[Conflict]
        symbols: list[Symbol]
        modules: list[Module]
