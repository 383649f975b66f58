"""Pollution and flakiness: what `lang test` finds out by running tests again."""

import json

import pytest
from support import lang, library_path, line_of, write_program

SHOP = """
    import os

    class Registry:
        plugins = []

    def register(name):
        Registry.plugins.append(normalise(name))

    def normalise(name):
        return name.lower()

    CALLS = {"count": 0}

    def region():
        CALLS["count"] += 1
        return os.environ.get("SHOP_REGION", "eu")
    """


def run_tests(folder, *arguments):
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": library_path()}
    return lang("test", *arguments, cwd=folder, env=env)


@pytest.mark.parametrize("version", [pytest.param("3.11", marks=pytest.mark.slow), "3.13"])
def test_the_polluter_the_state_and_the_line_are_named(tmp_path, python):
    shop = write_program(tmp_path, SHOP, "shop.py")
    tests = write_program(
        tmp_path,
        """
        import shop

        def test_harmless():
            assert shop.region() == "eu"

        def test_registers():
            assert shop.region() == "eu"
            shop.register("Cards")

        def test_none_at_first():
            assert shop.Registry.plugins == []
        """,
        "test_shop.py",
    )
    done = run_tests(tmp_path, "--json", "--python", python, "--rerun-seconds", 100)
    report = json.loads(done.stdout)
    assert (done.returncode, report["counts"]) == (1, {"passed": 2, "failed": 1})
    found = report["failures"][0]["pollution"]
    assert (found["outcome"], found["polluter"]) == ("found", "test_shop.py::test_registers")
    # The counter of calls was left changed too, and is found first, but putting it back does not help.
    assert found["cause"] == {"path": "shop.Registry.plugins", "old": "[]", "new": "['cards']"}
    lines = [line_of(shop, "plugins.append"), line_of(tests, "shop.register")]
    assert [row["line"] for row in found["stack"]] == lines


@pytest.mark.slow
def test_state_that_cannot_be_seen_is_not_blamed_and_the_search_can_be_cut_or_refused(tmp_path):
    write_program(
        tmp_path,
        """
        import os

        def test_masks():
            os.umask(0o077)

        def test_mask():
            assert os.umask(0) != 0o077
        """,
        "test_mask.py",
    )
    text = run_tests(tmp_path, "--rerun-seconds", 100).stdout
    assert "It passes alone, and fails after test_mask.py::test_masks." in text and "With that put back" not in text
    assert "ran out of time" in run_tests(tmp_path, "--rerun-seconds", 0.001).stdout
    assert "pollution" not in json.loads(run_tests(tmp_path, "--json", "--no-rerun").stdout)["failures"][0]


@pytest.mark.slow
def test_repeat_finds_where_the_runs_part_and_seeds_that_repeat_each(tmp_path):
    source = """
        import random

        def price(base):
            luck = random.random()
            if luck < 0.5:
                return 0
            return base
        """
    write_program(tmp_path, source, "sale.py")
    write_program(
        tmp_path,
        """
        import sale

        def test_steady():
            assert sale.price(0) == 0

        def test_price(tmp_path):
            assert sale.price(10) == 10
        """,
        "test_sale.py",
    )
    # Seed 1 draws 0.13, and seed 2 draws 0.96.
    done = run_tests(tmp_path, "--json", "--repeat", 3, "--repeat-seed", 2)
    report = json.loads(done.stdout)
    assert (done.returncode, report["counts"], report["repeats"]["runs"]) == (0, {"passed": 2}, 3)
    (flaky,) = report["repeats"]["flaky"]
    assert (flaky["test"], flaky["passed"], flaky["failed"]) == ("test_sale.py::test_price", 2, 1)
    assert (flaky["failing_seed"], flaky["passing_seed"]) == (1, 2)
    assert (flaky["difference"]["expr"], flaky["difference"]["this"]["line"]) == ("luck", 4)
    assert [flaky["branch"][side]["line"] for side in ("after", "this", "other")] == [5, 6, 7]
    assert run_tests(tmp_path, "--repeat-seed", 1, "--no-rerun").returncode == 1


@pytest.mark.slow
def test_no_seed_is_claimed_for_a_test_that_chance_does_not_decide(tmp_path):
    write_program(
        tmp_path,
        """
        from pathlib import Path

        def test_every_other_time():
            with Path("runs").open("a") as file:
                file.write("x")
            assert len(Path("runs").read_text()) % 2
        """,
        "test_odd.py",
    )
    text = run_tests(tmp_path, "--repeat", 2).stdout
    assert "FLAKY test_odd.py::test_every_other_time: failed 1 of 2 runs" in text
    assert "No seed was found" in text and "--repeat-seed" not in text
