import codecs
import os
import stat
from collections import Counter

import pytest
from support import lang

from langdebug.agents.code.source_files import read_source, split_lines
from langdebug.protocol.errors import ProtocolError

RULES = '[tool.ruff]\ntarget-version = "py311"\nlint.select = ["F", "E7", "W", "B", "C4", "UP", "SIM", "PIE", "RET"]\n'
# Each has a fix for the code that it is listed under, with wide characters before the place where it can.
CORPUS = {
    "F401": 'print("é😀")\nimport os\n',
    "F541": 'print("é😀", f"plain")\n',
    "F632": 'x = input()\nprint("é😀", x is "a")\n',
    "F841": 'def f():\n    try:\n        print("é")\n    except ValueError as érror:\n        raise\n',
    "F901": "def f():\n    raise NotImplemented\n",
    "E703": 'print("é😀");\n',
    "E711": 'x = input()\nprint("é😀", x == None)\n',
    "E713": 'print("é😀", not "a" in input())\n',
    "E731": 'f = lambda: "é😀"\n',
    "W291": 'print("é😀")  \n',
    "W292": 'print("é😀")',
    "W605": 'print("é😀\\d")\n',
    "B006": 'def f(é="😀", items=[]):\n    return é, items\n',
    "B009": 'print("é😀", getattr("a", "upper"))\n',
    "C408": 'print("é😀", dict())\n',
    "C416": 'print("é😀", [x for x in input()])\n',
    "UP004": "class É(object):\n    x = 1\n",
    "UP015": 'with open("é😀", "r") as file:\n    print(file)\n',
    "UP032": 'print("é😀", "{}".format(input()))\n',
    "SIM118": 'd = {"é": 1}\nprint("é😀", "a" in d.keys())\n',
    "PIE790": 'def f():\n    """é😀"""\n    pass\n',
    "RET505": 'def f(x):\n    if x:\n        return "é😀"\n    else:\n        return "b"\n',
    "unused-ignore-comment": 'print("é😀")  # ty: ignore[invalid-assignment]\n',
}
FORMS = {
    "plain": ("utf-8", "\n"),
    "crlf": ("utf-8", "\r\n"),
    "marked": ("utf-8-sig", "\r\n"),
    "latin": ("latin-1", "\n"),
}


def apply(text, edits):
    lines = [*split_lines(text), ""]

    def offset(line, column):
        return sum(map(len, lines[: line - 1])) + column - 1

    for edit in sorted(edits, key=lambda edit: (edit["line"], edit["column"]), reverse=True):
        start, end = offset(edit["line"], edit["column"]), offset(edit["end_line"], edit["end_column"])
        text = text[:start] + edit["text"] + text[end:]
    return text


@pytest.mark.parametrize("form", ["plain", "marked"])
def test_every_fix_removes_its_diagnostic_and_adds_none(tools, form):
    encoding, line_end = FORMS[form]
    tools.write("pyproject.toml", RULES)
    texts = {f"case_{number}.py": text.replace("\n", line_end) for number, text in enumerate(CORPUS.values())}
    for name, text in texts.items():
        tools.write(name, text.encode(encoding))
    before = tools("check")["diagnostics"]
    fixes = [(found, fix) for found in before for fix in found["fixes"]]
    assert {found["code"] for found, _ in fixes} >= set(CORPUS)
    for number, (found, fix) in enumerate(fixes):
        tools.write(f"after/fix_{number}.py", apply(texts[found["file"]], fix["edits"]).encode(encoding))
    after = tools("check", paths=["after"])["diagnostics"]
    for number, (found, fix) in enumerate(fixes):
        old = Counter(each["code"] for each in before if each["file"] == found["file"])
        new = Counter(each["code"] for each in after if each["file"] == f"after/fix_{number}.py")
        assert new <= old - Counter([found["code"]]), fix


