"""The things that the index can be asked about: in which chunks is this one touched?

An object's key is its number. The others are made here.
"""

from langdebug.traces.format.records import Record, event_of
from langdebug.traces.store.catalogue import Code

Key = int | str


def global_key(module: str, name: str) -> str:
    """The global is set or deleted."""
    return f"global {module} {name}"


def line_key(code: Code, line: int) -> str:
    """The line runs."""
    return f"line {code.key} {line}"


def variable_key(code: Code, name: str) -> str:
    """The variable is set or unbound in a frame of this code."""
    return f"variable {code.key} {name}"


def entry_key(code: Code) -> str:
    """A frame of this code begins, resumes or leaves."""
    return f"entry {code.key}"


def event_key(kind: type[Record]) -> str:
    """There is a record of this kind. Calls, lines, returns and the like are too common to be noted."""
    return event_of(kind)
