"""One-line edits to real packages that break their old tests, as an agent's slip would.

    python -m trials.edits build DIR --python PYTHON3.13 [--git]
    python -m trials.real_bugs score trials/edits.json DIR -- lang test [--json]
    python -m trials.edits draw DIR --python PYTHON3.13 [--seed N] [--manifest FILE]

`draw` wrote the manifest, and another seed gives a fresh set. For each package of the real bugs it picks at random a
function that the tests run, and an edit in it. An edit that fails some test becomes a bug. Edits that fail none are
kept as harmless company for the next bugs, so that with `--git`, where the release is the last commit, the faulty
function is not the only one that has changed.
"""

import argparse
import ast
import json
import os
import random
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from trials.real_bugs import Bug, functions, install, rewrite

MANIFEST = Path(__file__).with_suffix(".json")
BUGS_PER_PACKAGE = 3
HARMLESS_EDITS = 3
MOST_TRIES = 40
_SWAPPED = {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "==", "is": "is not", "is not": "is"}
_SWAPPED |= {"in": "not in", "not in": "in", "and": "or", "or": "and", "+": "-", "-": "+", "*": "+"}
_PRINT_LINES_RUN = """
import json, sys, pytest
ran = []
def note(code, line):
    ran.append((code.co_filename, line))
    return sys.monitoring.DISABLE
sys.monitoring.use_tool_id(4, "lines")
sys.monitoring.register_callback(4, sys.monitoring.events.LINE, note)
sys.monitoring.set_events(4, sys.monitoring.events.LINE)
pytest.main(sys.argv[1:])
print("\\n" + json.dumps(ran[:]))
"""


class Edit(NamedTuple):
    """The bytes of a line from `start` to `end` give way to `text`."""

    file: str
    line: int
    start: int
    end: int
    text: str


class EditedBug(Bug):
    edits: list[Edit]


def apply_edits(folder: Path, edits: list[Edit]) -> None:
    for file, line, start, end, text in edits:
        lines = (folder / file).read_bytes().splitlines(keepends=True)
        lines[line - 1] = lines[line - 1][:start] + text.encode() + lines[line - 1][end:]
        rewrite(folder / file, b"".join(lines))


def slips(node: ast.AST, line: bytes) -> Iterator[tuple[int, int, str]]:
    """The mistakes that could be made in a node that lies on this one line."""
    match node:
        case (
            ast.Compare(left=left, comparators=[right])
            | ast.BinOp(left=left, right=right)
            | ast.BoolOp(values=[left, right])
        ):
            operator = line[left.end_col_offset : right.col_offset].decode().strip()
            if operator in _SWAPPED and left.end_col_offset:
                yield left.end_col_offset, right.col_offset, f" {_SWAPPED[operator]} "
        case ast.Constant(value=bool() | int() as value, end_col_offset=int() as end):
            yield node.col_offset, end, str(not value if isinstance(value, bool) else value + 1)
        case ast.UnaryOp(op=ast.Not()):
            yield node.col_offset, node.col_offset + len("not "), ""
        case (
            ast.Expr(value=ast.Call(), end_col_offset=int() as end)
            | ast.AugAssign(end_col_offset=int() as end)
            | ast.Assign(targets=[ast.Attribute() | ast.Subscript()], end_col_offset=int() as end)
        ):
            yield node.col_offset, end, "pass"
        case ast.Call(args=[ast.Name() as first, ast.Name(end_col_offset=int() as end) as second, *_]):
            yield first.col_offset, end, f"{second.id}, {first.id}"


