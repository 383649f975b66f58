"""Tells a test run from other programs, so that only it gets the probe's plugin for pytest and unittest."""

import os
import re
from pathlib import Path

from langdebug.protocol.requests.sessions import Launch
from langdebug.protocol.wire import Json

_TEST_MODULE = re.compile(r"test_.*|.*_test|tests?|run_?tests")


def runner_plugins(request: Launch, folder: str) -> Json:
    """An entry for the probe's `plugins`, or none. `folder` is where the program starts."""
    name = request.module or os.path.basename(request.program or "").removesuffix(".py")
    if name in ("pytest", "py.test"):
        return {"testing.arrival": {"runner": "pytest", "calls": request.test_calls, "notes": request.test_notes}}
    # Django's `manage.py test` and the like run unittest too.
    is_named_so = name == "unittest" or _TEST_MODULE.fullmatch(name.rpartition(".")[2]) or request.args[:1] == ["test"]
    if is_named_so or _calls_unittest(request, folder):
        return {"testing.arrival": {"runner": "unittest", "calls": request.test_calls, "notes": None}}
    return {}


def _calls_unittest(request: Launch, folder: str) -> bool:
    """A file of tests that is run by itself ends in `unittest.main()`."""
    path = Path(folder, request.program or "")
    try:
        return path.suffix == ".py" and path.is_file() and b"unittest.main(" in path.read_bytes()
    except OSError:  # The launch will say what is wrong with it.
        return False
