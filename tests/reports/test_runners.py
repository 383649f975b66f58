"""`lang test` in projects that are not plain pytest."""

import json
import subprocess

import pytest
from support import lang, library_path, write_program

CASES = """
import unittest
import shop
class Prices(unittest.TestCase):
    def test_each(self):
        for n in (1, 0, 2):
            with self.subTest(n=n):
                self.assertTrue(n)
    def test_half(self): shop.half(0)
    def test_fine(self): shop.half(1)
    @unittest.skip("later")
    def test_later(self): pass
class Broken(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError("no database")
    def test_never(self): pass
"""


@pytest.fixture
def project(tmp_path):
    write_program(tmp_path, "def half(n):\n    return 1 / n\n", "shop.py")
    write_program(tmp_path, CASES, "tests/test_shop.py")
    return tmp_path


def report_of(folder, *arguments, **options):
    return json.loads(lang("test", "--json", "--budget", 50_000, *arguments, cwd=folder, **options).stdout)


@pytest.mark.parametrize("version", ["3.9", "3.13"])
def test_without_pytest_unittest_runs_and_every_failure_is_reported(project, python):
    subprocess.run([python, "-m", "venv", "--without-pip", project / ".venv"], check=True)
    write_program(project, "import missing_module\n", "tests/test_unloadable.py")
    report = report_of(project)
    assert (report["runner"], report["counts"]) == ("unittest", {"error": 2, "failed": 2, "passed": 1, "skipped": 1})
    failures = {each["test"]: each for each in report["failures"]}
    assert failures["test_shop.Prices.test_each (n=0)"]["locals"]["n"] == "0"
    assert failures["test_shop.Prices.test_half"]["suspects"][0]["call"]["args"] == {"n": "0"}
    assert failures["setUpClass (test_shop.Broken)"]["exception"]["message"] == "no database"
    assert "missing_module" in failures["test_unloadable"]["message"]
    assert report_of(project, "tests/test_shop.py::Prices::test_fine")["counts"] == {"passed": 1}


@pytest.mark.parametrize("version", ["3.10"])
def test_under_pytest_a_subtest_shows_its_own_locals(project, python):
    write_program(project, "", "conftest.py")
    done = lang("test", "--python", python, "-k", "each", cwd=project, env={"PYTHONPATH": library_path()})
    if "No module named" in done.stdout:
        pytest.skip("this pytest cannot be lent to Python 3.10")
    assert "n = 0" in done.stdout and "n = 2" not in done.stdout


@pytest.mark.parametrize("version", ["3.13"])
def test_a_subprojects_environment_is_found(tmp_path, python):
    subprocess.run([python, "-m", "venv", "--without-pip", tmp_path / "api/.venv"], check=True)
    write_program(tmp_path, library_path(), "api/.venv/lib/python3.13/site-packages/lent.pth")
    write_program(tmp_path, "import sys\nWHERE = sys.prefix\n", "api/service.py")
    write_program(tmp_path, "import service\ndef test_it(): assert 'api' in service.WHERE\n", "api/tests/test_it.py")
    bare = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    assert [report_of(tmp_path, *paths, env=bare)["counts"] for paths in (["api/tests"], [])] == [{"passed": 1}] * 2


def test_a_command_may_run_the_tests_in_parts(project):
    text = "#!/bin/sh\npython3 -m pytest -q -k half\npython3 -m pytest -q -k fine\nexit 2"
    write_program(project, text, "check.sh").chmod(0o755)
    report = report_of(project, "./check.sh", env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    assert (report["runner"], report["exit_code"]) == ("check.sh", 2)
    assert (report["counts"]["failed"], report["counts"]["passed"], report["failures"][0]["file"]) == (1, 1, "shop.py")


@pytest.mark.parametrize("version", ["3.13"])
def test_a_test_that_passes_when_it_is_tried_again_has_not_failed(tmp_path, libraries):
    write_program(
        tmp_path, "tries = []\ndef test_it():\n    tries.append(1)\n    assert len(tries) > 1\n", "test_it.py"
    )
    report = report_of(tmp_path, "--python", libraries, "--reruns", 1)
    assert (report["exit_code"], report["failures"]) == (0, [])


def test_a_failure_has_only_what_its_own_test_swallowed(tmp_path):
    source = """
    import logging
    def lose(error):
        try: raise error
        except Exception: logging.exception("")
    def test_earlier(): lose(OSError())
    def test_it():
        lose(KeyError())
        assert False
    """
    write_program(tmp_path, source, "test_it.py")
    (failure,) = report_of(tmp_path, "--no-rerun")["failures"]
    assert [row["exception"]["type"] for row in failure["swallowed"]] == ["KeyError"]
