"""What the language server answers from ty, ruff and jedi."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from pygls.exceptions import JsonRpcException
from support import LANG, environment, lang, write_program

from langdebug.protocol.framing import FrameDecoder, encode_frame

SHOP = """
class Cart:
    def total(self, tax: float = 0) -> float:
        "What it all costs."
        return tax


def untyped(cart):
    return cart.total()


untyped(Cart())
"""
APP = "from shop import Cart\n\nprint(Cart().total(1))\n"


@pytest.fixture
def editor(start, tmp_path):
    write_program(tmp_path, SHOP, "shop.py")
    write_program(tmp_path, APP)
    editor = start()
    editor.edit("app.py")
    return editor


def codes(found):
    return [each["code"] for each in found]


def child_named(editor, name):
    children = " ".join(each.read_text() for each in Path(f"/proc/{editor.process.pid}/task").glob("*/children"))
    return next(int(pid) for pid in children.split() if Path(f"/proc/{pid}/comm").read_text().strip() == name)


def test_unsaved_text_has_the_findings_of_lang_check(editor, tmp_path):
    assert editor.diagnostics("app.py") == []
    text = "import os\n\nfrom shop import Cart\n\nCart().total('a')\nprint(nope)\n"
    editor.edit("app.py", text)
    shown = {
        (each["code"], each["range"]["start"]["line"] + 1, each["message"].partition("\n")[0])
        for each in editor.diagnostics("app.py")
    }
    checked = json.loads(lang("check", "--json", "--stdin-filename", "app.py", cwd=tmp_path, input=text).stdout)
    assert shown == {(each["code"], each["line"], each["message"]) for each in checked["diagnostics"]}
    assert {code for code, _, _ in shown} == {"F401", "F821", "invalid-argument-type"}


def test_an_edit_in_one_file_changes_the_findings_of_another(editor, tmp_path):
    editor.edit("shop.py", SHOP.replace("total", "cost"))
    editor.diagnostics("app.py", lambda found: found and "no attribute `total`" in found[0]["message"])
    editor.notify("textDocument/didClose", textDocument={"uri": editor.uri("shop.py")})
    editor.diagnostics("app.py", lambda found: not found)


def test_changes_on_disk_are_noticed_in_sources_and_settings(editor, tmp_path):
    editor.edit("app.py", "import helper\n\nprint(helper)\n")
    assert ["`helper`" in each["message"] for each in editor.diagnostics("app.py")] == [True]
    write_program(tmp_path, "", "helper.py")
    editor.diagnostics("app.py", lambda found: not found)
    write_program(tmp_path, 'lint.select = ["T201"]', "ruff.toml")
    editor.diagnostics("app.py", lambda found: codes(found) == ["T201"])


def test_lookups(editor):
    assert "What it all costs." in editor.at("hover", "app.py", "tot|al")["contents"]["value"]
    (defined,) = editor.at("definition", "app.py", "tot|al")
    assert (defined["uri"], editor.covered("shop.py", defined["range"])) == (editor.uri("shop.py"), "total")
    assert "tax" in editor.at("signatureHelp", "app.py", "total(|")["signatures"][0]["label"]
    offered = editor.at("completion", "app.py", ").|total")
    assert "total" in [each["label"] for each in (offered if isinstance(offered, list) else offered["items"])]
    assert [each["name"] for each in editor.ask("workspace/symbol", query="untyp")] == ["untyped"]
    kinds = editor.capabilities["semanticTokensProvider"]["legend"]["tokenTypes"]
    assert "method" in [kinds[each] for each in editor.at("semanticTokens/full", "app.py")["data"][3::5]]


def test_jedi_follows_what_has_no_annotations(editor):
    editor.edit("shop.py")
    assert editor.at("definition", "shop.py", "cart.tot|al")[0]["range"]["start"]["line"] == 1
    assert editor.at("hover", "shop.py", "return ca|rt")["contents"]["value"].startswith("Cart")
    assert "total" in [each["label"] for each in editor.at("completion", "shop.py", "cart.|total")]
    uses = editor.at("references", "shop.py", "def tot|al", context={"includeDeclaration": False})
    lines = [(each["uri"].rpartition("/")[2], each["range"]["start"]["line"]) for each in uses]
    assert sorted(lines) == [("app.py", 2), ("shop.py", 7)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_a_rename_across_files_is_right_with_emoji_line_ends_and_marks(start, tmp_path, encoding):
    texts = {
        "marked.py": "from shop import Cart; print('😀é', Cart().total())\r\n",
        "shop.py": SHOP.replace("return cart", "return '😀é' and cart").replace("\n", "\r\n"),
        "app.py": "\ufefffrom shop import Cart; Cart().total('😀é' + nope)\r\n",
    }
    (tmp_path / "marked.py").write_bytes(texts["marked.py"].encode("utf-8-sig"))
    (tmp_path / "shop.py").write_bytes(texts["shop.py"].encode())
    (tmp_path / "app.py").write_bytes(b"")
    editor = start(encoding)
    assert editor.capabilities["positionEncoding"] == encoding
    editor.edit("app.py", texts["app.py"])
    editor.edit("shop.py")
    changes = editor.at("rename", "shop.py", "def tot|al", newName="cost")["changes"]
    for name, text in texts.items():
        assert editor.applied(name, changes[editor.uri(name)]) == text.replace("total", "cost")
    undefined = next(each for each in editor.diagnostics("app.py") if each["code"] == "F821")
    assert editor.covered("app.py", undefined["range"]) == "nope"
    editor.edit("app.py", "x = '😀é' $ 1\r\n")
    (error,) = editor.diagnostics("app.py", lambda found: found[0]["message"] == "invalid syntax")
    assert editor.covered("app.py", error["range"]) == "$"


def test_formatting_and_fixes(editor):
    editor.edit("app.py", "import os\nimport sys\n\n\ndef f( ):\n    unused=1\n")
    edits = editor.at("formatting", "app.py", options={"tabSize": 4, "insertSpaces": True})
    assert editor.applied("app.py", edits).endswith("def f():\n    unused = 1\n")
    actions = {each["title"]: each for each in editor.everywhere("codeAction", "app.py", context={"diagnostics": []})}
    results = {
        title: editor.applied("app.py", each["edit"]["changes"][editor.uri("app.py")])
        for title, each in actions.items()
    }
    assert results["Remove unused import: `os`"].startswith("import sys\n")
    assert results["Apply all safe fixes"].lstrip() == "def f( ):\n    unused=1\n"
    assert not actions["Remove assignment to unused variable `unused` (check the result)"]["isPreferred"]
    only = editor.everywhere("codeAction", "app.py", context={"diagnostics": [], "only": ["source.fixAll"]})
    assert [each["title"] for each in only] == ["Apply all safe fixes"]


def test_a_broken_file_keeps_its_symbols_where_they_are_now(editor):
    editor.edit("shop.py")
    good = editor.at("documentSymbol", "shop.py")
    editor.edit("shop.py", '\n"""\n' + editor.texts["shop.py"])
    assert codes(editor.diagnostics("shop.py")) == ["invalid-syntax"]
    kept = editor.at("documentSymbol", "shop.py")
    assert [each["name"] for each in kept] == [each["name"] for each in good] == ["Cart", "untyped"]
    assert [editor.covered("shop.py", each["selectionRange"]) for each in kept] == ["Cart", "untyped"]


