"""A pytest plugin for running some tests again: with the first run's arguments, but only those, and in this process.

It also turns off whatever would overwrite the files that the first run left, such as its coverage and its report.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

_OPTIONS: dict[str, object] = {
    # Which tests run, where, and how often.
    "numprocesses": 0,
    "dist": "no",
    "tx": [],
    "distload": False,
    "reruns": 0,
    "maxfail": 0,
    **dict.fromkeys(("lf", "failedfirst", "newfirst", "stepwise", "stepwise_skip", "stepwise_reset", "pyargs"), False),
    # What is written or deleted.
    "cov_source": [],
    "cacheclear": False,
    "json_report": False,
    "log_file": "/dev/null",
    "pastebin": None,
    **dict.fromkeys(("xmlpath", "htmlpath", "report_log", "allure_report_dir", "basetemp")),
}
# These plugins remember the run for `--last-failed` and `--new-first`.
_REMEMBERING = ("lfplugin", "nfplugin")


class Narrowing:
    """`name_of` makes a test's name from its node id."""

    def __init__(self, tests: list[str], name_of: Callable[[str], str]) -> None:
        self._tests = tests
        self._name_of = name_of

    def pytest_load_initial_conftests(self, early_config: Any) -> Iterator[None]:
        """pytest-cov starts in this hook, so this wraps it."""
        _set_options(early_config.known_args_namespace)
        yield

    vars(pytest_load_initial_conftests).update(pytest_impl={"hookwrapper": True})

    def pytest_cmdline_main(self, config: Any) -> None:
        _set_options(config.option)
        config.args[:] = dict.fromkeys(test.partition("::")[0] for test in self._tests)

    def pytest_sessionstart(self, session: Any) -> None:
        for name in _REMEMBERING:
            if session.config.pluginmanager.has_plugin(name):
                session.config.pluginmanager.unregister(name=name)

    def pytest_collection_finish(self, session: Any) -> None:
        """No plugin reorders the tests after this hook."""
        found = {self._name_of(item.nodeid): item for item in session.items}
        session.items[:] = [found[test] for test in self._tests if test in found]


def _set_options(options: object) -> None:
    vars(options).update({name: value for name, value in _OPTIONS.items() if name in vars(options)})
