import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.parse import Refusal, parse_line
from langdebug.protocol.requests.ui import ACTIONS
from langdebug.vm.ui.actions import order_for, target_of
from langdebug.vm.ui.checks import Expectation
from langdebug.vm.ui.nodes import Node, Tree

WORDS = ["Name", "Save", " ", " ", '"', "'", "+", "ctrl", "-", "3", "²", "on", "not ", "value", "==", " > ", "é", "w2"]


@pytest.mark.parametrize(
    ("line", "target", "text"),
    [
        ("press Save As", "Save As", None),
        ('type "First name" Ada  King', "First name", "Ada  King"),
        ('type Name "" clear=true', "Name", ""),
        ("type Name x=1", "Name", "x=1"),
        ("type Name 007", "Name", "007"),
        ("key ctrl+s", None, "ctrl+s"),
        ("toggle Match case off", "Match case", "off"),
        ("wait Grand total text == 3 items", "Grand total", "text == 3 items"),
        ("wait Save As", "Save As", None),
    ],
)
def test_the_short_form(line, target, text):
    request = parse_line(f"ui {line}".encode())
    assert (request.target, request.text) == (target, text)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.sampled_from([*ACTIONS, "check"]), st.lists(st.sampled_from(WORDS), max_size=7))
def test_any_line_is_an_order_or_a_named_refusal(verb, words):
    window = Node(id="w1", depth=0, kind="Tk", role="window")
    tree = Tree([window, Node(id="w2", depth=1, kind="Entry", role="field", name="Name", value="3")])
    request = parse_line(f"ui {verb} {''.join(words)}".encode())
    if isinstance(request, Refusal):
        assert request.error.hint
        return
    try:
        if verb == "check":
            assert Expectation(request.text).holds_for(tree.nodes[1]) in (True, False)
        else:
            assert order_for(tree, target_of(tree, request, None), request)[1]["id"] in ("w1", "w2")
    except ProtocolError as error:
        assert error.hint


def test_a_program_without_an_interface_loads_none_of_this(launch, agent):
    launch(
        "import sys\nprint(sorted({'tkinter', 'PySide6'} & set(sys.modules)))\nbreakpoint()\npass", stop_on_entry=False
    )
    assert agent("output")["stdout"] == "[]\n" and agent.ask("ui press Add")["code"] == "no_interface"
