"""What editors get that DAP has no request for, and what only some editors ask."""

import os

import pytest
from dap_client import Refused
from editor_support import daemon_home, run, set_breakpoints
from support import lang, write_program


def console(editor, line):
    return editor("evaluate", expression=line, context="repl")["result"]


def test_checkpoint_rewind_and_reload_from_the_console(editor, tmp_path):
    shop = write_program(tmp_path, "def price():\n    return 1", "shop.py")
    run(editor, write_program(tmp_path, "import shop\nprint(shop.price())"), "print")
    editor.stopped()
    set_breakpoints(editor, shop, "return")
    assert console(editor, "/checkpoint").startswith("checkpoint 1 at app.py:2")
    editor.move("continue")
    editor("continue", threadId=1)
    editor.take(lambda message: "has ended with status 0" in message.get("body", {}).get("output", ""))
    editor.take(lambda message: message.get("body") == {"reason": "exited", "threadId": editor.thread})
    shop.write_text("\ndef price():\n    return 2")
    console(editor, "/rewind")
    assert editor.stopped()["description"] == "Back at the checkpoint"
    assert "updated price" in console(editor, "/reload")
    editor.take(lambda message: message.get("body", {}).get("breakpoint", {}).get("line") == 3)
    editor.move("continue")
    assert (editor.frames()[0]["line"], console(editor, "price()")) == (3, "2")


def test_a_rewind_to_before_a_test_names_the_test(editor, tmp_path):
    write_program(tmp_path, "def test_sum():\n    assert 1 + 1 == 3", "test_sum.py")
    editor("launch", module="pytest", args=["test_sum.py"], cwd=str(tmp_path))
    editor("configurationDone")
    editor.stopped()
    console(editor, "/rewind")
    assert editor.stopped()["description"] == "Before test_sum"


def test_a_chain_comes_as_data_and_its_steps_can_be_gone_to(editor, debug):
    debug("def double(n):\n    return n * 2\ntotal = double(4)\nprint(total)", "print", record=True)
    editor.stopped()
    where = {"variablesReference": editor.scopes()["Locals"]["variablesReference"]}
    chain = editor("langdebug", command="why", fields={"expr": "total"}, **where)["reply"]["chain"]
    step = next(each for each in chain if each["function"] == "double")
    editor("langdebug", command="goto", fields={"position": step["position"]})
    editor.stopped()
    assert editor.frames()[0]["line"] == step["line"] == 2


def test_a_row_of_the_globals_has_a_chain_although_a_local_hides_it(editor, debug):
    debug("RATE = [3]\ndef tax(RATE):\n    return RATE\ntax([4])", "return", record=True)
    editor.stopped()
    row = editor.children(editor.children(editor.scopes()["Globals"])["RATE"])["0"]
    chain = editor("langdebug", command="why", fields={"expr": row["evaluateName"]})["reply"]["chain"]
    assert (chain[-1]["line"], chain[-1]["value"]) == (1, "3")


def test_cancel_stops_a_running_expression(editor, debug, tmp_path):
    os.mkfifo(tmp_path / "begun")
    debug("def spin():\n    open('begun', 'w').close()\n    while True: pass\nx = 1", "x = 1")
    editor.stopped()
    spinning = editor.send("evaluate", expression="spin()", context="repl")
    (tmp_path / "begun").read_bytes()
    editor("cancel", requestId=spinning)
    with pytest.raises(Refused, match="cancelled"):
        editor.response(spinning)
    assert console(editor, "1 + 1") == "2"


def test_cancel_in_the_protocol_ends_an_expression_that_has_no_end(launch, agent):
    launch("x = 1")
    agent.send({"cmd": "eval", "expr": "while True: pass", "timeout": 3600})
    agent.send("cancel")
    assert [agent.read().get("code"), agent.read()["cmd"]] == ["eval_timeout", "cancel"]


def test_a_property_runs_only_when_it_is_opened(editor, debug):
    source = """
        class Cart:
            LIMIT = 3
            def __init__(self): self.reads = 0
            @property
            def total(self):
                self.reads += 1
                return [42]
        cart = Cart()
        pass
    """
    debug(source, "pass")
    editor.stopped()
    of_class = editor.children(editor.children(editor.children(editor.scopes()["Locals"])["cart"])["(class)"])
    assert (of_class["LIMIT"]["value"], of_class["total"]["presentationHint"]["lazy"]) == ("3", True)
    assert console(editor, "cart.reads") == "0"
    assert editor.children(of_class["total"])["value"]["value"] == "[42]"


def test_a_data_frame_has_its_columns_and_then_its_rows(editor, debug):
    pytest.importorskip("pandas")
    debug("import pandas\norders = pandas.DataFrame({'a': range(300), 'b': 'x'})\npass", "pass")
    editor.stopped()
    parts = editor.children(editor.children(editor.scopes()["Locals"])["orders"])
    assert (len(parts), parts["(rows)"]["indexedVariables"]) == (3, 300)
    (row,) = editor.children(parts["(rows)"], filter="indexed", start=250, count=1).values()
    assert "250" in row["value"]


def test_two_columns_of_one_name_each_open_as_their_own(editor, debug):
    pytest.importorskip("pandas")
    debug("import pandas\ntwice = pandas.DataFrame([[1, 2]], columns=['a', 'a'])\npass", "pass")
    editor.stopped()
    table = editor.children(editor.scopes()["Locals"])["twice"]
    columns = editor("variables", variablesReference=table["variablesReference"])["variables"][:2]
    assert [editor.children(each)["0"]["value"] for each in columns] == ["1", "2"]
    assert console(editor, f"{columns[1]['evaluateName']}.tolist()") == "[2]"


def test_opening_the_heap_leaves_an_agents_comparison_alone(editor, tmp_path):
    write_program(tmp_path, "class Leak: pass\nkept = []\nkept += [Leak() for _ in range(500)]\npass")
    options = {"cwd": tmp_path, "env": daemon_home()}
    session = f"heap{os.getpid()}"
    lang("start", "--session", session, "-b", "app.py:3", "app.py", **options)
    lang("do", "dump heap", "until 4", **options)
    editor("attach", session=session)
    editor("configurationDone")
    editor.stopped()
    assert editor.children(editor.scopes()["Heap"])
    assert "Leak" in lang("do", "dump heap since=last", "quit", **options).stdout
