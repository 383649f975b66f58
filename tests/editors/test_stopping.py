from contextlib import suppress

import pytest
from editor_support import refusal, set_breakpoints
from hypothesis import given, settings
from hypothesis import strategies as st
from support import line_of, write_program

from langdebug.dap.server.state.hit_conditions import parse_hits
from langdebug.protocol.errors import ProtocolError

LOOP = """
    def double(n):
        return n * 2

    for n in range(1, 8):
        last = double(n)
    done = True
"""
RAISING = """
    try:
        {}["a"]
    except KeyError:
        pass
    try:
        int("x")
    except ValueError as error:
        raise RuntimeError("no {number}") from error
"""


def stops_until_the_end(editor, read):
    found = []
    while (event := editor.event("stopped", "terminated"))["event"] == "stopped":
        editor.thread = event["body"]["threadId"]
        found.append(read())
        editor("continue", threadId=editor.thread)
    return found


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"condition": "n % 3 == 0"}, "36"),
        ({"hitCondition": "3"}, "3"),
        ({"hitCondition": "> 5"}, "67"),
        ({"hitCondition": "< 3"}, "12"),
        ({"hitCondition": "% 3"}, "36"),
    ],
)
def test_conditions_and_hit_counts(editor, debug, fields, expected):
    debug(LOOP, {"at": "return", **fields})
    assert "".join(stops_until_the_end(editor, lambda: editor.locals()["n"])) == expected


@settings(derandomize=True, database=None, max_examples=100, deadline=None)
@given(st.text() | st.text("<=>% 0123456789", max_size=6), st.booleans())
def test_any_hit_condition_is_understood_or_refused(text, is_logpoint):
    with suppress(ProtocolError):
        hits = parse_hits(text, is_logpoint)
        assert hits.first >= 1 and (hits.most is None or hits.most >= 1)


def test_logpoints_and_why_a_breakpoint_never_stopped(editor, debug):
    debug(LOOP, {"at": "return", "logMessage": "n is {n}", "hitCondition": ">=6"}, {"at": "last", "condition": "n > 9"})
    editor.event("terminated")
    assert editor.output("console").splitlines() == [
        "n is 6",
        "n is 7",
        "The breakpoint at app.py:5 never stopped: The line ran, but `n > 9` was never true.",
    ]


def test_each_breakpoint_gets_its_own_verdict_and_unchanged_ones_stay(editor, debug, tmp_path):
    debug(LOOP, stopOnEntry=True)
    editor.stopped()
    source = {"path": str(tmp_path / "app.py")}
    asked = [{"line": 3}, {"line": 99}, {"line": 2, "condition": "n =="}, {"line": 6, "hitCondition": "often"}]
    rows = editor("setBreakpoints", source=source, breakpoints=[*asked, {"line": 6}])["breakpoints"]
    assert [row.get("line") for row in rows] == [4, None, None, None, 6]
    assert all(row["reason"] == "failed" and row["message"] for row in rows[1:4])
    assert editor("setBreakpoints", source=source, breakpoints=[{"line": 6}])["breakpoints"] == rows[4:]
    assert editor.move("continue")["hitBreakpointIds"] == [rows[4]["id"]]


def test_function_breakpoints(editor, debug):
    debug(LOOP, stopOnEntry=True)
    editor.stopped()
    asked = [{"name": "double", "condition": "n == 4"}, {"name": "dubble"}]
    known, unknown = editor("setFunctionBreakpoints", breakpoints=asked)["breakpoints"]
    assert (known["verified"], unknown["reason"], "`double`" in unknown["message"]) == (True, "pending", True)
    assert editor.move("continue")["reason"] == "function breakpoint"
    assert editor.locals() == {"n": "4"}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"filters": []}, []),
        ({"filters": ["uncaught"]}, ["RuntimeError unhandled"]),
        ({"filters": ["raised"]}, ["KeyError always", "ValueError always", "RuntimeError always"]),
        (
            {"filters": ["uncaught"], "filterOptions": [{"filterId": "raised", "condition": "LookupError, OSError"}]},
            ["KeyError always", "RuntimeError unhandled"],
        ),
        (
            {"filters": [], "exceptionOptions": [{"path": [{"names": ["ValueError"]}], "breakMode": "always"}]},
            ["ValueError always"],
        ),
    ],
)
def test_exception_filters(editor, tmp_path, arguments, expected):
    editor("launch", program=str(write_program(tmp_path, RAISING)))
    editor("setExceptionBreakpoints", **arguments)
    editor("configurationDone")
    found = stops_until_the_end(editor, lambda: editor("exceptionInfo", threadId=editor.thread))
    assert [f"{info['exceptionId']} {info['breakMode']}" for info in found] == expected


