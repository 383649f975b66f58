"""The results of the commands that look at the program."""

from typing import Annotated

from msgspec import UNSET, UnsetType

from langdebug.protocol.replies.base import Function, Maybe, Reply, Row
from langdebug.protocol.replies.frames import Deadlock, Frame, Waiter
from langdebug.protocol.wire import doc

ValueType = Annotated[Maybe[str | None], doc("The name of its type.")]


class Value(Reply):
    """The value of an expression."""

    value: Annotated[str, doc("Its real `repr`, cut to the budget.")]
    value_type: ValueType = UNSET
    repr_error: Annotated[str | None, doc("What its `repr` raised. `value` then shows what it stores.")] = None
    expr: Annotated[Maybe[str | None], doc("With `keep`: an expression that names the value.")] = UNSET


class Variable(Row):
    """A local, an attribute or an item."""

    name: Annotated[str, doc("Its name, key or index.")]
    value: Annotated[str, doc("Its text.")]
    value_type: Annotated[str | None, doc("The name of its type.")]
    expr: Annotated[str, doc("A path that reaches it, for `inspect` or `eval`.")]
    length: Annotated[Maybe[int | None], doc("How many children it has, if it has any.")] = UNSET
    children: Annotated["list[Variable] | UnsetType", doc("The first of them, as far as `depth` goes.")] = UNSET


class Contents(Reply, kw_only=True):
    """What a value or a frame holds."""

    value: Annotated[str | None, doc("The value's text. A frame has none.")] = None
    value_type: ValueType = UNSET
    length: Annotated[int | None, doc("How many children there are in all.")]
    children: Annotated[list[Variable], doc("Those that were asked for.")]
    shape: Annotated[
        list[int], doc("Of an array or a table. A table's children are its columns and then its rows.")
    ] = []
    class_attributes: Annotated[list[Variable], doc("On the first page: the public data of its classes.")] = []
    properties: Annotated[list[str], doc("On the first page: the names of its properties, which `eval` runs.")] = []
    not_recorded: Annotated[int, doc("How many of them a recording does not hold.")] = 0


class Completion(Row):
    """A name that could complete the text."""

    name: Annotated[str, doc("The whole name.")]
    kind: Annotated[str, doc("`variable`, `function`, `class`, `module` or `property`.")]


class Completions(Reply):
    """The names that could complete the text."""

    completions: Annotated[list[Completion], doc("For the last word of the text.")]


class Frames(Reply):
    """A call stack."""

    frames: Annotated[list[Frame], doc("Innermost first.")]
    total: Annotated[int | None, doc("How many frames there are.")]


class SourceLine(Row):
    """A line of source."""

    line: Annotated[int, doc("Its number.")]
    text: Annotated[str, doc("Its text.")]


class Listing(Reply):
    """A stretch of a source file."""

    file: Annotated[str, doc("The file.")]
    line: Annotated[int | None, doc("The line of the frame or the place.")]
    lines: Annotated[list[SourceLine], doc("The lines around it, or those that were asked for.")]
    total: Annotated[int, doc("How many lines the file has.")]


class Instruction(Row, kw_only=True):
    """A bytecode instruction or, on other runtimes, a machine instruction."""

    ip: Annotated[int | None, doc("Its offset or address.")]
    op: Annotated[str, doc("Its name.")]
    arg: Annotated[Maybe[str | None], doc("Its argument.")] = UNSET
    line: Annotated[int | None, doc("The line that it belongs to.")]


class Instructions(Reply, kw_only=True):
    """A frame's code."""

    function: Function = UNSET
    file: Annotated[str | None, doc("The function's file.")]
    ip: Annotated[int | None, doc("The frame's next instruction.")]
    start: Annotated[int, doc("How many instructions were skipped.")]
    instructions: Annotated[list[Instruction], doc("In order.")]
    total: Annotated[int | None, doc("How many the code has.")]


class Waiters(Reply):
    """Where each thread, task and process is."""

    threads: Annotated[Maybe[list[Waiter]], doc("The threads.")] = UNSET
    tasks: Annotated[Maybe[list[Waiter]], doc("The asyncio and trio tasks, and the greenlets.")] = UNSET
    deadlocks: Annotated[list[Deadlock], doc("The cycles among them.")] = []
    groups: Annotated[list[Waiter], doc("Where there are many: one row for all those that wait in one place.")] = []
    processes: Annotated[list[Waiter], doc("The session's processes, if there are several.")] = []


class ByteRange(Row):
    """The part of a stream that was given."""

    start: Annotated[int, doc("The offset of its first byte.")]
    end: Annotated[int, doc("The offset after its last byte.")]
    total: Annotated[int, doc("How many bytes the stream has had.")]


class OutputText(Reply):
    """A part of the program's output."""

    ranges: Annotated[dict[str, ByteRange], doc("For `stdout` and `stderr`, unless nothing was written there.")]
    stdout: Annotated[Maybe[str], doc("Standard output.")] = UNSET
    stderr: Annotated[Maybe[str], doc("Standard error.")] = UNSET
