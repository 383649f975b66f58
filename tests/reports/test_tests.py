import json

import pytest
from support import lang, write_program

from langdebug.debugger.reports.testing import exit_status, fitted_tests, run_tests
from langdebug.protocol.replies.base import read
from langdebug.protocol.replies.testing import TestReport as Report

# The tests' own plugins would double each start.
BARE = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
SHOP = """
    def discount(gross):
        return gross // 10
    def total(prices):
        return sum(prices) - discount(sum(prices))
    def parse(text):
        return int(text)
    def countdown(n):
        yield n
        return "done"
"""
TESTS = """
    import sys, pytest
    from shop import *
    def test_view():
        assert not any("Lookout" in type(finder).__name__ for finder in sys.meta_path)
    def test_total():
        prices = [60, 40]
        print("checking")
        assert total(prices) == 100
    @pytest.mark.parametrize("text", ["a", "1", "b"])
    def test_parse(text):
        parse(text)
    def test_fixture(missing):
        pass
    def test_long():
        for n in range(20_000):
            discount(n)
        pytest.fail("late")
    @pytest.mark.xfail
    def test_known():
        assert False
"""


@pytest.fixture
def project(tmp_path):
    write_program(tmp_path, SHOP, "shop.py")
    write_program(tmp_path, TESTS, "test_shop.py")
    return tmp_path


def text_of(report, budget=None):
    return fitted_tests(read(report, Report) if isinstance(report, dict) else report, False, budget).text


def test_counts_and_each_cause_once(project):
    done = lang("test", "-q", "--json", "test_shop.py", cwd=project, env=BARE)
    report = json.loads(done.stdout)
    assert done.returncode == report["exit_code"] == 1
    assert report["counts"] == {"passed": 2, "failed": 4, "error": 1, "xfailed": 1}
    total, parse, long, fixture = report["failures"]
    assert (total["line"], total["locals"], total["captured"]) == (8, {"prices": "[60, 40]"}, {"stdout": "checking\n"})
    assert total["exception"]["message"].startswith("assert 90 == 100")
    assert "total(prices=[60, 40]) -> 90  shop.py:3\n    discount(gross=100) -> 10" in text_of(report)
    assert (parse["file"], [row["test"] for row in parse["also"]]) == ("shop.py", ["test_shop.py::test_parse[b]"])
    assert (long["function"], long["no_calls"]) == ("test_long", "the test made too many calls to follow")
    assert fixture["message"] == "fixture 'missing' not found"
    short = text_of(report, 900)
    assert len(short.encode()) < 900 and "assert 90 == 100" in short and "invalid literal" in short


@pytest.mark.slow
async def test_under_xdist_a_failure_and_a_hang_are_seen_in_the_worker(open_link, surroundings, project):
    source = """
        import threading
        def test_first():
            answer = 41
            assert answer == 42
        def test_stuck():
            ready = threading.Event()
            ready.wait()
    """
    write_program(project, source, "test_hang.py")
    report = await run_tests(
        open_link,
        surroundings,
        {"args": ["-p", "xdist", "-n1", "test_hang.py"], "env": BARE},
        timeout=1.5,
    )
    assert (exit_status(report), report.counts) == (124, {"failed": 1})
    assert report.failures[0].locals == {"answer": "41"}
    assert "at test_hang.py:7 in test_stuck\ntest: test_hang.py::test_stuck" in text_of(report)


async def test_a_test_that_kills_the_interpreter_is_named(open_link, surroundings, project):
    write_program(project, "import os\ndef test_fatal():\n    os.abort()", "test_fatal.py")
    report = await run_tests(open_link, surroundings, {"args": ["test_fatal.py"], "env": BARE})
    assert exit_status(report) == 134
    assert "killed by SIGABRT at test_fatal.py:3 in test_fatal\ntest: test_fatal.py::test_fatal" in text_of(report)


async def test_what_pytest_refuses_is_passed_on(open_link, surroundings):
    report = await run_tests(open_link, surroundings, {"args": ["--no-such-flag"], "env": BARE})
    assert exit_status(report) == 4 and "unrecognized arguments: --no-such-flag" in text_of(report)


def test_under_the_debugger_pytest_pauses_at_the_assertion(agent, project):
    agent("launch", module="pytest", args=["-k", "total"], cwd=str(project), env=BARE)
    state = agent("continue")
    assert (state["reason"], state["test"], state["line"]) == ("exception", "test_shop.py::test_total", 8)
    assert agent.value("total(prices)") == "90"
    assert agent("continue")["exit_code"] == 1


@pytest.mark.parametrize("version", ["3.9", "3.14"])
def test_under_the_debugger_unittest_pauses_at_each_assertion(agent, tmp_path, python):
    source = """
        import unittest
        class Case(unittest.TestCase):
            def test_plain(self):
                n = 1
                self.assertEqual(n, 2)
            def test_sub(self):
                for n in (2, 3):
                    with self.subTest(n=n):
                        self.assertEqual(n, 2)
            @unittest.expectedFailure
            def test_known(self):
                self.fail()
    """
    write_program(tmp_path, source, "test_case.py")
    agent("launch", module="unittest", cwd=str(tmp_path), python=python)
    plain, sub, end = (agent("continue") for _ in range(3))
    assert (plain["line"], plain["locals"]["n"], plain["test"]) == (5, "1", "test_case.Case.test_plain")
    assert (sub["line"], sub["locals"]["n"], sub["test"]) == (9, "3", "test_case.Case.test_sub (n=3)")
    assert end["exit_code"] == 1 and "failures=2, expected failures=1" in end["stderr"]
