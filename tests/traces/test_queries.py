import json

import pytest
from support import Agent, lang, line_of, write_program
from trace_support import record, replay

SHOP = """
class Cart:
    def __init__(self):
        self.items = []
        self.total = 0

    def add(self, name, price):
        if price < 0:
            raise ValueError(name)
        self.items.append(name)
        self.total += price
        return self.total


def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def spoil(things):
    things[0] = "spoilt"


def main():
    cart = Cart()
    early = "set once"
    for i in range(200):
        cart.add("mug", i)
    try:
        cart.add("refund", -1)
    except ValueError:
        pass
    spoil(cart.items)
    depth = fib(17)
    print(cart.total, depth)


main()
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    with Agent() as agent:
        record(agent, folder, SHOP)
    return folder


@pytest.fixture
def shop(agent, folder):
    replay(agent, folder, "app.py:/print(/")
    return agent


def test_why_names_the_line_that_changed_an_alias(shop, folder):
    change = shop("why", expr="cart.items[0]")["change"]
    assert (change["line"], change["old"], change["value"]) == (
        line_of(folder / "app.py", "spoilt"),
        "'mug'",
        "'spoilt'",
    )
    assert [row["function"] for row in change["call_stack"]] == ["spoil", "main", "<module>"]
    assert shop("goto", position=change["position"])["line"] == change["line"]
    shop("goto", position=change["after"])
    assert shop.value("cart.items[0]") == "'spoilt'"


def test_why_reaches_far_back_and_lists_earlier_changes(shop):
    assert shop("why", expr="early")["change"]["source"] == 'early = "set once"'
    reply = shop("why", expr="cart.total", count=3)
    assert [row["value"] for row in [reply["change"], *reply["earlier"]]] == ["19900", "19701", "19503"]
    assert shop.error("why", expr="carts") == "no_such_name"


def test_history_folds_a_loop_and_pages_all_of_it(shop):
    reply = shop("history", expr="cart.total")
    assert [row["value"] for row in reply["changes"]] == ["0", "1", "3", "19900"]
    assert reply["total"] == 200 == len(reply["changes"]) + reply["changes"][-1]["skipped"]
    assert [row["value"] for row in shop("history", expr="cart.total", start=4, count=2)["changes"]] == ["10", "15"]
    first = shop("history", expr="price", function="Cart.add")["changes"][0]
    assert (first["value"], first["argument"], first["function"]) == ("0", True, "main")


def test_calls_with_conditions_lines_and_the_last(shop):
    (failed,) = shop("calls", function="add", **{"if": "raised == 'ValueError'"})["calls"]
    assert (failed["args"]["price"], failed["raised"]) == ("-1", "ValueError: refund")
    (call,) = shop("calls", function="add", lines=True, **{"if": "price == 2"})["calls"]
    assert call["returned"] == "3"
    assert call["lines"][2]["changed"] == {"self": "Cart(items=['mug', 'mug', 'mug'], total=3)"}
    every = shop("calls", function="fib")
    assert (every["total"], every["calls"][0]["returned"]) == (5167, "1597")
    assert len(every["calls"]) + every["cut"]["calls"] == 5167
    assert [row["args"] for row in shop("calls", last=2)["calls"]] == [{"n": "0"}, {"n": "1"}]
    assert shop.error("calls", function="fob") == "no_such_function"


def test_summary_folds_loops_and_recursion(shop):
    rows = {row["function"]: row for row in shop("summary")["calls"]}
    assert (rows["add"]["repeat"], rows["add"]["failures"], rows["add"]["depth"]) == (201, 1, 2)
    assert (rows["fib"]["args"], rows["fib"]["returned"], rows["fib"]["recursive"]) == ({"n": "17"}, "1597", 5166)


def test_breakpoints_and_watches_work_backwards(shop):
    shop("watch", expr="cart.total")
    state = shop("reverse_continue")
    assert (state["watch"]["old"], state["watch"]["new"], state["source"]) == ("19701", "19900", "self.total += price")
    assert shop("reverse_continue")["watch"]["new"] == "19701"
    shop("delete")
    shop("break", at="Cart.add", **{"if": "price in (7, 70)"})
    assert [shop("reverse_continue")["locals"].get("price") for _ in range(3)] == ["70", "7", None]
    assert shop("step_back")["reason"] == "start"
    assert shop("continue")["locals"]["price"] == "7"
    assert shop.error("goto", position=10**9) == "not_recorded"


@pytest.mark.parametrize(
    ("expr", "value"),
    [
        ("cart.items[-1] + '!'", "'mug!'"),
        ("len(cart.items) == 200 and 0 < i <= 199", "True"),
        ("[each for each in cart.items if each.startswith('s')]", "['spoilt']"),
        ("max(len(each) for each in cart.items[:3])", "6"),
        ("isinstance(cart.items, list), cart is None, f'{depth:>6}'", "(True, False, '  1597')"),
    ],
)
def test_eval(shop, expr, value):
    assert shop.value(expr) == value


@pytest.mark.parametrize(
    ("expr", "code"),
    [
        ("cart.add('a', 1)", "unsupported"),
        ("__import__('os')", "unsupported"),
        ("early.__class__", "not_recorded"),
        ("9 ** 9 ** 9", "eval_error"),
        ("early * 10 ** 12", "eval_error"),
        ("cart.totl", "no_such_name"),
        ("x = 1", "eval_error"),
    ],
)
def test_eval_runs_nothing(shop, expr, code):
    assert shop.error("eval", expr=expr) == code


def test_dump_gives_symbols_and_no_heap(shop):
    symbols = {row["name"]: (row["kind"], row["line"]) for row in shop("dump", what="symbols")["symbols"]}
    assert symbols["Cart"] == ("class", 1)
    assert "fib" in shop("dump", what="globals", all=True)["globals"]
    assert shop.error("dump", what="heap") == shop.error("set", name="i", expr="1") == "unsupported"


def test_export_pairs_every_slice(shop, folder, tmp_path):
    path = tmp_path / "run.json"
    shop("export", path=str(path))
    phases = [event["ph"] for event in json.loads(path.read_text())["traceEvents"]]
    assert phases.count("B") == phases.count("E") == shop("summary")["total"]
    assert shop.error("export", path=str(path)) == "file_exists"
    assert shop.error("export", path="run.jsonl", overwrite=True) == "file_exists"


def test_an_exported_exception_has_its_own_time(agent, tmp_path):
    record(agent, tmp_path, "import time\ntry:\n    time.sleep(0.05)\n    1 / 0\nexcept Exception: pass\n")
    replay(agent, tmp_path)
    agent("export", path="run.json")
    times = {event["ph"]: event.get("ts") for event in json.loads((tmp_path / "run.json").read_text())["traceEvents"]}
    assert times["B"] + 50_000 <= times["i"] <= times["E"]


def test_the_commands_print_text_or_json(folder):
    assert "app.py:19 in spoil" in lang("trace", "why", "run.jsonl", "cart.items", cwd=folder).stdout
    reply = json.loads(lang("trace", "history", "run.jsonl", "depth", "--json", cwd=folder).stdout)
    assert [row["value"] for row in reply["changes"]] == ["1597"]


PARTING = """
import os
class Thing: pass
label = repr(Thing())
table = {"rates": [1, int(os.environ["RATE"])]}
if os.path.exists("flag"):
    print()