@pytest.mark.parametrize("name", ["ty", "ruff"])
def test_a_back_end_that_dies_is_started_again_and_knows_the_unsaved_text(editor, name):
    editor.diagnostics("app.py")
    backend = child_named(editor, name)
    os.kill(backend, signal.SIGSTOP)
    editor.edit("app.py", "import os\n\nfresh: str = 1\n")
    at = {"textDocument": {"uri": editor.uri("app.py")}, "position": editor.position("app.py", "fre|sh")}
    sent = editor.send("textDocument/hover", at)
    os.kill(backend, signal.SIGKILL)
    assert editor.answer(sent)["contents"]["value"]
    assert sorted(codes(editor.diagnostics("app.py"))) == ["F401", "invalid-assignment"]


def test_a_request_is_cancelled_while_its_back_end_hangs(editor):
    editor.diagnostics("app.py")
    os.kill(backend := child_named(editor, "ty"), signal.SIGSTOP)
    try:
        sent = editor.send("workspace/symbol", {"query": "Cart"}, number="slow")
        assert editor.at("codeLens", "app.py") == []
        editor.notify("$/cancelRequest", id="slow")
        with pytest.raises(JsonRpcException) as refused:
            editor.answer(sent)
        assert refused.value.code == -32800
    finally:
        os.kill(backend, signal.SIGCONT)
    assert editor.ask("workspace/symbol", query="Cart")


def test_bad_input_is_named(start):
    with pytest.raises(JsonRpcException, match="unknown field `trase`"):
        start(trase="run.jsonl", may_complain=True)
    editor = start(python="no-such-python", may_complain=True)
    editor.until(lambda: any("no interpreter `no-such-python`" in each for each in editor.messages))
    editor.edit("new.py", "import os\nx = '\ud800'\n")
    assert "F401" in codes(editor.diagnostics("new.py"))


def test_a_malformed_request_is_answered_and_the_server_ends_with_its_input():
    request = encode_frame({"jsonrpc": "2.0", "id": 7, "method": "textDocument/hover", "params": {}})
    done = subprocess.run([LANG, "lsp", "--stdio"], input=request, env=environment(), capture_output=True)
    (answer,) = FrameDecoder().feed(done.stdout)
    assert (answer["id"], answer["error"]["code"], done.returncode) == (7, -32602, 1)