def possible_edits(folder: Path, suite: list[str]) -> dict[tuple[str, str], list[Edit]]:
    """For each file and function, the edits on the lines that the tests run."""
    ran: dict[str, set[int]] = {}
    for path, number in json.loads(run_python(folder, "-c", _PRINT_LINES_RUN, *suite).stdout.splitlines()[-1]):
        file = os.path.relpath(path, folder)
        if file.endswith(".py") and not file.startswith(".") and "test" not in file and (folder / file).exists():
            ran.setdefault(file, set()).add(number)
    edits: dict[tuple[str, str], list[Edit]] = {}
    for file, numbers in sorted(ran.items()):
        source = (folder / file).read_bytes()
        tree, lines = ast.parse(source), source.splitlines()
        # The lines of a `def` run when the module loads, whether or not the function is ever called.
        owners = {number: name for name, span in functions(tree) for number in span[1:] if span[-1] in numbers}
        for node in ast.walk(tree):
            number = getattr(node, "lineno", None)
            if number in numbers and number in owners and getattr(node, "end_lineno", None) == number:
                for slip in slips(node, lines[number - 1]):
                    edits.setdefault((file, owners[number]), []).append(Edit(file, number, *slip))
    return edits


def run_python(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    command = [folder / ".venv/bin/python", "-B", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", timeout=60)


def failing_tests(folder: Path, suite: list[str], edits: list[Edit]) -> list[str] | None:
    """None where the edits make the tests hang, or keep them from being collected."""
    originals = {edit.file: (folder / edit.file).read_bytes() for edit in edits}
    apply_edits(folder, edits)
    try:
        done = run_python(folder, "-m", "pytest", "-q", "-rf", "--tb=no", "-p", "no:cacheprovider", *suite)
    except subprocess.TimeoutExpired:
        return None
    finally:
        for file, source in originals.items():
            rewrite(folder / file, source)
    failed = [row.split()[1] for row in done.stdout.splitlines() if row.startswith("FAILED ")]
    return failed if done.returncode == bool(failed) else None


def draw(model: Bug, root: Path, python: str, chance: random.Random) -> Iterator[EditedBug]:
    """Bugs in the same release, and for the same tests, as a real one."""
    folder, suite = install(model, root, python), model["suite"]
    choices = list(possible_edits(folder, suite).items())
    chance.shuffle(choices)
    harmless: list[Edit] = []
    drawn = 0
    for (file, function), edits in choices[:MOST_TRIES]:
        edit = chance.choice(edits)
        together = [edit, *harmless[:HARMLESS_EDITS]]
        failed = failing_tests(folder, suite, together)
        if failed == []:
            harmless.append(edit)
        elif failed and drawn < BUGS_PER_PACKAGE:
            drawn += 1
            name = f"{model['package']}-edit-{drawn}"
            place = {"file": file, "function": function, "lines": [edit.line], "edits": together}
            yield EditedBug(model, old=model["new"], name=name, tests=failed[:3], symptom="edit", **place)
            if drawn == BUGS_PER_PACKAGE:
                break
    shutil.rmtree(folder)


def build(bug: EditedBug, root: Path, python: str, with_git: bool) -> None:
    folder = install(bug, root, python)
    if with_git:
        author = ["-c", "user.name=trial", "-c", "user.email=trial@example.invalid"]
        for command in (["init", "-q"], ["add", "-f", "--", ".", ":!.venv"], [*author, "commit", "-qm", "Release"]):
            subprocess.run(["git", *command], cwd=folder, check=True)
    apply_edits(folder, bug["edits"])
    if with_git:  # Git overlooks an edit that keeps both the size and the date.
        for file, *_ in bug["edits"]:
            (folder / file).touch()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["build", "draw"])
    parser.add_argument("dir", type=Path)
    parser.add_argument("--python", required=True, help="Python 3.13 with pip")
    parser.add_argument("--git", action="store_true", help="make each a repository, with the edits not yet committed")
    parser.add_argument("--manifest", type=Path, default=MANIFEST)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    root = given.dir.resolve()
    if given.action == "build":
        for bug in json.loads(given.manifest.read_bytes()):
            build(bug, root, given.python, given.git)
        return
    models = {bug["package"]: bug for bug in reversed(json.loads(MANIFEST.with_stem("real_bugs").read_bytes()))}
    chance = random.Random(given.seed)
    rows = [json.dumps(bug) for _, model in sorted(models.items()) for bug in draw(model, root, given.python, chance)]
    given.manifest.write_text("[\n" + ",\n".join(rows) + "\n]\n", encoding="utf-8")


if __name__ == "__main__":
    main()