print()
"""


def test_diff_finds_a_value_or_a_branch_and_ignores_addresses(agent, tmp_path):
    for name, rate in (("run", "2"), ("same", "2"), ("value", "3")):
        record(agent, tmp_path, PARTING, f"{name}.jsonl", env={"RATE": rate})
    write_program(tmp_path, "", "flag")
    record(agent, tmp_path, "# An edit that moves every line." + PARTING, "branch.jsonl", env={"RATE": "2"})
    replay(agent, tmp_path)
    assert agent("diff", other="same.jsonl")["difference"] is None
    found = agent("diff", other="value.jsonl")["difference"]
    assert (found["expr"], found["this"]["line"], found["other"]["value"]) == ("table['rates'][1]", 4, "3")
    found = agent("diff", other="branch.jsonl")["difference"]
    assert (found["kind"], found["after"]["line"], found["this"]["line"], found["other"]["line"]) == (
        "control",
        5,
        7,
        7,
    )


def test_why_finds_a_finished_functions_change_long_after_its_last_line(agent, tmp_path):
    source = """
    def idle():
        for _ in range(4000):
            pass
    def change(things):
        idle()
        things.append("late")
        idle()
    def owner():
        mine = []
        return change(mine)
    owner()
    idle()
    """
    record(agent, tmp_path, source)
    replay(agent, tmp_path)
    agent("continue")
    assert agent("why", expr="mine")["change"]["value"] == "['late']"


def test_diff_does_not_call_alike_what_it_could_not_compare(agent, tmp_path):
    source = "import os\nrows = [0] * 1000\nrows[500] = os.environ['RATE']\nprint()\n"
    for rate in "12":
        record(agent, tmp_path, source, f"{rate}.jsonl", env={"RATE": rate, "LANG_VM_RECORDER": "python"})
    text = lang("trace", "diff", "1.jsonl", "2.jsonl", cwd=tmp_path).stdout
    assert "no difference" not in text
    assert "app.py:2  [0, 0, 0" in text


def test_diff_of_control_alone_passes_over_values(agent, tmp_path):
    source = "import os\nrate = os.environ['RATE']\nif rate == '1':\n    print()\nprint()\n"
    for name, rate in (("run", "1"), ("other", "2")):
        record(agent, tmp_path, source, f"{name}.jsonl", env={"RATE": rate})
    replay(agent, tmp_path)
    assert agent("diff", other="other.jsonl")["difference"]["expr"] == "rate"
    found = agent("diff", other="other.jsonl", only_control=True)["difference"]
    assert (found["after"]["line"], found["this"]["line"], found["other"]["line"]) == (3, 4, 5)


def test_diff_sees_a_callees_store_into_an_object_that_was_alike(agent, tmp_path):
    source = """
    import os
    def fill(row):
        row.append(1)
        if os.environ["RATE"] == "1" and not row.reverse(): pass
        return None
    table = {"rows": [[0], [0]]}
    fill(table["rows"][1])
    """
    for name, rate in (("run", "1"), ("other", "2")):
        record(agent, tmp_path, source, f"{name}.jsonl", env={"RATE": rate})
    replay(agent, tmp_path)
    found = agent("diff", other="other.jsonl")["difference"]
    assert (found["expr"], found["this"]["line"], found["this"]["value"]) == ("row[0]", 4, "1")
