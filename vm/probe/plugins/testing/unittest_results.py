"""Stops where a unittest test fails."""

from __future__ import annotations

import sys

from ...values.attributes import class_module, stored_attribute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ...plugin_host import PluginHost
    from .study import Study


def stop_at_failures(host: PluginHost, result_class: Any, study: Study) -> None:
    """Stands in for the methods of `TestResult` that are told of a test's start, failure and end."""

    def follow(test: Any) -> None:
        path = stored_attribute(sys.modules.get(class_module(type(test))), "__file__", None)
        if type(path) is str:
            study.log_calls(path)

    def stopping_first(original: Any) -> Any:
        def add(result: Any, *details: Any) -> Any:
            # Each method ends with the test, or the subtest, and then its `sys.exc_info()` or None.
            test, raised = details[-2:]
            if raised is not None and raised[1] is not None:
                host.post_mortem(raised[1], test=test.id(), **study.call_fields())
            return original(result, *details)

        return add

    def start_test(result: Any, test: Any) -> Any:
        study.begin()
        follow(test)
        return plain_start(result, test)

    def stop_test(result: Any, test: Any) -> Any:
        study.stop()
        study.forget_calls()
        return plain_stop(result, test)

    plain_start, plain_stop = result_class.startTest, result_class.stopTest
    host.replace(result_class, "startTest", start_test)
    host.replace(result_class, "stopTest", stop_test)
    for name in ("addError", "addFailure", "addSubTest"):
        host.replace(result_class, name, stopping_first(getattr(result_class, name)))
