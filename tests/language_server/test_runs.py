"""What the language server shows of a run."""

import os
import random
import signal
import stat
import subprocess
from pathlib import Path

import pytest
from pygls.exceptions import JsonRpcException
from support import lang, write_program

from langdebug.lsp.anchors import Anchors

PRICES = """
def price_of(item):
    price = item.get("price")
    if price == 0:
        print("free")
    return price


def total(items):
    result = 0
    for item in items:
        result += price_of(item)
    return result


def unused():
    return 1


total([{"price": 2}, {"price": 3.5}, {"name": "```"}])
"""
SHOP = "def double(price):\n    return price * 3\n"
TESTS = """
from shop import double

def test_double():
    password = "".join(["hunter", "2-7651"])
    assert double(2) == 4, password
"""


@pytest.fixture
def editor(start, tmp_path):
    write_program(tmp_path, PRICES)
    lang("record", "-o", "run.jsonl", "app.py", cwd=tmp_path)
    editor = start(features="run", trace="run.jsonl")
    editor.edit("app.py")
    editor.diagnostics("app.py", bool)
    return editor


def hover(editor, marked, name="app.py"):
    answer = editor.at("hover", name, marked)
    return answer and answer["contents"]["value"]


def hints(editor, name="app.py"):
    lines = editor.texts[name].split("\n")
    return {lines[each["position"]["line"]].strip(): each["label"][2:] for each in editor.everywhere("inlayHint", name)}


def lenses(editor):
    return [
        (editor.covered("app.py", each["range"]), each["command"]["title"]) for each in editor.at("codeLens", "app.py")
    ]


def test_a_hover_has_every_type_and_its_values(editor):
    assert "definitionProvider" not in editor.capabilities
    assert hover(editor, "return pri|ce").split("\n") == [
        *("price, in 3 runs of the line", "before:"),
        *("  int ×1: 2", "  float ×1: 3.5", "  NoneType ×1: None"),
    ]
    assert hover(editor, "resu|lt +=").endswith("after:\n  int ×1: 2\n  float ×1: 5.5")
    assert "dict ×3: {'price': 2}, {'price': 3.5}" in hover(editor, "price_of(it|em):")
    assert hover(editor, "pri|nt") is hover(editor, "ret|urn price") is None


def test_a_value_cannot_end_its_fence(start, editor):
    other = start(abilities={"hover": {"contentFormat": ["markdown"]}}, trace="run.jsonl")
    other.edit("app.py")
    other.diagnostics("app.py", bool)
    text = hover(other, "in ite|ms")
    assert text.startswith("```python\n") and "\n````text\nitems, in " in text and text.endswith("\n````")


def test_hints_lenses_dimmed_lines_and_the_crash(editor):
    shown = hints(editor)
    assert shown['price = item.get("price")'] == "price = None" and shown["return price"] == "→ None"
    assert shown["result += price_of(item)"] == "result = 5.5"
    assert lenses(editor) == [
        ("def price_of(item):", "3 calls"),
        ("def total(items):", "1 call"),
        ("def total(items):", "1 raised TypeError"),
    ]
    crash, *dimmed = editor.diagnostics("app.py")
    assert [editor.covered("app.py", each["range"]) for each in dimmed] == [
        'print("free")',
        "return result",
        "return 1",
    ]
    assert all(each["tags"] == [1] for each in dimmed)
    assert crash["message"].startswith("The run crashed: TypeError: unsupported operand")
    chain = [editor.covered("app.py", each["location"]["range"]) for each in crash["relatedInformation"]]
    assert 'price = item.get("price")' in chain


def test_marks_move_with_edits_and_leave_a_changed_function(editor):
    before = hints(editor)
    editor.edit("app.py", "import os\n(\n" + editor.texts["app.py"].replace("\n", "\r\n"))
    assert hints(editor) == before and "NoneType" in hover(editor, "return pri|ce")
    editor.edit("app.py", editor.texts["app.py"].replace("== 0", "is None"))
    assert list(hints(editor)) == ["result = 0", "for item in items:", "result += price_of(item)"]
    assert hover(editor, "return pri|ce") is None and len(lenses(editor)) == 2
    crash, *dimmed = editor.diagnostics("app.py")
    assert editor.covered("app.py", crash["range"]) == "result += price_of(item)" and len(dimmed) == 2
    assert not any("get(" in editor.covered("app.py", e["location"]["range"]) for e in crash["relatedInformation"])
    editor.edit("app.py", editor.texts["app.py"].replace("return result", "return result\r\n    pass"))
    assert hints(editor) == {} and len(editor.diagnostics("app.py")) == 1


@pytest.mark.parametrize("seed", range(5))
def test_no_edit_leaves_a_mark_beside_other_source(seed):
    chance, old = random.Random(seed), PRICES.split("\n")
    anchors, functions = Anchors(old), [range(2, 7), range(9, 14), range(16, 18)]
    for _ in range(200):
        new = list(old)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(new))
            new[at : at + chance.randint(0, 2)] = chance.sample([*old, "x = 1", "    y = 2"], chance.randint(0, 2))
        moved = anchors.moved_to(new)
        assert all(old[line - 1] == new[there] for line, there in moved.items())
        for lines in functions:
            assert len({moved[line] - line if line in moved else None for line in lines}) == 1


