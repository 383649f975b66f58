"""Commands that say where the program should stop."""

from typing import Annotated, Literal

import msgspec

from langdebug.protocol.replies.stopping import BreakpointList, BreakpointSet, Catching, Deleted
from langdebug.protocol.requests.base import ALWAYS, Positive, Reading, Request, Text
from langdebug.protocol.wire import doc

CatchWhen = Literal["uncaught", "raised", "never"]


class Break(Request, kw_only=True):
    """Set a breakpoint.

    Gives `breakpoint`: `id`, `file`, `line` (moved to the next line with code) and `verified`. A name that several
    functions have stops in each, and they are listed in `locations`. A function that no known file defines is
    unverified, and binds if it ever runs.
    """

    cmd = "break"
    reply = BreakpointSet
    aliases = ("b",)
    positional = ("at",)
    statuses = ALWAYS
    example = "break app.py:12 if n < 0"

    at: Annotated[Text, doc("`file:line`, `file:/text on the line/`, `function`, `Class.method` or `module:function`.")]
    condition: Annotated[Text | None, doc("Stop only when this is true.")] = msgspec.field(default=None, name="if")
    hit: Annotated[Positive | None, doc("Stop from the Nth hit on.")] = None
    log: Annotated[Text | None, doc("Do not stop: add this text to `logs`, with each `{expression}` filled in.")] = None
    once: Annotated[bool, doc("Delete the breakpoint when it fires.")] = False


class Watch(Reading, kw_only=True):
    """Stop when a value changes, in place too.

    The stop has `watch`: `id`, `expr`, `old`, `new`, and the `file` and `line` that made the change. A watch on a
    bare local ends with its frame; one such as `self.balance` stays with that object. Changes are noticed at the next
    line of the project's code. `delete` and `breakpoints` cover watches.
    """

    cmd = "watch"
    reply = BreakpointSet
    positional = ("expr",)
    example = "watch cart.items"

    expr: Annotated[Text, doc("An expression, read in the chosen frame.")]
    condition: Annotated[Text | None, doc("Stop only when this is true.")] = msgspec.field(default=None, name="if")


class Delete(Request, kw_only=True):
    """Delete a breakpoint or watch, or all of them.

    Gives `deleted`, their ids.
    """

    cmd = "delete"
    reply = Deleted
    positional = ("breakpoint",)
    statuses = ALWAYS
    example = "delete 1"

    breakpoint: Annotated[Positive | None, doc("Its id; left out, all.")] = None


class Breakpoints(Request, kw_only=True):
    """List the breakpoints and watches.

    Gives `breakpoints`, each with its `hits`.
    """

    cmd = "breakpoints"
    reply = BreakpointList
    statuses = ALWAYS


class Catch(Request, kw_only=True):
    """Choose which exceptions stop the program.

    `raised` stops where an exception is raised in, or first enters, the project's code, before any handler runs.
    Uncaught exceptions still stop then.
    """

    cmd = "catch"
    reply = Catching
    positional = ("when", "types")
    statuses = ALWAYS
    example = "catch raised KeyError ValueError"

    when: Annotated[CatchWhen, doc("Which exceptions.")] = "uncaught"
    types: Annotated[list[Text], doc("Only these classes and their subclasses, by name.")] = []
    libraries: Annotated[bool, doc("With `raised`, stop in library code too.")] = False