@pytest.mark.parametrize(
    ("tool", "old", "new"),
    [
        ("fix", 'import os\ndef f(x):\n    if x:\n        return "é"\n    else:\n        return f"b"', None),
        ("fmt", "def f(x):\n  return ( 'é' )\n", 'def f(x):\n    return "é"\n'),
    ],
)
def test_encoding_line_ends_mode_and_links_survive(tools, tool, old, new):
    new = new or 'def f(x):\n    if x:\n        return "é"\n    return "b"\n'
    tools.write("pyproject.toml", RULES)

    def stored(text, encoding, line_end):
        declaration = "# coding: latin-1\n" if encoding == "latin-1" else ""
        return (declaration + text).replace("\n", line_end).encode(encoding)

    for name, form in FORMS.items():
        tools.write(f"{name}.py", stored(old, *form)).chmod(0o751)
    (tools.folder / "plain.py").rename(tools.folder / "target")
    (tools.folder / "plain.py").symlink_to("target")
    names = sorted(f"{name}.py" for name in FORMS)
    assert tools(tool, paths=names)["changed"] == names
    for name, form in FORMS.items():
        path = tools.folder / f"{name}.py"
        assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (stored(new, *form), 0o751)
    assert (tools.folder / "plain.py").is_symlink()
    assert sorted(os.listdir(tools.folder)) == sorted([*names, "pyproject.toml", "target"])
    assert tools(tool, paths=names)["changed"] == []


def test_a_write_replaces_the_file_and_never_truncates_it(tools):
    path = tools.write("app.py", "x=1\n")
    with path.open() as opened_before:
        tools("fmt")
        assert (opened_before.read(), path.read_text()) == ("x=1\n", "x = 1\n")


def test_an_edit_made_meanwhile_is_not_overwritten(tools):
    source = read_source(tools.write("app.py", "x=1\n"))
    path = tools.write("app.py", "x=2\n")
    with pytest.raises(ProtocolError, match="edited meanwhile"):
        source.save("x = 1\n")
    assert path.read_text() == "x=2\n"


def test_fix_follows_chains_and_leaves_what_is_unsafe(tools):
    tools.write("pyproject.toml", RULES.replace("lint.", "unsafe-fixes = true\nlint."))
    kept = "print(x == None)\n"
    path = tools.write(
        "app.py", f"from typing import List\nx: List[int] = []\nif x:\n    import a\n    import b\n{kept}"
    )
    answer = tools.answer("fix")
    assert path.read_text() == f"x: list[int] = []\nif x:\n    pass\n{kept}"
    assert [found["code"] for found in answer.document["diagnostics"]] == ["E711"]
    assert answer.failed and "app.py:4:12: error E711" in answer.text


def test_dry_runs_write_nothing(tools):
    path = tools.write("app.py", "import os\n\nx=1\n")
    fixing = lang("fix", "--dry-run", cwd=tools.folder)
    assert fixing.returncode == 0 and "-import os\n" in fixing.stdout and "Nothing remains." in fixing.stdout
    formatting = lang("fmt", "--check", cwd=tools.folder)
    assert formatting.returncode == 1 and "-x=1\n+x = 1\n" in formatting.stdout
    assert path.read_text() == "import os\n\nx=1\n"


def test_given_text_comes_back_whole_and_no_file_is_written(tools):
    path = tools.write("app.py", "y=2\n")
    assert lang("fmt", "--stdin-filename", "app.py", cwd=tools.folder, input="x=1\n").stdout == "x = 1\n"
    mark = codecs.BOM_UTF8.decode()
    document = tools("fix", sources={"app.py": f"{mark}import os\n" + "x = 1\n" * 500}, budget=400)
    assert document["sources"] == {"app.py": mark + "x = 1\n" * 500}
    assert path.read_text() == "y=2\n"


def test_files_that_cannot_be_rewritten_are_reported_and_the_rest_are_done(tools):
    tools.write("pyproject.toml", '[tool.ruff.format]\nquote-style = "single"\nexclude = ["excluded.py"]\n')
    tools.write("broken.py", "def f(:\n")
    tools.write("locked.py", "import os\nx=1\n").chmod(0o444)
    tools.write("excluded.py", "x=1\n")
    good = tools.write("good.py", 'x="a"\n')
    answer = tools.answer("fmt")
    assert answer.failed and answer.document["changed"] == ["good.py"] and good.read_text() == "x = 'a'\n"
    assert "broken.py:1:7: error invalid-syntax" in answer.text and "`locked.py` is read-only" in answer.text
    fixing = tools("fix", paths=["locked.py"])
    assert fixing["fixed"] == [] and "F401" in [found["code"] for found in fixing["diagnostics"]]
    assert tools.answer("fmt", sources={"new.py": "def f(:\n"}).failed
