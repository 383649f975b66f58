import pytest
from support import write_program

BOTH_SOURCES = pytest.mark.parametrize("version", ["3.11", "3.14"])

SHOP = """
class Cart:
    def total(self):
        "The sum."
        return 1


class Order:
    @staticmethod
    def total():
        def rounded():
            return 2
        return rounded()
"""


def test_every_form_of_place_binds_before_the_import(launch, agent, tmp_path, python):
    write_program(tmp_path, SHOP, "store/shop.py")
    launch("from store.shop import *\nCart().total()\nOrder.total()\n", python=python)
    places = {
        "Cart.total": 4,
        "store.shop:Order.total": 10,
        "store.shop.Cart.total": 4,
        "shop.py:/return 2/": 11,
        "rounded": 11,
        "store/shop.py:5": 7,
        "store/shop.py::Order::total": 10,
    }
    for at, line in places.items():
        bound = agent("break", at=at)["breakpoint"]
        assert (bound["file"], bound["line"], bound["verified"]) == ("store/shop.py", line, True), at
    agent("delete")
    assert [row["line"] for row in agent("break total")["breakpoint"]["locations"]] == [4, 10]
    assert [agent("continue").get("line") for _ in range(3)] == [4, 10, None]


def test_breakpoints_in_libraries_loaded_or_not(launch, agent, python):
    source = "import os\nos.path.join('a', 'b')\nimport colorsys\ncolorsys.rgb_to_hsv(1, 0, 0)\n"
    launch(source, python=python)
    agent("break os.path:join if a == 'a'")
    agent("break colorsys:rgb_to_hsv")
    assert agent("continue")["locals"]["p"] == "('b',)"
    assert agent("continue")["locals"] == {"r": "1", "g": "0", "b": "0"}


def test_a_breakpoint_can_be_added_to_running_code(launch, agent, python):
    source = """
    import sys
    def serve():
        for line in sys.stdin:
            print(line.upper(), end="")
    print("ready")
    serve()
    """
    launch(source, ["app.py:3"], python=python)
    agent("delete")
    assert agent("continue", wait=False)["status"] == "running"
    agent("break app.py:4")
    agent("input hello")
    assert agent("wait")["locals"] == {"line": "'hello\\n'"}


@BOTH_SOURCES
def test_an_unknown_function_binds_if_it_ever_runs(launch, agent, tmp_path, python):
    source = "open('made.py', 'w').write('def ' + 'late():\\n    return 1\\n')\nimport made\nmade.late()\n"
    launch(source, python=python)
    assert agent("break late")["breakpoint"]["verified"] is False
    assert agent("continue")["file"] == "made.py"
    (row,) = agent("breakpoints")["breakpoints"]
    assert (row["verified"], row["line"], row["hits"]) == (True, 2, 1)


def test_text_and_function_breakpoints_follow_edits(launch, agent, tmp_path):
    launch("def f():\n    return 1\nf()\nprint('end')\nprint('gone')\n", ["f", "app.py:/'end'/", "app.py:/'gone'/"])
    write_program(tmp_path, "x = 0\ny = 0\ndef f():\n    return 1\nf()\nprint('end')\n")
    state = agent("restart")
    assert (state["line"], [each["kind"] for each in state["warnings"]]) == (4, ["breakpoint_lost"])
    assert agent("continue")["line"] == 6


def test_edited_source_is_not_shown_as_the_code_that_runs(launch, agent, tmp_path):
    write_program(tmp_path, "def f():\n    return 1\n", "helper.py")
    launch("import helper\nhelper.f()\n", ["app.py:2"])
    write_program(tmp_path, "def f():\n    return 22\n", "helper.py")
    state = agent("step")
    assert state["source"] == "return 1" and state["warnings"][0]["kind"] == "source_changed"


@BOTH_SOURCES
def test_each_breakpoint_that_never_fired_is_explained(launch, tmp_path, python):
    write_program(tmp_path, "x = 1\n", "unused.py")
    source = """
    def idle():
        return 0
    def work(n):
        if n > 9:
            return -1
        return n
    work(1)
    work(2)
    """
    stops = ["unused.py:1", "idle", "app.py:5", {"at": "app.py:6", "if": "n < 0"}, {"at": "app.py:4", "hit": 3}, "wrok"]
    unhit = launch(source, [*stops, {"at": "app.py:7", "log": "fired"}], python=python)["unhit"]
    kinds = ["not_loaded", "not_called", "not_reached", "condition_false", "too_few_hits", "not_defined"]
    assert [row["kind"] for row in unhit] == kinds
    assert "2 times" in unhit[4]["message"] and "`work`" in unhit[5]["message"]


def test_conditions_see_cells_globals_and_private_names(launch, agent, python):
    source = """
    LIMIT = 2
    class Box:
        def fill(self):
            self.__n = 0
            step = 1
            bump = lambda: step
            for i in range(5):
                self.__n += bump()
    Box().fill()
    """
    condition = "any(i > LIMIT + k for k in [step]) and self.__n == 4"
    assert launch(source, [{"at": "app.py:8", "if": condition}], python=python)["locals"]["i"] == "4"


@BOTH_SOURCES
def test_a_condition_that_raises_stops_with_a_warning(launch, python):
    state = launch("for n in (2, 1, 0):\n    pass\n", [{"at": "app.py:2", "if": "1 / n > 5"}], python=python)
    assert state["locals"] == {"n": "0"} and "ZeroDivisionError" in state["warnings"][0]["message"]


def test_log_text_has_formats_and_plain_braces(launch):
    stop = {"at": "app.py:2", "log": "{{{name!r}}} {price:.1f} { {'a': 1}['a'] } {missing}"}
    good = {**stop, "log": stop["log"].removesuffix(" {missing}")}
    logs = launch("name, price = 'mug', 2.54\npass\n", [good, stop])["logs"]
    assert logs[0] == "{'mug'} 2.5 1" and "NameError" in logs[1]


def test_hold_lets_breakpoints_be_set_before_anything_runs(launch, agent):
    assert launch("print(1)\n", hold=True)["status"] == "running"
    agent("break app.py:1")
    assert agent("begin")["reason"] == "breakpoint"
    assert agent.error("begin") == "wrong_state"
