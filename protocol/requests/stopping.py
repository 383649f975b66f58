"""Commands that say where the program should stop."""

from typing import Annotated, Literal

import msgspec

from langdebug.protocol.replies.stopping import BreakpointList, BreakpointSet, Catching, Deleted
from langdebug.protocol.requests.base import ALWAYS, Positive, Reading, Request, Text
from langdebug.protocol.wire import doc

CatchWhen = Literal["uncaught", "escaped", "raised", "never"]


class Break(Request, kw_only=True):
    """Set a breakpoint.

    Gives `breakpoint`: `id`, `file`, `line` (moved to the next line with code) and `verified`. If several functions
    have the name, it stops in each, and `locations` lists them. If no known file defines the function, the breakpoint
    is unverified, and takes effect if such a function ever runs.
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
    """Stop when a value changes, whether it is replaced or changed in place.

    The state then has `watch`, with the `old` and `new` text, the `parts` that changed, and the `file` and `line` that
    made the change. The program stops at the next line of the project's code after it. A watch on a local's name ends
    when its frame returns, but one such as `self.balance` stays with that object. `breakpoints` lists watches too, and
    `delete` removes them.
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

    breakpoint: Annotated[Positive | None, doc("Its id. Without one, all are deleted.")] = None


class Breakpoints(Request, kw_only=True):
    """List the breakpoints and watches.

    Gives `breakpoints`, each with its `hits`.
    """

    cmd = "breakpoints"
    reply = BreakpointList
    statuses = ALWAYS


class Catch(Request, kw_only=True):
    """Choose which exceptions stop the program.

    By default only uncaught ones do. With `escaped`, it also stops at one that has come through the project's code and
    is being swallowed: logged, printed, made into an error page or dropped by a library. With `raised`, it stops before
    any handler runs: where the project's code raises an exception, or where one from a library first reaches that code.
    """

    cmd = "catch"
    reply = Catching
    positional = ("when", "types")
    statuses = ALWAYS
    example = "catch raised KeyError ValueError"

    when: Annotated[CatchWhen, doc("Which exceptions.")] = "uncaught"
    types: Annotated[list[Text], doc("Only these classes and their subclasses, by name.")] = []
    libraries: Annotated[bool, doc("With `raised`, stop in library code too.")] = False
    exits: Annotated[bool, doc("Also stop where `sys.exit` is called with a failure.")] = False