def test_exception_info_has_the_cause(editor, debug):
    debug(RAISING)
    assert editor.stopped()["text"] == "RuntimeError"
    details = editor("exceptionInfo", threadId=editor.thread)["details"]
    assert (details["message"], details["innerException"][0]["typeName"]) == ("no {number}", "ValueError")
    assert "Caused by ValueError" in details["stackTrace"]
    assert "__cause__" in editor.children(editor.children(editor.scopes()["Locals"])["(exception)"])


def test_a_data_breakpoint_stops_at_a_change_in_place(editor, debug):
    debug("cart = {'items': []}\nready = 1\nother = 2\ncart['items'].append(5)\nafter = 3\nend = 4\n", "ready")
    editor.stopped()
    cart = editor.children(editor.scopes()["Locals"])["cart"]
    editor.children(cart)
    info = editor("dataBreakpointInfo", variablesReference=cart["variablesReference"], name="'items'")
    [row] = editor("setDataBreakpoints", breakpoints=[{"dataId": info["dataId"]}])["breakpoints"]
    stop = editor.move("continue")
    assert (stop["reason"], stop["hitBreakpointIds"]) == ("data breakpoint", [row["id"]])
    assert (stop["text"], editor.frames()[0]["line"]) == ("cart['items'] changed from [] to [5] at app.py:4", 5)
    assert editor("setDataBreakpoints", breakpoints=[{"dataId": info["dataId"]}])["breakpoints"] == [row]


def test_steps_in_out_and_over(editor, debug, tmp_path):
    debug(LOOP, "last")
    editor.stopped()
    set_breakpoints(editor, tmp_path / "app.py")
    editor.move("stepIn")
    assert [frame["name"] for frame in editor.frames()] == ["double", "<module>"]
    editor.move("stepOut")
    assert editor.locals()["(return)"] == "2"
    assert editor.move("next")["reason"] == "step"
    assert editor.frames()[0]["line"] == 4


@pytest.mark.parametrize(("just_my_code", "entered"), [(True, "<module>"), (False, "dumps")])
def test_just_my_code(editor, debug, just_my_code, entered):
    debug("import json\njson.dumps(1)\ndone = 1\n", "dumps", justMyCode=just_my_code)
    editor.stopped()
    editor.move("stepIn")
    assert editor.frames()[0]["name"] == entered


@pytest.mark.parametrize(("label", "entered"), [("alias", "outer"), ("Box", "__init__")])
def test_step_in_targets(editor, debug, label, entered):
    source = """
        class Box:
            def __init__(self, item): self.item = item
        def inner(): return 1
        def outer(box): return 2
        alias = outer
        print(alias(Box(inner())), int("1"))
    """
    debug(source, "print")
    editor.stopped()
    targets = {row["label"]: row["id"] for row in editor("stepInTargets", frameId=editor.frames()[0]["id"])["targets"]}
    assert list(targets) == ["inner", "Box", "alias"]
    editor.move("stepIn", targetId=targets[label])
    assert editor.frames()[0]["name"] == entered


def test_goto_skips_lines_of_the_same_function_only(editor, debug, tmp_path):
    debug(LOOP, "for n")
    editor.stopped()
    path = tmp_path / "app.py"
    assert editor("gotoTargets", source={"path": str(path)}, line=line_of(path, "return"))["targets"] == []
    assert refusal(editor, "goto", threadId=editor.thread, targetId=line_of(path, "last")).code == "bad_jump"
    [target] = editor("gotoTargets", source={"path": str(path)}, line=line_of(path, "done"))["targets"]
    assert editor.move("goto", targetId=target["id"])["reason"] == "goto"
    assert (editor.frames()[0]["line"], editor.locals()) == (6, {})


def test_disassembly_follows_instruction_steps(editor, debug):
    def around(before, count):
        reference = editor.frames()[0]["instructionPointerReference"]
        reply = editor("disassemble", memoryReference=reference, instructionOffset=-before, instructionCount=count)
        return reply["instructions"]

    debug(LOOP, "return")
    editor.stopped()
    rows = around(50, 100)
    addresses = [int(row["address"], 16) for row in rows]
    assert len(rows) == 100 and addresses == sorted(set(addresses))
    assert (rows[0]["presentationHint"], rows[50]["instruction"].split()[-1], rows[50]["line"]) == ("invalid", "n", 2)
    editor.move("next", granularity="instruction")
    assert around(0, 1) == [rows[51]]
    assert editor.children(editor.scopes()["Operand stack"])["0"]["value"] == "1"
    assert editor("disassemble", memoryReference=rows[51]["address"], instructionCount=3)["instructions"] == rows[51:54]
