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

    Gives `value`, which is the real `repr` cut to the budget, and `value_type`. An assignment changes the frame's
    variable. A name that the frame does not have is kept until the program resumes.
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

    Gives the new `value`.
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

    Gives `value`, `value_type`, `length` and `children`. Each child has `name`, `value`, `value_type`, and an `expr`
    with which to inspect it in turn. If it has children of its own, `length` counts them. `inspect globals()` lists the
    frame's module, and `inspect __stack__` its operand stack.
    """

    cmd = "inspect"
    reply = Contents
    positional = ("expr",)
    example = "inspect cart.items[0] depth=2"

    expr: Annotated[Text | None, doc("A path such as `cart.items[0]`; by default the frame's locals.")] = None
    depth: Annotated[int, Meta(ge=1, le=8), doc("How many levels of children to list.")] = 1


class Complete(Reading, kw_only=True):
    """Complete a name or attribute in a frame, running no code.

    Gives `completions` for the last word of the text, each with its `name` and `kind`.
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
    instead a page of the whole file.
    """

    cmd = "source"
    reply = Listing
    positional = ("at",)
    example = "source app.py:12"

    at: Annotated[Text | None, doc("A place as for `break`, or a file.")] = None
    context: Annotated[Index, doc("How many lines to show on each side.")] = 5


class Disassemble(Paged, kw_only=True):
    """List a frame's bytecode.

    Gives `ip`, `total` and `instructions`, rows of `ip`, `op`, `arg` and `line`. If the code is too long for the
    budget and no page is asked for, the list begins shortly before the next instruction, and `start` says where.
    """

    cmd = "disassemble"
    reply = Instructions


class Threads(Paged, kw_only=True):
    """List the threads, the asyncio or trio tasks, and the session's processes if there are several.

    Each row says where it is in the project's code, and what it waits in.
    """

    cmd = "threads"
    reply = Waiters


class Output(Request, kw_only=True):
    """Read the program's output again, from any offset.

    Gives `stdout` and `stderr`. For each, `ranges` has the `start` and `end` of what was given, and the stream's
    `total`, all in bytes. The last 4 MiB of each stream are kept.
    """

    cmd = "output"
    reply = OutputText
    positional = ("stream",)
    statuses = ALWAYS
    example = "output stdout start=4096"

    stream: Annotated[Literal["stdout", "stderr"] | None, doc("Only this stream.")] = None
    start: Annotated[Index, doc("The first byte.")] = 0
    count: Annotated[Positive | None, doc("The most bytes.")] = None
    encoding: Annotated[Literal["text", "base64"], doc("`base64` gives the exact bytes.")] = "text"


class Dump(Paged, kw_only=True):
    """Show the globals, the heap, the symbols or the loaded modules, running no code.

    `dump globals` gives each name and its text. With `since`, it also says what was `added`, `changed` and `removed`.
    `dump heap` gives the `count` and `bytes` of each type. With `since`, it gives their growth instead, and for the
    types that grew most `held_by`, a path to the new objects. With `of` or `expr`, it gives single `objects` and what
    holds each. `dump symbols` lists what modules define and import, and the `conflicts` among those names.
    `dump modules` lists the modules that are loaded.
    """

    cmd = "dump"
    reply = Dumped
    positional = ("what", "module")
    example = "dump heap since=last"

    what: Annotated[Literal["globals", "heap", "symbols", "modules"], doc("What to show.")]
    module: Annotated[Text | None, doc("Only this module; by default all of the project's.")] = None
    since: Annotated[Literal["last"] | None, doc("Compare with the previous dump.")] = None
    match: Annotated[Text | None, doc("Only names that contain this text, or match it with `*` and `?`.")] = None
    all: Annotated[bool, doc("For `globals`: list dunders, imports and definitions too.")] = False
    of: Annotated[Text | None, doc("For `heap`: show some objects of the type with this name.")] = None
    expr: Annotated[Text | None, doc("For `heap`: show what holds the value at this path.")] = None
    remember: Annotated[bool, doc("For `heap`: be the dump that the next `since` compares with.")] = True
