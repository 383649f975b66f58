"""Stops where a unittest test fails."""

from __future__ import annotations

import sys

from ...boot.hooks import post_mortem, replace
from ...values.attributes import class_module, stored_attribute
from .calls import CallLog

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ...probe import Probe


def stop_at_failures(probe: Probe, result_class: Any, logs_calls: bool) -> None:
    calls = CallLog(probe.files)

    def follow(test: Any) -> None:
        test = stored_attribute(test, "test_case", test)  # A subtest's own test.
        path = stored_attribute(sys.modules.get(class_module(type(test))), "__file__", None)
        if logs_calls and type(path) is str:
            calls.start(path)

    def stopping_first(original: Any) -> Any:
        def add(result: Any, *details: Any) -> Any:
            # Each method ends with the test, or the subtest, and then its `sys.exc_info()` or None.
            test, raised = details[-2:]
            if raised is not None and raised[1] is not None:
                calls.stop()
                post_mortem(probe, raised[1], test=test.id(), **calls.fields())
                if original.__name__ == "addSubTest":
                    follow(test)
            return original(result, *details)

        return add

    def start_test(result: Any, test: Any) -> Any:
        follow(test)
        return plain_start(result, test)

    def stop_test(result: Any, test: Any) -> Any:
        calls.stop()
        calls.clear()
        return plain_stop(result, test)

    plain_start, plain_stop = result_class.startTest, result_class.stopTest
    replace(probe, result_class, "startTest", start_test)
    replace(probe, result_class, "stopTest", stop_test)
    for name in ("addError", "addFailure", "addSubTest"):
        replace(probe, result_class, name, stopping_first(getattr(result_class, name)))
