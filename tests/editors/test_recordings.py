from editor_support import refusal, set_breakpoints
from support import lang, write_program

GROWING = """
    items = []
    for n in range(3):
        items.append(n)
    print(items)
"""


def test_a_recorded_run_goes_back_and_then_on(editor, debug, tmp_path):
    debug(GROWING, "print", record=True)
    editor.stopped()
    assert editor.capabilities["supportsStepBack"] and "Heap" in editor.scopes()
    editor.move("stepBack")
    assert editor.frames()[0]["line"] == 2
    set_breakpoints(editor, tmp_path / "app.py", "append")
    assert editor.move("reverseContinue")["reason"] == "breakpoint"
    assert editor.locals() == {"items": "[0, 1]", "n": "2"}
    assert editor("evaluate", expression="items[1]", context="watch")["result"] == "1"
    assert "app.py:3" in editor("evaluate", expression="/why items", context="repl")["result"]
    for scope in editor.scopes().values():
        editor.children(scope)
    set_breakpoints(editor, tmp_path / "app.py")
    assert editor.move("continue")["description"] == "Back at the present"
    editor("continue", threadId=editor.thread)
    editor.event("terminated")
    assert editor.output("stdout") == "[0, 1, 2]\n"
    assert [path.name for path in tmp_path.iterdir()] == ["app.py"]


def test_a_trace_opens_at_its_start_and_shows_the_recorded_text_of_an_edited_file(editor, tmp_path):
    path = write_program(tmp_path, GROWING)
    assert lang("record", "-o", "run.jsonl", "app.py", cwd=tmp_path).returncode == 0
    editor("launch", trace=str(tmp_path / "run.jsonl"))
    set_breakpoints(editor, path, {"at": "append", "condition": "n == 1"})
    editor("configurationDone")
    assert editor.stopped()["reason"] == "entry"
    assert editor.frames()[0]["source"] == {"name": "app.py", "path": str(path)}
    assert (editor.capabilities["supportsStepBack"], editor.capabilities["supportsSetVariable"]) == (True, False)
    editor.move("continue")
    assert list(editor.children(editor.children(editor.scopes()["Globals"])["items"])) == ["0"]
    assert [row["id"] for row in editor("threads")["threads"]] == [editor.thread]
    assert refusal(editor, "setExpression", expression="n", value="1").code == "unsupported"
    assert editor.move("continue")["description"] == "End of the recording"

    recorded = path.read_text()
    path.write_text("edited = True\n")
    editor("restart")
    editor.stopped()
    source = editor.frames()[0]["source"]
    assert editor("source", source=source, sourceReference=source["sourceReference"])["content"] == recorded


def test_the_console_explains_an_exception_and_a_line_that_did_not_run(editor, debug):
    debug("divisor = 0\nif divisor:\n    divisor = 2\n1 / divisor\n", record=True)
    assert editor.stopped()["reason"] == "exception"
    assert "app.py:1" in editor("evaluate", expression="/why_raised", context="repl")["result"]
    assert "app.py:2" in editor("evaluate", expression="/why_not app.py:3", context="repl")["result"]
