"""The language server in real Neovim, with no screen."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support import CACHE, PATIENCE, environment, lang, write_program


@pytest.mark.slow
def test_neovim_shows_the_run_and_the_findings_and_renames(tmp_path):
    neovim = shutil.which("nvim", path=CACHE / "neovim" / "bin")
    if neovim is None:
        assert "neovim" not in os.environ.get("LANG_TEST_REQUIRE", "").split()
        pytest.skip("`.ci/install-editors` installs Neovim")
    write_program(tmp_path, "def half(number):\n    return number / 2\n\n\nhalf(3)\nhalf(eval('None'))\n")
    write_program(tmp_path, "", "pyproject.toml")
    lang("record", "-o", "run.jsonl", "app.py", cwd=tmp_path)
    homes = {f"XDG_{name}_HOME": str(tmp_path / ".home") for name in ("STATE", "DATA", "CONFIG")}
    command = [neovim, "--clean", "-l", Path(__file__).with_name("neovim.lua")]
    env = environment(**homes, PATIENCE=str(PATIENCE))
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stderr
    shown = json.loads(done.stdout)
    assert shown["run"][0][:2] == [1, 4] and "TypeError" in shown["run"][0][2] and shown["moved"][0][:2] == [2, 4]
    assert shown["hints"] == [[1, "# → 1.5"]]
    assert {"  int ×1: 3", "  NoneType ×1: None"} <= set(shown["hover"])
    assert shown["check"] == [[0, len("print('😀', ".encode()), "Undefined name `nope`"]]
    assert shown["renamed"] == ["def halve(number):", "halve(3)", "halve(eval('None'))"]
