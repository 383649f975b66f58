"""The command that reads and drives a desktop program."""

from typing import Annotated, Literal

from msgspec import Meta

from langdebug.protocol.replies.ui import Interface
from langdebug.protocol.requests.base import ALIVE, Index, Positive, Request, Seconds, Text
from langdebug.protocol.wire import doc

Verb = Literal[
    "tree", "inspect", "state", "check", "wait", "screenshot", "press", "type", "key", "select", "toggle", "scroll"
]
ACTIONS = ("press", "type", "key", "select", "toggle", "scroll")
# What an expectation can be about.
EXPECTED_FIELDS = ("text", "value", "checked", "selected", "enabled", "visible", "focus")


class Ui(Request, kw_only=True):
    """Read or drive the program's Tk or Qt interface.

    `tree`, `inspect`, `state`, `check` and `screenshot` read it. `wait` and the actions let a paused program go on. An
    action gives what changed and which handlers ran. If the program stops or ends meanwhile, the answer is that state.
    An interface that does not respond in time is paused, as by a timeout.
    """

    cmd = "ui"
    reply = Interface
    positional = ("do", "target", "text")
    statuses = ALIVE
    example = "ui type Name Ada"

    do: Annotated[Verb, doc("What to do.")] = "tree"
    target: Annotated[Text | None, doc("An id, a name or a label. `A > B` looks for B inside A.")] = None
    text: Annotated[
        Annotated[str, Meta(max_length=10_000)] | None,
        doc(
            "What to type, a key such as `ctrl+s`, the row to select, `on` or `off`, the notches to scroll down, or an"
            " expectation such as `value == 3`, `text contains Saved` or `not visible`."
        ),
    ] = None
    scope: Annotated[Text | None, doc("Look only inside this target.")] = None
    depth: Annotated[Index | None, doc("`tree`: how many levels to list below the top.")] = None
    box: Annotated[bool, doc("`tree`: give each widget's place and size.")] = True
    source: Annotated[bool, doc("`tree`: give the line that made each widget.")] = True
    style: Annotated[bool, doc("`tree`: give colours and fonts, and padding, border and margin.")] = False
    events: Annotated[bool, doc("`tree`: give the handlers.")] = False
    properties: Annotated[bool, doc("`tree`: give the toolkit's properties.")] = False
    hidden: Annotated[bool, doc("`tree`: list what is not visible too.")] = False
    clear: Annotated[bool, doc("`type`: replace what the field holds.")] = False
    double: Annotated[bool, doc("`press` and `select`: click twice.")] = False
    output: Annotated[Text | None, doc("`screenshot`: the PNG file. By default one that goes with the session.")] = None
    overwrite: Annotated[bool, doc("Replace that file if it exists.")] = False
    pid: Annotated[Positive | None, doc("A process of the session; by default the first with an interface.")] = None
    timeout: Annotated[Seconds, doc("Seconds to wait for the target, or for the interface to respond.")] = 10.0
