"""Commands that look at the program."""

from typing import Annotated, Literal

from msgspec import Meta

from langdebug.protocol.replies.dumps import Dumped
from langdebug.protocol.replies.inspection import (
    Completions,
    Contents,
    Frames,
    Instructions,
    Listing,
    OutputText,
    Value,
    Waiters,
)
from langdebug.protocol.requests.base import ALWAYS, Index, Paged, Positive, Reading, Request, Seconds, Text
from langdebug.protocol.wire import doc


class Eval(Reading, kw_only=True):
    """Run an expression or statements in a frame.

    Gives `value` (the real `repr`, bounded) and `value_type`. Assignments reach the frame. New names last until the
    program resumes.
    """

    cmd = "eval"
    reply = Value
    aliases = ("p",)
    positional = ("expr",)
    example = "eval total / n"

    expr: Annotated[Text, doc("Python source, as if written in the frame.")]
    timeout: Annotated[Seconds, doc("Seconds after which it is interrupted.")] = 10.0
    keep: Annotated[bool, doc("Also give `expr`, a name for the value that lasts until the program resumes.")] = False


class Set(Reading, kw_only=True):
    """Assign to a variable, attribute or item.

    Gives `value`.
    """

    cmd = "set"
    reply = Value
    positional = ("name", "expr")
    example = "set limit = 99"

    name: Annotated[Text, doc("What to assign to.")]
    expr: Annotated[Text, doc("The new value.")]
    timeout: Annotated[Seconds, doc("Seconds after which it is interrupted.")] = 10.0


class Inspect(Paged, kw_only=True):
    """List what a value holds, running no code.

    Gives `value`, `value_type`, `length` and `children`. Each child has `name`, `value`, `value_type`, an `expr` that
    reaches it and, if it has children, their number as `length`. `globals()` is the frame's module, and `__stack__`
    its operand stack.
    """

    cmd = "inspect"
    reply = Contents
    positional = ("expr",)
    example = "inspect cart.items[0] depth=2"

    expr: Annotated[Text | None, doc("A path through stored values; left out, the frame's locals.")] = None
    depth: Annotated[int, Meta(ge=1, le=8), doc("How many levels.")] = 1


class Complete(Reading, kw_only=True):
    """Complete a name or attribute in a frame, running no code.

    Gives `completions`, rows of `name` and `kind`, for the last word of the text.
    """

    cmd = "complete"
    reply = Completions
    positional = ("text",)
    example = "complete cart.it"

    text: Annotated[str, doc("The source before the cursor.")] = ""


class Backtrace(Paged, kw_only=True):
    """List the call stack, innermost first and unfolded.

    Gives `frames` (rows of `frame`, `function`, `file`, `line`, and `library` outside the project) and `total`.
    """

    cmd = "backtrace"
    reply = Frames
    aliases = ("bt",)

    locals: Annotated[bool, doc("Add the locals of the project's frames.")] = False
    fold: Annotated[bool, doc("Fold library frames and recursion as `call_stack` does.")] = False


class Source(Paged, kw_only=True):
    """Show source around a frame's line or a place.

    Gives `file`, `line`, `lines` (rows of `line` and `text`) and `total`. With `start` or `count`, the lines are
    counted from the top of the file.
    """

    cmd = "source"
    reply = Listing
    positional = ("at",)
    example = "source app.py:12"

    at: Annotated[Text | None, doc("A place as for `break`, or a file.")] = None
    context: Annotated[Index, doc("Lines on each side.")] = 5


class Disassemble(Paged, kw_only=True):
    """List a frame's bytecode.

    Gives `ip`, `total` and `instructions`, rows of `ip`, `op`, `arg` and `line`. Without `start` or `count`, long
    code is shown from shortly before the next instruction; `start` in the reply says from where.
    """

    cmd = "disassemble"
    reply = Instructions


class Threads(Paged, kw_only=True):
    """List the threads and the asyncio or trio tasks, and the session's processes if there are several."""

    cmd = "threads"
    reply = Waiters


class Output(Request, kw_only=True):
    """Read the program's output again, from any offset.

    Gives `stdout` and `stderr`, and for each the byte range given and the stream's size as `ranges`: `start`, `end`,
    `total`. The last 4 MiB of each stream are kept.
    """

    cmd = "output"
    reply = OutputText
    positional = ("stream",)
    statuses = ALWAYS
    example = "output stdout start=4096"

    stream: Annotated[Literal["stdout", "stderr"] | None, doc("Only this stream.")] = None
    start: Annotated[Index, doc("The first byte.")] = 0
    count: Annotated[Positive | None, doc("The most bytes.")] = None
    encoding: Annotated[Literal["text", "base64"], doc("`base64` is exact.")] = "text"


class Dump(Paged, kw_only=True):
    """Show the globals, the heap, the symbols or the loaded modules, running no code.

    `globals` gives `globals`, name to text; with `since`, also `added`, `changed` and `removed`. `heap` gives `types`,
    rows of `name`, `count` and `bytes`; with `since`, the growth, the top rows with `held_by`; with `of` or `expr`,
    `objects`, each with `held_by`. `symbols` gives `symbols` and `conflicts`. `modules` gives `modules`.
    """

    cmd = "dump"
    reply = Dumped
    positional = ("what", "module")
    example = "dump heap since=last"

    what: Annotated[Literal["globals", "heap", "symbols", "modules"], doc("What to show.")]
    module: Annotated[Text | None, doc("One module; left out, all of the project's.")] = None
    since: Annotated[Literal["last"] | None, doc("Compare with the previous dump.")] = None
    match: Annotated[Text | None, doc("Only names that contain this text, or match it with `*` and `?`.")] = None
    all: Annotated[bool, doc("Globals: dunders, imports and definitions too.")] = False
    of: Annotated[Text | None, doc("Heap: samples of the type with this name.")] = None
    expr: Annotated[Text | None, doc("Heap: who holds the value at this path.")] = None
