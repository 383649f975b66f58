import json
import os
import sys

import msgspec
import pytest
from support import lang

from langdebug.agents.code.tools import TOOLS

FIELDS = ["code", "severity", "file", "line", "column", "end_line", "end_column", "message", "notes", "fixes"]
ONLY_PYFLAKES = '[tool.ruff.lint]\nselect = ["F"]\n'
MISTYPED = 'def double(n: int) -> int:\n    return n * 2\n\n\ndouble("a")\n'


def test_one_document_has_syntax_lint_and_type_errors(tools):
    tools.write("pyproject.toml", ONLY_PYFLAKES)
    tools.write("broken.py", "def f(:\n    pass\n")
    tools.write("lint.py", "import os\n")
    tools.write("pkg/types_.py", MISTYPED)
    done = lang("check", "--diagnostics-format=json", cwd=tools.folder)
    syntax, types, lint = json.loads(done.stdout)["diagnostics"]
    assert done.returncode == 1
    assert list(syntax) == list(types) == list(lint) == FIELDS
    assert [syntax[field] for field in FIELDS[:5]] == ["invalid-syntax", "error", "broken.py", 1, 7]
    assert [types[field] for field in FIELDS[:7]] == ["invalid-argument-type", "error", "pkg/types_.py", 5, 8, 5, 11]
    assert types["notes"][0].startswith("pkg/types_.py:1: ")
    edit = {"line": 1, "column": 1, "end_line": 2, "end_column": 1, "text": ""}
    assert lint["fixes"] == [{"title": "Remove unused import: `os`", "safe": True, "edits": [edit]}]
    assert sorted(os.listdir(tools.folder)) == ["broken.py", "lint.py", "pkg", "pyproject.toml"]


def test_warnings_alone_are_no_failure(tools):
    done = lang("check", "-", cwd=tools.folder, input="x = 1  # ty: ignore[invalid-assignment]\n")
    assert done.returncode == 0
    assert done.stdout.startswith("stdin.py:1:8: warning unused-ignore-comment")


def test_columns_count_characters(tools):
    tools.write("pyproject.toml", ONLY_PYFLAKES)
    files = {
        "lint.py": ('s = "é😀日"; print(nope)\n', "utf-8", "nope"),
        "types_.py": ('s = "é😀日"; len(12345)\n', "utf-8", "12345"),
        "marked.py": ('s = "é😀日"; len(12345)\r\n', "utf-8-sig", "12345"),
        "marked_lint.py": ('s = "é😀日"; print(nope)\r\n', "utf-8-sig", "nope"),
        "latin.py": ('# coding: latin-1\ns = "éé"; len(12345)\n', "latin-1", "12345"),
        "parser.py": ('s = "é😀日" $ 1\n', "utf-8", "$"),
        "compiler.py": ('s = "é😀日"; return s\n', "utf-8", "return s"),
    }
    for name, (text, encoding, _) in files.items():
        tools.write(name, text.encode(encoding))
    marked = {
        found["file"]: files[found["file"]][0].split("\n")[found["line"] - 1][
            found["column"] - 1 : found["end_column"] - 1
        ]
        for found in tools("check")["diagnostics"]
    }
    assert marked == {name: expected for name, (_, _, expected) in files.items()}


def test_launch_carries_the_same_syntax_diagnostic(tools, agent):
    tools.write("app.py", 'name = "é"\nif name = 1:\n    pass\n')
    reply = agent.ask("launch", program="app.py", cwd=str(tools.folder))
    assert reply["diagnostics"] == tools("check")["diagnostics"]


def test_later_syntax_errors_are_reported_too(tools):
    found = tools("check", sources={"a.py": "x = = 1\n\n\ny = 2\nz = = 3\n"})["diagnostics"]
    assert [(each["code"], each["line"]) for each in found] == [("invalid-syntax", 1), ("invalid-syntax", 5)]


def test_what_both_tools_find_is_reported_once(tools):
    assert tools.codes(sources={"a.py": "print(nope)\n"}) == ["F821"]


def test_given_text_stands_in_for_files_and_sees_the_project(tools):
    tools.write("maths.py", MISTYPED.replace('double("a")\n', ""))
    old = tools.write("app.py", "print(nope)\n")
    sources = {"app.py": "import maths\n\nmaths.double(None)\n", "new/other.py": "import app\n\nprint(app.absent)\n"}
    found = tools("check", sources=sources)["diagnostics"]
    assert [(each["file"], each["line"]) for each in found] == [("app.py", 3), ("new/other.py", 3)]
    assert old.read_text() == "print(nope)\n"


