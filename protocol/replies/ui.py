"""What `ui` tells of a desktop program's interface."""

from typing import Annotated, Literal

from msgspec import field

from langdebug.protocol.replies.base import Reply, Row
from langdebug.protocol.replies.causes import Swallowed
from langdebug.protocol.wire import doc

Plain = str | bool | int | float
Content = Plain | list[str] | None
Sides = Annotated[list[int] | None, doc("Pixels at the top, right, bottom and left.")]


class Handler(Row):
    """A function that is bound to a widget, or that the toolkit has called."""

    function: Annotated[str, doc("Its name, or a Tcl script.")]
    event: Annotated[str | None, doc("The event, signal or option that it is bound to.")] = None
    file: Annotated[str | None, doc("Where it is defined, if that is in Python.")] = None
    line: Annotated[int | None, doc("Counted from 1.")] = None
    times: Annotated[int, doc("How often it was called.")] = 1


class Widget(Row, kw_only=True):
    """A widget, or a row of a list, table or menu. What has not been measured is left out."""

    id: Annotated[str, doc("A widget's stays the same while it exists. A row's is its widget's and its position.")]
    depth: Annotated[int, doc("0 for a window. Its parent is the last one before it with a smaller depth.")]
    kind: Annotated[str, doc("The toolkit's class, or `row`, `tab`, `item` or a canvas's shape.")] = field(name="class")
    subclass: Annotated[str | None, doc("The program's own class.")] = None
    name: Annotated[str | None, doc("Its name in the toolkit, or else the variable that it was given to.")] = None
    text: Annotated[str | None, doc("Its caption, title, placeholder or headings.")] = None
    value: Annotated[Content, doc("What a field holds, or a row's other columns. A password is `<redacted>`.")] = None
    checked: Annotated[bool | None, doc("For what can be toggled.")] = None
    selected: Annotated[bool, doc("For a row.")] = False
    enabled: Annotated[bool, doc("Whether it takes input.")] = True
    read_only: Annotated[bool, doc("A field that cannot be typed in.")] = False
    visible: Annotated[bool, doc("Whether the toolkit shows it.")] = True
    focus: Annotated[bool, doc("Keys go to it.")] = False
    modal: Annotated[bool, doc("A window that keeps input from the others.")] = False
    scroll: Annotated[list[float] | None, doc("The part of its height that is in view, as two fractions.")] = None
    box: Annotated[list[int] | None, doc("x, y, width and height, in pixels from its window's top left.")] = None
    padding: Sides = None
    border: Sides = None
    margin: Sides = None
    source: Annotated[str | None, doc("The `file:line` that made it.")] = None
    more: Annotated[int, doc("How many children or rows are not listed. `scope` lists them.")] = 0
    style: Annotated[dict[str, str], doc("Its colours, font and the like, as the toolkit has worked them out.")] = {}
    handlers: Annotated[list[Handler], doc("The functions that are bound to it.")] = []
    properties: Annotated[dict[str, Plain], doc("Qt's properties, or the Tk options that have been changed.")] = {}
    variables: Annotated[dict[str, Plain], doc("Its Tk variables, and the attributes that the program gave it.")] = {}


class WidgetChange(Row):
    """One field of a widget, before and after an action."""

    id: Annotated[str, doc("The widget's.")]
    what: Annotated[str, doc("Its class, name and text.")]
    field: Annotated[str, doc("The field's name.")]
    old: Annotated[Plain | list[str | float] | None, doc("Its value before.")]
    new: Annotated[Plain | list[str | float] | None, doc("Its value now.")]


class LayoutFault(Row):
    """A widget that cannot be seen as it was probably meant to be."""

    kind: Annotated[Literal["clipped", "overlap", "zero_size", "outside"], doc("What is wrong.")]
    id: Annotated[str, doc("The widget's.")]
    message: Annotated[str, doc("The widget and the measurements, in words.")]
    source: Annotated[str | None, doc("The `file:line` that made it.")] = None


class Screenshot(Row):
    """A picture of a window. A widget's `box` is its place in it."""

    file: Annotated[str, doc("The PNG file.")]
    width: Annotated[int, doc("In pixels.")]
    height: Annotated[int, doc("In pixels.")]


class Interface(Reply, kw_only=True):
    """What `ui` has found, or what its action has changed."""

    did: Annotated[str | None, doc("The action and its target, in words.")] = None
    widgets: Annotated[list[Widget], doc("The tree, parents first; or the one widget that was asked about.")] = []
    holds: Annotated[bool | None, doc("`check`: whether the expectation holds, or the layout has no faults.")] = None
    faults: Annotated[list[LayoutFault], doc("`check`: the layout's faults.")] = []
    screenshot: Annotated[Screenshot | None, doc("`screenshot`: the picture.")] = None
    ran: Annotated[list[Handler], doc("The functions that the toolkit called during the action.")] = []
    swallowed: Annotated[list[Swallowed], doc("What they raised, with its locals.")] = []
    changed: Annotated[list[WidgetChange], doc("What differs since before the action.")] = []
    added: Annotated[list[Widget], doc("What has appeared, parents first.")] = []
    removed: Annotated[list[Widget], doc("What has gone, without its children.")] = []
    is_changing: Annotated[bool, doc("The interface had not come to rest when it was read.")] = False
    stdout: Annotated[str, doc("After an action: the output since this client's last state.")] = ""
    stderr: Annotated[str, doc("The same for standard error.")] = ""
    logs: Annotated[list[str], doc("The same for logpoints.")] = []
