"""Odd streams, folders and endings."""

import os
import select
import subprocess

import psutil
import pytest
from support import LANG, PATIENCE, environment, lang, wait_until_gone, write_program

from langdebug.debugger.reports.output import fold_tracebacks


@pytest.mark.parametrize("command", ["snapshot app.py", "run app.py", "--help"])
@pytest.mark.parametrize(("redirection", "reason"), [(">&-", "closed"), (">/dev/full", "No space left")])
def test_output_that_cannot_be_written_is_one_line(tmp_path, command, redirection, reason):
    write_program(tmp_path, "print(1)")
    line = ["sh", "-c", f'"$0" {command} {redirection}', LANG]
    done = subprocess.run(line, cwd=tmp_path, env=environment(), capture_output=True, text=True, input="")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and reason in done.stderr


def test_a_folder_whose_name_is_not_utf8(tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    write_program(folder, "def half(n):\n    return 1 / n\nhalf(0)\n")
    write_program(folder, "def test_it():\n    import app\n", "test_it.py")
    assert "n = 0  at app.py:3" in lang("snapshot", "app.py", cwd=folder).stdout
    assert "stopped by breakpoint 1 at app.py:2" in lang("snapshot", "-b", "half", "app.py", cwd=folder).stdout
    assert "FAILED test_it.py::test_it at app.py:2" in lang("test", cwd=folder).stdout
    recorded = lang("record", "-o", "run.jsonl", "app.py", cwd=folder, errors="replace")
    assert "langdebug" not in recorded.stderr and "half" in lang("trace", "summary", "run.jsonl", cwd=folder).stdout
    home = {"LANG_DEBUG_HOME": str(tmp_path / "home")}
    try:
        assert "app.py:2" in lang("start", "-b", "half", "app.py", cwd=folder, env=home).stdout
    finally:
        lang("daemon", "stop", env=home)


def test_a_killed_snapshot_leaves_no_folder(tmp_path_factory):
    scratch, folder = tmp_path_factory.mktemp("t"), tmp_path_factory.mktemp("project")
    os.mkfifo(folder / "started")
    write_program(folder, "import time\nopen('started', 'w').close()\ntime.sleep(600)")
    started = os.open(folder / "started", os.O_RDONLY | os.O_NONBLOCK)
    with subprocess.Popen([LANG, "snapshot", "app.py"], cwd=folder, env=environment(TMPDIR=str(scratch))) as process:
        assert select.select([started], [], [], PATIENCE)[0] and os.listdir(scratch)
        children = psutil.Process(process.pid).children()
        process.kill()
    os.close(started)
    assert all(wait_until_gone(child.pid) for child in children) and os.listdir(scratch) == []


def test_library_frames_are_folded_in_a_group_too():
    def frames(margin, *paths):
        return "".join(f'{margin}File "{path}", line 1, in f\n{margin}  call()\n{margin}  ^^^^^^\n' for path in paths)

    library, own = "/env/site-packages/web.py", "/home/app.py"
    for margin in ("  ", "    |   "):
        kept = frames(margin, library, own, library, library)
        text = fold_tracebacks(f"Traceback:\n{frames(margin, *[library] * 3)}{kept}KeyError: 1\n")
        assert text == f"Traceback:\n{margin}[lang: 3 library frames left out]\n{kept}KeyError: 1\n"
