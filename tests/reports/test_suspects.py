"""The suspects of a failed test: how they are ranked, and the first one as it ran."""

import json
import subprocess

import pytest
from support import lang, library_path, line_of, write_program

# No test is named for `fee`, so only what it ran and what it returned can point to it.
SHOP = '''
    def subtotal(prices):
        return sum(prices)

    def fee(amount, region):
        """A docstring, which is folded."""
        rate = 10
        if region == "eu":
            rate = 200
        return amount * rate // 100

    def bill(prices, region):
        amount = subtotal(prices)
        return amount + fee(amount, region)

    def codes(regions):
        for region in regions:
            yield region.upper()[:1]
'''
TESTS = """
    from shop import bill

    def test_home():
        assert bill([60, 40], "us") == 110

    def test_nothing():
        assert bill([], "us") == 0

    def test_abroad():
        assert bill([60, 40], "eu") == 120

    def test_abroad_again():
        assert bill([10], "eu") == 12
"""


def run_tests(folder, *arguments):
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": library_path()}
    return lang("test", *arguments, cwd=folder, env=env)


def failures_of(folder, *arguments):
    return json.loads(run_tests(folder, "--json", *arguments).stdout)["failures"]


@pytest.fixture
def shop(tmp_path):
    write_program(tmp_path, TESTS, "test_shop.py")
    return write_program(tmp_path, SHOP, "shop.py")


@pytest.mark.parametrize("version", ["3.11", "3.13"])
def test_the_line_that_only_failing_tests_ran_is_listed_with_its_values(tmp_path, shop, python):
    done = run_tests(tmp_path, "--python", python)
    line = line_of(shop, "rate = 200")
    assert done.returncode == 1 and done.stdout.startswith("2 failed, 2 passed\n")
    assert (
        f"suspect: shop.py:{line} in fee (line {line} ran in 2 of 2 failing tests and none of 2 passing" in done.stdout
    )
    assert "fee(amount=100, region='eu') -> 200" in done.stdout and "|         rate = 200  ← rate = 200" in done.stdout
    assert "same cause: test_shop.py::test_abroad_again" in done.stdout and done.stdout.count("FAILED") == 1
    assert "docstring" not in done.stdout and "<function" not in done.stdout


def test_under_xdist_the_workers_lines_are_counted_together(tmp_path, shop):
    (failure,) = failures_of(tmp_path, "-p", "xdist", "-n2")
    first = failure["suspects"][0]
    assert (first["file"], first["function"], first["line"]) == ("shop.py", "fee", line_of(shop, "rate = 200"))
    assert "none of 2 passing" in first["evidence"] and failure["rerun"]["outcome"] == "same"


def test_an_edit_since_the_last_commit_decides_for_one_test_alone(tmp_path, shop):
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Start"]):
        subprocess.run(["git", *command], cwd=tmp_path, check=True)
    shop.write_text(shop.read_text().replace("sum(prices)", "sum(prices[1:])").replace("[:1]", "[:2]"))
    (failure,) = failures_of(tmp_path, "--no-rerun", "test_shop.py::test_home")
    first = failure["suspects"][0]
    assert (first["function"], first["line"], first["was"]) == ("subtotal", 2, ["return sum(prices)"])
    assert first["evidence"].startswith("changed since the last commit") and "rerun" not in failure
    assert "codes" not in [each["function"] for each in failure["suspects"]]


def test_work_in_a_unittest_helper_counts_and_a_generator_shows_its_yields(tmp_path, shop):
    source = """
        import unittest
        from shop import codes

        class Case(unittest.TestCase):
            def assertShort(self, regions, expected):
                self.assertEqual(list(codes(regions)), expected)

            def test_two(self):
                self.assertShort(["eu", "us"], ["EU", "US"])
    """
    write_program(tmp_path, source, "test_case.py")
    (failure,) = failures_of(tmp_path, "test_case.py")
    (suspect,) = failure["suspects"]
    assert (suspect["function"], suspect["call"]["yielded"]) == ("codes", ["'E'", "'U'"])


