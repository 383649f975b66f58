"""The jobs in `programs/everyday`, each typed into a shell as its user would."""

import json
import shutil
import subprocess
import venv

import pytest
from support import LANG, PATIENCE, PROGRAMS, environment, lang

CASES = sorted((PROGRAMS / "everyday").glob("*/*/check.json"))


@pytest.mark.parametrize("version", [pytest.param("3.11", marks=pytest.mark.slow), "3.13"])
@pytest.mark.parametrize(
    "case",
    [
        pytest.param(each, marks=[pytest.mark.slow] * bool(json.loads(each.read_text()).get("requires")))
        for each in CASES
    ],
    ids=lambda path: path.parent.name,
)
def test_the_answer_has_what_was_asked_for(case, python, request, tmp_path):
    check = json.loads(case.read_text())
    active = tmp_path / "bare"
    if check.get("requires"):
        active = request.getfixturevalue("libraries")
    else:
        subprocess.run([python, "-m", venv.__name__, "--without-pip", active], check=True)
    (tmp_path / "lang").symlink_to(LANG)
    changes = {"VIRTUAL_ENV": str(active), "LANG_DEBUG_HOME": str(tmp_path / "home")}
    env = environment(**changes)
    env["PATH"] = f"{active}/bin:{tmp_path}:{env['PATH']}"
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    folder = shutil.copytree(case.parent, tmp_path / "case")
    try:
        output = subprocess.run(["bash", "-c", check["run"]], cwd=folder, env=env, timeout=PATIENCE, **streams).stdout
    finally:
        if (tmp_path / "home").exists():
            lang("daemon", "stop", env=changes)
    text = output.decode(errors="replace")
    for choices in check["expect"]:
        assert any(each in text for each in ([choices] if isinstance(choices, str) else choices)), (choices, text)
    assert [each for each in check.get("reject", []) if each in text] == [], text
