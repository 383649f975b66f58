"""A notebook as the program of any command."""

import json
import random
import subprocess
import sys

import pytest
from notebook_support import private_jupyter, write_notebook
from support import PATIENCE, environment, lang

from langdebug.protocol.errors import ProtocolError
from langdebug.vm.launch.notebooks import batch_arguments

CELLS = (
    "# Rates",
    'import asyncio\n%env REGION=north\nrate = {"south": 2}.get("north")\nlisted = !echo one',
    "\n\nawait asyncio.sleep(0)\nrates = [1, rate]",
    "%%time\ndef total(values):\n    result = 0\n    for value in values:\n        result += value\n    return result",
    "total(rates)",
)
VARIED = (
    "import asyncio, sys\nfrom IPython.display import HTML, clear_output, display\nprint('é😀', __name__)\n1 + 1",
    "%matplotlib inline\nimport matplotlib.pyplot as plt, pandas as pd\npd.DataFrame({'a': [1.5, 2]})",
    "plt.plot([1, 2]);",
    "!echo shell\nprint(_, Out[1], open('nb.ipynb').read(1))\nprint('warned', file=sys.stderr)",
    "async def seven():\n    return 7\n\nprint(asyncio.get_running_loop().is_running())\nawait seven()",
    "print('gone')\nclear_output()\nfirst = display(HTML('<b>1</b>'), display_id=True)\nfirst.update(HTML('<b>2</b>'))",
    "%%capture kept\nprint('hidden')",
    "   ",
    "kept.stdout",
    "1 / 0",
    "print('skipped')",
    "%%writefile helper.py\nVALUE = 3",
    "import helper\nhelper.VALUE",
)


@pytest.fixture
def run(tmp_path, ipython):
    def run(command, *arguments):
        return lang(command, "--python", ipython, *arguments, cwd=tmp_path, env=private_jupyter(tmp_path))

    return run


def test_a_crash_has_its_chain_through_cells_with_magics_and_await(run, tmp_path):
    before = write_notebook(tmp_path, *CELLS).read_bytes()
    report = json.loads(run("snapshot", "--json", "nb.ipynb").stdout)
    places = [(each["file"], each["line"]) for each in report["call_stack"]]
    assert places == [("nb.ipynb:4", 5), ("nb.ipynb:5", 1)]
    assert list(report["call_stack"][1]["locals"]) == ["rate", "listed", "rates"]
    chain = [(each["file"], each["line"]) for each in report["chain"]]
    assert chain[-2:] == [("nb.ipynb:3", 4), ("nb.ipynb:2", 3)]
    assert "REGION=north" in report["stdout"] and (tmp_path / "nb.ipynb").read_bytes() == before


def test_a_failure_that_a_magic_hides_is_reported_and_our_own_task_is_not(agent, tmp_path, ipython):
    write_notebook(tmp_path, "%%capture\nrows = []\n1 / len(rows)", "breakpoint()\npass")
    state = agent("launch", program="nb.ipynb", cwd=str(tmp_path), python=ipython, stop_on_entry=False)
    (row,) = state["swallowed"]
    assert (row["exception"]["file"], row["exception"]["frames"][0]["locals"]) == ("nb.ipynb:1", {"rows": "[]"})
    assert not agent("threads").get("tasks")


@pytest.mark.parametrize("record", [None, "run.jsonl"])
def test_breakpoints_and_steps(agent, tmp_path, ipython, record):
    write_notebook(tmp_path, *CELLS)
    fields = {"cwd": str(tmp_path), "python": ipython, "env": private_jupyter(tmp_path), "record": record}
    state = agent("launch", program="nb.ipynb", **fields)
    assert (state["file"], state["line"]) == ("nb.ipynb:2", 1)
    assert agent.error("break nb.ipynb:1:1") == "no_such_file"
    for place in ("nb.ipynb:3", "nb.ipynb:total", "nb.ipynb:/+= value/"):
        assert agent("break", at=place, once=True)["breakpoint"]["verified"]
    moves = [agent(move) for move in ("continue", "step_over", "continue", "continue")]
    assert [f"{each['file']}:{each['line']}" for each in moves] == [
        f"nb.ipynb:{at}" for at in ("3:3", "3:4", "4:3", "4:5")
    ]
    assert agent("continue")["post_mortem"] and agent("continue")["exit_code"] == 1
    if record:
        agent("quit")
        state = agent("replay", trace=record, cwd=str(tmp_path), **{"break": ["nb.ipynb:/rates = /", "nb.ipynb:total"]})
        assert (state["file"], state["line"], agent("continue")["file"]) == ("nb.ipynb:3", 4, "nb.ipynb:4")


def test_a_syntax_error_is_the_cells_and_a_profile_has_cells(run, tmp_path):
    write_notebook(tmp_path, "print('first')", "x = 1\ny = = 2")
    text = run("snapshot", "nb.ipynb").stdout
    assert text.startswith("crashed at nb.ipynb:2:2 in <module>\nSyntaxError") and "first" in text
    write_notebook(tmp_path, "import time", "end = time.process_time() + 0.6\nwhile time.process_time() < end: pass")
    first = json.loads(run("profile", "--json", "nb.ipynb").stdout)["profile"]["running"][0]
    assert (first["file"], first["line"], first["source"][:5]) == ("nb.ipynb:2", 2, "while")


