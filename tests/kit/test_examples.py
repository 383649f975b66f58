"""Runs the examples that agents and users are given. A `text` fence holds lines that the one before it must print."""

import re
import shutil
import subprocess

import pytest
from support import EXAMPLES, PATIENCE, ROOT, environment, lang

PAGES = (
    "agents/guide.md",
    "agents/kit/SKILL.md",
    "README.md",
    "docs/snapshots.md",
    "docs/failures.md",
    "docs/profiling.md",
)
_FENCE = re.compile(r"^```sh\n((?:(?!```).*\n)*)```\n(?:\n```text\n((?:(?!```).*\n)*)```)?", re.M)
_REFUSAL = re.compile(r'^(error \w+:|Usage:|Error:)|"type":"error"|command not found|langdebug/\w+/\w+\.py"', re.M)
# A program that crashes on purpose exits with 1, and one that hangs with 124.
_GUARD = "trap 'status=$?; [ $status = 1 ] || [ $status = 124 ] || exit $status' ERR\n"


def _examples():
    found = {}
    for page in PAGES:
        for number, (script, shown) in enumerate(_FENCE.findall((ROOT / page).read_text()), 1):
            found.setdefault(script, pytest.param(script, shown, id=f"{page}-{number}"))
    return list(found.values())


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A folder with the examples, and the variables that give it a daemon of its own."""
    folder = tmp_path_factory.mktemp("checkout")
    shutil.copytree(EXAMPLES, folder / "examples")
    shutil.copy(ROOT / "pyproject.toml", folder)
    (folder / ".venv").symlink_to(shutil.which("lang", path=environment()["PATH"]).removesuffix("/bin/lang"))
    variables = {"LANG_DEBUG_HOME": str(tmp_path_factory.mktemp("home")), "TMPDIR": str(tmp_path_factory.mktemp("t"))}
    yield folder, variables
    lang("daemon", "stop", cwd=folder, env=variables)


@pytest.mark.parametrize(("script", "shown"), _examples())
def test_an_example_runs_and_prints_what_its_page_shows(checkout, script, shown):
    folder, variables = checkout
    done = subprocess.run(
        ["bash", "-c", f"{_GUARD}{script}\nexit 0"],
        cwd=folder,
        env=environment(**variables),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=PATIENCE,
    )
    assert done.returncode == 0, done.stdout
    assert done.stdout and not _REFUSAL.search(done.stdout), done.stdout
    for line in shown.splitlines():
        # `…` stands for what a page leaves out.
        assert re.search(".*".join(map(re.escape, line.strip().split("…"))), done.stdout), done.stdout


def test_the_guide_and_the_skill_have_examples():
    assert all(_FENCE.search((ROOT / page).read_text()) for page in PAGES[:2])