def test_a_function_that_was_moved_takes_its_marks_along():
    first, second = ["def f():", "    return 1"], ["def g():", "    a = 1", "    return a"]
    assert Anchors(first + second).moved_to(second + first) == {1: 3, 2: 4, 3: 0, 4: 1, 5: 2}


@pytest.mark.slow
def test_a_lens_opens_its_call_in_the_page(editor):
    command = editor.at("codeLens", "app.py")[0]["command"]
    page = editor.ask("workspace/executeCommand", command=command["command"], arguments=command["arguments"])
    try:
        link = page["link"]
        editor.until(lambda: {"uri": link, "external": True} in editor.requests)
        assert f"&at={command['arguments'][1]}&" in link
    finally:
        os.kill(page["pid"], signal.SIGTERM)


def test_a_command_chooses_another_run_and_a_bad_one_changes_nothing(editor, tmp_path):
    def show(*arguments):
        return editor.ask("workspace/executeCommand", command="langdebug.showRun", arguments=arguments)

    for name, words in (("gone.jsonl", "gone.jsonl"), ("app.py", "not a")):
        with pytest.raises(JsonRpcException, match=words):
            show(name)
    assert hints(editor)
    show()
    assert hints(editor) == {} and editor.diagnostics("app.py", lambda found: not found) == []
    show(editor.uri("run.jsonl"))
    write_program(tmp_path, "fresh = 7")
    editor.edit("app.py")
    editor.requests.clear()
    lang("record", "--overwrite", "-o", "run.jsonl", "app.py", cwd=tmp_path)
    editor.until(lambda: "workspace/inlayHint/refresh" in editor.requests)
    assert hints(editor) == {"fresh = 7": "fresh = 7"}


def test_nothing_is_dimmed_where_only_a_part_was_recorded(start, tmp_path):
    write_program(tmp_path, PRICES)
    lang("record", "--from", "price_of", "-o", "run.jsonl", "app.py", cwd=tmp_path)
    editor = start(features="run", trace="run.jsonl")
    editor.edit("app.py")
    assert [each["severity"] for each in editor.diagnostics("app.py", bool)] == [1]


@pytest.mark.slow
def test_runs_are_kept_only_when_asked_and_then_shown(start, tmp_path):
    write_program(tmp_path, SHOP, "shop.py")
    write_program(tmp_path, TESTS, "test_shop.py")
    write_program(tmp_path, PRICES)
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    lang("snapshot", "app.py", cwd=tmp_path)
    home = tmp_path / ".langdebug"
    assert not home.exists() and "No run is kept" in lang("keep", cwd=tmp_path).stdout
    editor = start(features="run")
    editor.ask("workspace/executeCommand", command="langdebug.setKeeping", arguments=[True])
    assert stat.S_IMODE(home.stat().st_mode) == 0o700

    lang("snapshot", "app.py", cwd=tmp_path)
    assert "TypeError: unsupported" in editor.diagnostics("app.py", bool)[0]["message"]

    assert lang("test", cwd=tmp_path).returncode == 1
    (suspect,) = editor.diagnostics("shop.py", bool)
    assert suspect["message"].startswith("Suspect 1 of 1 for test_shop.py::test_double: ")
    assert suspect["relatedInformation"][0]["location"]["uri"] == editor.uri("test_shop.py")
    (failure,) = editor.diagnostics("test_shop.py", bool)
    assert "test_double failed: AssertionError" in failure["message"] and failure["relatedInformation"]
    assert editor.diagnostics("app.py", lambda found: not found) == []
    assert len(list(home.glob("*.jsonl"))) == 1
    assert not any(b"hunter2-7651" in each.read_bytes() for each in home.glob("*.json*"))
    status = subprocess.run(["git", "status", "--porcelain"], cwd=tmp_path, capture_output=True, text=True).stdout
    assert ".langdebug" not in status

    write_program(tmp_path, SHOP.replace("3", "+2"), "shop.py")
    assert lang("test", cwd=tmp_path).returncode == 0
    editor.diagnostics("shop.py", lambda found: not found)
    editor.edit("shop.py")
    assert hints(editor, "shop.py") == {"return price * +2": "→ 4"}
    assert lang("keep", "off", cwd=tmp_path).returncode == 0 and not home.exists()


def test_a_folder_that_came_with_a_clone_is_no_choice(tmp_path):
    Path(tmp_path, ".langdebug").mkdir(0o755)
    write_program(tmp_path, "x = 1")
    lang("snapshot", "app.py", cwd=tmp_path)
    assert os.listdir(tmp_path / ".langdebug") == []
    assert "not private to you" in lang("keep", "on", cwd=tmp_path).stderr
