def test_a_session_on_another_debugger_withdraws_what_that_lacks(editor, debug):
    debug("cart = {'mug': [8]}\ndone = 1\nend = 2\n", "done", engine="debugpy")
    editor.stopped()
    lacking = {name for name, value in editor.capabilities.items() if value is False}
    assert {"supportsDataBreakpoints", "supportsDisassembleRequest", "supportsStepBack"} <= lacking
    assert list(editor.scopes()) == ["Locals"]
    assert editor.children(editor.children(editor.scopes()["Locals"])["cart"])["'mug'"]["value"] == "[8]"
    editor.move("next")
    assert editor.frames()[0]["line"] == 3


def test_the_console_runs_a_statement_on_another_debugger(editor, debug):
    debug("n = 1\ndone = 1\n", "done", engine="debugpy")
    editor.stopped()
    assert editor("evaluate", expression="n = 5", context="repl")["result"] == ""
    assert editor("evaluate", expression="n", context="repl")["result"] == "5"