def test_values_are_not_taken_from_a_second_run_that_went_otherwise(tmp_path, shop):
    source = """
        import os
        from shop import bill

        def test_once():
            with open("runs", "a") as file:
                file.write("x")
            assert os.path.getsize("runs") == 1
            assert bill([60, 40], "eu") == 120
    """
    write_program(tmp_path, source, "test_once.py")
    (failure,) = failures_of(tmp_path, "test_once.py")
    assert failure["rerun"]["outcome"] == "different" and (tmp_path / "runs").read_text() == "xx"
    assert failure["suspects"] and not any("call" in each for each in failure["suspects"])


def test_what_ran_only_before_a_passed_check_ranks_lower_and_the_runners_own_is_left_out(tmp_path):
    source = "def first(n):\n    return n + 1\n\ndef second(n):\n    return n + 1\n\nSTEPS = [first, second]"
    tests = """
        import unittest
        from steps import STEPS

        class TestAll(unittest.TestCase):
            def test_it(self):
                import json
                assert STEPS[1](1) + STEPS[0](1)
                assert STEPS[1](1) > 5
    """
    write_program(tmp_path, source, "steps.py")
    write_program(tmp_path, tests, "test_all.py")
    text = run_tests(tmp_path).stdout
    assert "suspect: steps.py:5 in second" in text and "self =" not in text and "<module" not in text


def test_an_overlooked_attribute_and_the_tests_own_set_up_are_shown(tmp_path):
    source = """
        class Sender:
            def __init__(self, host, is_muted=False):
                self.host, self.port, self.tries, self.name, self.is_muted = host, 25, 3, "outgoing letters", is_muted

            def send(self, text):
                if self.host:
                    raise OSError(text)
    """
    tests = """
        from mail import Sender

        def test_muted():
            assert Sender("").send("checked") is None
            sender = Sender("far", is_muted=True)
            sender.send("hello")
    """
    write_program(tmp_path, source, "mail.py")
    write_program(tmp_path, tests, "test_mail.py")
    text = run_tests(tmp_path).stdout
    assert "its source does not name: self.is_muted = True\n" in text
    assert text.partition("in the test:")[2].split(None, 1)[1].startswith('sender = Sender("far", is_muted=True)')


def test_a_wrong_list_is_followed_to_its_maker_though_it_was_stored_on_the_way(tmp_path):
    source = """
        def pieces(text):
            return text.replace(";", "&").split("&")

        class Query:
            def __init__(self, text):
                self._parts = pieces(text)

            def parts(self):
                return self._parts
    """
    write_program(tmp_path, source, "query.py")
    write_program(
        tmp_path, "from query import *\ndef test_it():\n    assert Query('a;b').parts() == ['a;b']", "test_a.py"
    )
    (failure,) = failures_of(tmp_path)
    evidence = {each["function"]: each["evidence"] for each in failure["suspects"]}
    assert evidence["pieces"].startswith("it first returned ['a', 'b']")


def test_a_function_that_ignores_an_argument_is_suspected_and_what_its_return_skipped_is_listed(tmp_path):
    source = """
        class Pen:
            shouts = False
            def loud(self, word): return word.upper() if self.shouts else word
        def make(pen=None, loud=False):
            if pen is not None:
                return pen
            pen = Pen()
            pen.a = pen.b = 1
            pen.c = pen.d = 2
            pen.e = pen.f = 3
            pen.g = pen.h = 4
            pen.shouts = loud
            return pen
    """
    write_program(tmp_path, source, "pens.py")
    test = "from pens import *\ndef test_it():\n    assert make(Pen(), loud=True).loud('a') == 'A'"
    write_program(tmp_path, test, "test_pens.py")
    first = failures_of(tmp_path)[0]["suspects"][0]
    assert (first["function"], "passes `loud`" in first["evidence"]) == ("make", True)
    assert "pen.shouts = loud" in [row["text"].strip() for row in first["listing"]]