def as_saved_by(editor, notebook):
    """Each editor's own way to write the same notebook."""
    if editor == "jupyterlab":
        for cell in notebook["cells"]:
            cell["source"] = cell["source"].splitlines(keepends=True)
        notebook["metadata"] = {
            "kernelspec": {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"}
        }
        return json.dumps(notebook, indent=1, ensure_ascii=False)
    if editor == "vscode":
        for cell in notebook["cells"]:
            cell["source"] = cell["source"].replace("\n", "\r\n").splitlines(keepends=True)
            cell["metadata"]["vscode"] = {"languageId": "python"}
        kernelspec = {"display_name": ".venv", "language": "python", "name": "python3"}
        notebook["metadata"] = {"kernelspec": kernelspec, "language_info": {"name": "python"}}
        return json.dumps(notebook, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    for cell in notebook["cells"]:
        cell["metadata"] |= {"id": cell.pop("id"), "colab": {}}
    kernelspec = {"name": "python3", "display_name": "Python 3"}
    return json.dumps(
        notebook | {"nbformat_minor": 0, "metadata": {"colab": {"provenance": []}, "kernelspec": kernelspec}}
    )


def outputs_of(path):
    """A kernel may send a stream in several pieces, and its two streams in either order."""
    found = []
    for cell in json.loads(path.read_text())["cells"]:
        streams, others = {}, []
        for each in cell.get("outputs", ()):
            if each["output_type"] == "stream":
                streams[each["name"]] = streams.get(each["name"], "") + "".join(each["text"])
            else:
                data = {form: "".join(value).strip() for form, value in each.get("data", {}).items()}
                others.append((each["output_type"], each.get("execution_count"), data, each.get("evalue")))
        found.append((cell.get("execution_count"), streams, others))
    return found


@pytest.mark.slow
@pytest.mark.parametrize("version", ["3.13"])
@pytest.mark.parametrize("editor", ["jupyterlab", "vscode", "colab"])
def test_outputs_are_those_of_nbclient(run, tmp_path, libraries, editor):
    path = write_notebook(tmp_path, "# Title", *VARIED)
    notebook = json.loads(path.read_text())
    notebook["cells"][10]["metadata"]["tags"] = ["raises-exception"]
    notebook["cells"][11]["metadata"]["tags"] = ["skip-execution"]
    path.write_bytes(as_saved_by(editor, notebook).encode())
    env = environment(**private_jupyter(tmp_path))
    env["PATH"] = f"{libraries}/bin:{env['PATH']}"
    command = [libraries / "bin" / "jupyter-execute", "nb.ipynb", "--output=theirs"]
    subprocess.run(command, cwd=tmp_path, env=env, check=True, timeout=PATIENCE)
    (tmp_path / "helper.py").unlink()
    done = run("run", "nb.ipynb", "--save", "ours.ipynb")
    assert done.returncode == 0 and "é😀 __main__\n2\n" in done.stdout, done
    ours = outputs_of(tmp_path / "ours.ipynb")
    assert ours == outputs_of(tmp_path / "theirs.ipynb") and "image/png" in ours[3][2][0][2]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is damaged"),
        (b'{"nbformat": 4,\n<<<<<<< HEAD\n', "is damaged"),
        ('{"nbformat": 4, "cells": []}'.encode("utf-16"), "is damaged"),
        (b'{"nbformat": 4, "cells": [{"cell_type": "code", "source": 7}]}', "cells[0].source"),
        (b'{"nbformat": 3, "worksheets": []}', "has format 3"),
        (b'{"nbformat": 4, "cells": [], "metadata": {"kernelspec": {"language": "R"}}}', "is for R"),
    ],
)
def test_a_bad_notebook_is_refused_with_the_cause(agent, tmp_path, content, words):
    (tmp_path / "nb.ipynb").write_bytes(content)
    reply = agent.ask("launch", program="nb.ipynb", cwd=str(tmp_path))
    assert reply["code"] == "bad_notebook" and words in reply["message"]


def test_any_damage_is_accepted_or_refused_by_name(tmp_path):
    path, chance = write_notebook(tmp_path, *CELLS), random.Random(0)
    whole, outcomes = path.read_bytes(), set()
    for _ in range(500):
        at = chance.randrange(len(whole))
        pieces = (b"", b"null", b"[", b'"', b"\xff", b"\\ud800", whole[chance.randrange(len(whole)) :][:9])
        path.write_bytes(whole[:at] + chance.choice(pieces) + whole[at + chance.randrange(9) :])
        try:
            outcomes.add(batch_arguments("nb.ipynb", [], str(tmp_path))[1])
        except ProtocolError as error:
            outcomes.add(error.code)
    assert outcomes == {"batch", "bad_notebook"}


def test_a_missing_ipython_and_a_stray_argument_are_named(tmp_path):
    write_notebook(tmp_path, "1")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / ".venv"], check=True)
    assert "A notebook needs IPython" in lang("snapshot", "nb.ipynb", cwd=tmp_path).stderr
    assert "needs IPython" in lang("record", "-o", "run.jsonl", "nb.ipynb", cwd=tmp_path).stderr
    assert "takes no `--json`" in lang("snapshot", "nb.ipynb", "--json", cwd=tmp_path).stderr
