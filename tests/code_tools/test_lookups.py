import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import VERSIONS, find_python, lang

from langdebug.agents.code.commands.explain import _python_names
from langdebug.agents.code.commands.lookups import _without_annotations
from langdebug.agents.code.project import Project
from langdebug.protocol.errors import ERROR_CODES
from langdebug.protocol.warning_kinds import WARNING_KINDS

CART = '''\
open("imported", "w").close()


class Cart:
    """Holds prices."""

    def __init__(self, owner: str):
        self.items = [1]

    def total(self, tax: float = 0) -> float:
        """The sum, with tax."""
        return sum(self.items) * (1 + tax)


def make():
    return Cart("a")
'''
APP = """\
from shop.cart import Cart, make

print("é😀", Cart("b").total())
untyped = make()
untyped.total()
"""


@pytest.fixture
def shop(tools):
    tools.write("shop/__init__.py", "")
    tools.write("shop/cart.py", CART)
    tools.write("app.py", APP)
    yield tools
    assert not (tools.folder / "imported").exists()


def places(rows):
    return [(row["file"], row["line"], row["column"]) for row in rows]


@pytest.mark.parametrize("at", ["Cart.total", "app.py:3:23", "app.py:5:10"])
def test_symbol_gives_type_definition_and_references(shop, at):
    shop.write("dynamic.py", 'def f(thing):\n    return getattr(thing, "total")\n')
    found = shop("symbol", at=at)
    assert "total(" in found["type"] and found["type"].endswith("-> float")
    assert places(found["definitions"]) == [("shop/cart.py", 10, 9)]
    assert places(found["references"]) == [("app.py", 3, 23), ("app.py", 5, 9)]
    assert found["also_named_in"] == ["dynamic.py"]


def test_symbol_knows_attributes_and_unannotated_values(shop):
    items = shop("symbol", at="Cart.items")
    assert (items["type"], places(items["definitions"])) == ("list[int]", [("shop/cart.py", 8, 14)])
    assert shop("symbol", at="untyped")["type"] == "Cart"
    assert shop("symbol", at="new.py:1:7", sources={"new.py": "def f(x): pass\n"})["type"] is None


def test_bad_places_say_what_to_try(shop):
    shop.write("other.py", "def make(): ...\n")
    ambiguous = shop.error("symbol", at="make")
    assert ambiguous.code == "ambiguous_place" and "other.make at other.py:1:5" in ambiguous.hint
    assert shop.error("doc", name="totl").hint == "Did you mean `total`?"
    assert "`untyped` at 1" in shop.error("symbol", at="app.py:4:9").hint
    assert shop.error("symbol", at="app.py:99:1").code == "no_such_line"
    assert shop.error("complete", at="app.py:1:99").code == "bad_place"
    assert shop.error("complete", at="Cart").code == "bad_place"
    assert shop.error("symbol", at="app.py:3").code == "bad_place"
    assert shop.error("doc").code == "bad_request"


def test_doc_reads_the_project_without_importing_it(shop):
    text = shop.answer("doc", name="Cart").text
    assert text == "shop.cart.Cart  shop/cart.py:4\nclass Cart(owner: str)\nHolds prices."
    assert shop("doc", name="shop.cart.Cart.total")["text"] == "The sum, with tax."


@pytest.mark.parametrize("form", ["text", "json"])
@pytest.mark.parametrize(
    ("name", "expected"), [("open", "encoding=None"), ("subprocess.run", "capture_output"), ("trio.sleep", "seconds")]
)
def test_doc_for_a_function_is_under_1000_bytes(tools, name, expected, form):
    answer = tools.answer("doc", name=name, format=form)
    shown = answer.text if form == "text" else json.dumps(answer.document, separators=",:", ensure_ascii=False)
    assert len(shown.encode()) < 999
    assert expected in answer.document["signature"] and len(answer.document["text"]) > 100


@pytest.mark.parametrize("version", ["3.9"])
def test_look_ups_use_the_projects_own_environment(tools, python):
    subprocess.run([python, "-m", "venv", "--without-pip", tools.folder / ".venv"], check=True)
    installed = ".venv/lib/python3.9/site-packages"
    tools.write(f"{installed}/only_here.py", 'open("imported", "w")\ndef greet(name):\n    "Says hello."\n')
    tools.write(f"{installed}/only_here-1.2.dist-info/METADATA", "Name: only-here\nVersion: 1.2\n")
    tools.write("json.py", "raise SystemExit\n")
    assert lang("doc", "only_here.greet", cwd=tools.folder).stdout.endswith("def greet(name)\nSays hello.\n")
    chosen = {"python": str(tools.folder / ".venv/bin/python")}
    described = tools("describe", **chosen)
    assert described["python"]["version"].startswith("3.9.")
    assert described["packages"] == [{"name": "only-here", "version": "1.2"}]
    assert "launch" in described["commands"] and "check" in described["code_tools"]
    completed = tools("complete", at="a.py:2:12", sources={"a.py": "import only_here\nonly_here.g"}, **chosen)
    assert completed["completions"] == [{"name": "greet", "kind": "function", "signature": "greet(name)"}]
    assert not (tools.folder / "imported").exists()