def test_the_projects_configuration_is_honoured_but_cannot_make_check_write(tools):
    tools.write(
        "pyproject.toml",
        '[tool.ruff]\nfix = true\nexclude = ["generated"]\nlint.select = ["F401", "T201"]\n'
        '[tool.ty.rules]\ninvalid-argument-type = "warn"\n[tool.ty.src]\nexclude = ["generated", "untyped.py"]\n',
    )
    app = tools.write("app.py", "import os\nprint(len(1))\n")
    tools.write("untyped.py", "len(1)\n")
    tools.write("generated/a.py", "import os\nlen(1)\n")
    found = {(each["file"], each["code"], each["severity"]) for each in tools("check")["diagnostics"]}
    assert found == {
        ("app.py", "F401", "error"),
        ("app.py", "T201", "error"),
        ("app.py", "invalid-argument-type", "warning"),
    }
    assert app.read_text().startswith("import os")
    assert tools.codes(paths=["untyped.py"]) == ["invalid-argument-type"]
    assert tools.codes(paths=["generated"]) == ["F401", "invalid-argument-type"]


@pytest.mark.parametrize("tool", ["ruff", "ty"])
def test_a_bad_configuration_is_named(tools, tool):
    tools.write("pyproject.toml", f"[tool.{tool}]\nno-such-setting = 1\n")
    app = tools.write("app.py", "import os\n")
    error = tools.error("fix")
    assert error.code == "tool_failed" and "no-such-setting" in error.message
    assert app.read_text() == "import os\n"


@pytest.mark.parametrize("version", ["3.9"])
def test_the_interpreter_decides_the_version_unless_the_project_does(tools, python):
    tools.write("app.py", "from typing import Optional\n\nx: Optional[int] = None\n")
    tools.write("ruff.toml", 'lint.select = ["UP"]\n')
    assert tools.codes(python=python) == []
    assert tools.codes(python=python, sources={"new.py": "match 1:\n    case 1: pass\n"}) == ["invalid-syntax"]
    tools.write("ruff.toml", 'target-version = "py312"\nlint.select = ["UP"]\n')
    assert tools.codes(python=python) == ["UP045"]


def test_a_file_elsewhere_is_checked_in_its_own_project(tools):
    tools.write("here/a.py", "")
    tools.write("there/helper.py", "")
    path = tools.write("there/b [1] é.py", "import helper\n\nlen(helper)\n")
    (found,) = tools("check", cwd="here", paths=["../there"])["diagnostics"]
    assert (found["file"], found["code"]) == (str(path), "invalid-argument-type")


def test_an_unreadable_file_does_not_hide_the_others(tools):
    tools.write("bad.py", b'x = "\xff"\n')
    tools.write("good.py", "len(1)\n")
    assert tools.codes() == ["unreadable-file", "invalid-argument-type"]


def test_bad_arguments_are_named(tools):
    os.mkfifo(tools.folder / "pipe.py")
    assert tools.error("check", paths=["absent.py"]).code == "no_such_file"
    assert tools.error("check", paths=["pipe.py"]).code == "no_such_file"
    assert tools.error("check", cwd="absent").code == "no_such_file"
    assert tools.error("check", paths=["a\0.py"]).code == "bad_request"
    assert tools.error("check", sources={"a.ipynb": "{}"}).code == "bad_request"
    assert tools.error("check", sources={"a.py": "'\ud800'"}).code == "bad_request"
    assert tools.error("check", sources={"a.py": ""}, python="/bin/true").code == "no_interpreter"


def test_a_long_answer_is_cut_between_rows_and_says_so(tools):
    tools.write("app.py", "".join(f"print(name_{number})\n" for number in range(300)))
    text = tools.answer("check", budget=1000).text
    shown = text.count("F821")
    assert 900 < len(text.encode()) < 1000
    assert text.endswith(f"… {300 - shown} more diagnostics\n300 errors in 1 file.")
    document = tools("check", budget=1000)
    assert len(json.dumps(document, separators=",:")) < 1000
    assert len(document["diagnostics"]) + document["cut"]["diagnostics"] == document["errors"] == 300


def test_control_characters_are_escaped(tools):
    tools.write("a\x1b[2J.py", "print(nope)\n")
    text = tools.answer("check").text
    assert "a\\x1b[2J.py:1:7" in text and "\x1b" not in text


def test_the_interpreter_may_be_a_link_outside_its_installation(tmp_path):
    (tmp_path / "python3").symlink_to(os.path.realpath(sys.executable))
    (tmp_path / "app.py").write_text('size: int = "a"\n')
    assert "invalid-assignment" in lang("check", "--python", tmp_path / "python3", "app.py", cwd=tmp_path).stdout


def test_a_server_that_is_kept_between_calls_sees_every_change(tools):
    def messages(**fields):
        given = msgspec.convert({"python": sys.executable, "paths": ["app.py"], **fields}, TOOLS["check"].arguments)
        return [each["message"] for each in TOOLS["check"].run(given, str(tools.folder), True).document["diagnostics"]]

    tools.write("app.py", "from helper import VALUE\n\nnumber: int = VALUE\n")
    assert "helper" in messages()[0]
    tools.write("helper.py", "VALUE = 111\n")
    assert messages() == []
    assert "unsaved" in messages(sources={"helper.py": "VALUE = 'unsaved'\n"})[0]
    assert messages() == []
    tools.write("helper.py", "VALUE = 'b'\n")
    assert len(messages()) == 1
    tools.write("ty.toml", '[rules]\ninvalid-assignment = "ignore"\n')
    assert messages() == []