def test_search_finds_names_the_guide_and_the_language_reference(shop):
    assert {"name": "total", "file": "shop/cart.py", "line": 10} in shop("doc", search="total")["results"]
    assert "reference:context-managers" in [row["name"] for row in shop("doc", search="context manager")["results"]]
    first = shop("doc", search="breakpoint")["results"][0]
    assert first["name"].startswith("guide:") and "breakpoint" in first["excerpt"].lower()
    assert "breakpoint" in shop("doc", name=first["name"])["section"].lower()
    assert shop("doc", name="with")["section"].startswith('The "with" statement')


def test_complete_follows_unannotated_code_and_leaves_no_process(shop):
    def children():
        return {pid for task in Path("/proc/self/task").iterdir() for pid in (task / "children").read_text().split()}

    before = children()
    assert shop.answer("complete", at="app.py:5:9").text == "items  variable\ntotal(tax: float=0) -> float"
    shop("doc", name="len")
    assert children() <= before


@pytest.mark.parametrize(
    ("name", "kind", "expected"),
    [
        ("F401", "lint", "unused imports"),
        ("unused-import", "lint", "unused imports"),
        ("invalid-argument-type", "type", "argument"),
        ("invalid-syntax", "diagnostic", "does not parse"),
        ("keyerror", "exception", "LookupError"),
        ("LOAD_FAST", "instruction", "local variable"),
        ("BINARY_ADD", "instruction", "does not have this instruction"),
    ],
)
def test_explain(tools, name, kind, expected):
    answer = tools.answer("explain", name=name)
    assert answer.document["kind"] == kind and expected in answer.text


def test_explain_knows_all_our_codes_and_suggests_near_ones(tools):
    for name, text in [*ERROR_CODES.items(), *WARNING_KINDS.items()]:
        assert text in tools.answer("explain", name=name).text
    assert tools.error("explain", name="KeyEror").hint == "Did you mean `KeyError`?"


def test_every_instruction_of_every_interpreter_is_explained(tmp_path):
    for python in filter(None, map(find_python, VERSIONS)):
        project = Project(str(tmp_path), python, {})
        explained = {entry.name for entry in _python_names(project)}
        assert set(project.ask_interpreter("built_in_names", dict)["instructions"]) - explained == set(), python


ANNOTATIONS = st.sampled_from(["int", "dict[str, int]", "((a: int, /) -> str) | None", 'Literal[", ", ")", " = "]'])


@settings(derandomize=True, database=None, max_examples=50, deadline=None)
@given(st.lists(st.tuples(ANNOTATIONS, st.sampled_from(["", "1", '"a: (b"', "(1, 2)"]))), st.text())
def test_dropping_annotations_keeps_names_and_defaults(parameters, junk):
    full = ", ".join(f"p{n}: {kind}{default and f' = {default}'}" for n, (kind, default) in enumerate(parameters))
    brief = ", ".join(f"p{n}{default and f'={default}'}" for n, (_, default) in enumerate(parameters))
    assert _without_annotations(f"def f({full}) -> int") == f"def f({brief}) -> int"
    assert len(_without_annotations(junk)) <= len(junk)


def test_without_the_extra_each_command_says_how_to_install_it(tools, monkeypatch):
    for module in ("ruff", "ruff.__main__", "ty", "ty.__main__", "jedi"):
        monkeypatch.setitem(sys.modules, module, None)
    tools.write("a.py", "x = 1\n")
    at = {"at": "a.py:1:1"}
    calls = {"check": {}, "fix": {}, "fmt": {}, "explain": {"name": "F401"}, "doc": {"name": "len"}}
    for tool, fields in {**calls, "symbol": at, "complete": at}.items():
        error = tools.error(tool, **fields)
        assert error.code == "missing_tool" and "pip install 'langdebug[code]'" in error.hint
    assert tools("explain", name="KeyError")["kind"] == "exception"


def test_an_error_goes_to_standard_error_with_status_2(tools):
    done = lang("symbol", "absent.py:1:1", cwd=tools.folder)
    assert (done.returncode, done.stdout) == (2, "") and done.stderr.startswith("error no_such_file: ")


def test_a_definition_reached_through_a_link_is_shown_in_its_real_file(tools):
    tools.write("core/prices.py", "def net(gross):\n    return gross\n\n\nnet(1)\n")
    tools.write("app.py", "from shop.prices import net\n\nnet(2)\n")
    (tools.folder / "shop").symlink_to("core")
    found = tools("symbol", at="app.py:3:1")
    assert [(row["file"], row["line"]) for row in found["definitions"]] == [("core/prices.py", 1)]
    assert {row["file"] for row in found["references"]} == {"app.py", "core/prices.py"}
    assert tools("doc", name="shop.prices.net")["file"] == "core/prices.py"


def test_a_byte_order_mark_is_no_column(tools):
    tools.write("marked.py", "def helper(): pass\n".encode("utf-8-sig"))
    tools.write("app.py", "from marked import helper\n")
    found = tools("symbol", at="app.py:1:21")
    assert [(row["file"], row["column"]) for row in found["definitions"] + found["references"]] == [
        ("marked.py", 5),
        ("app.py", 20),
    ]
