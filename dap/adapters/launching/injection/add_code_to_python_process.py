"""Keeps debugpy's attaching by process id from changing the program.

debugpy runs its start-up code among the globals of `__main__`, where it overwrites names such as `setup` and `json`
and leaves its access token, and it writes advice to the program's standard error. Its injector imports a module of this
name. This folder is on its PYTHONPATH, so it finds this one, which gives the code a namespace of its own.
"""

import importlib.machinery
import importlib.util
import sys
from typing import Any

_QUIETLY = """
import os, threading
unset = "PYDEVD_DISABLE_FILE_VALIDATION" not in os.environ
os.environ.setdefault("PYDEVD_DISABLE_FILE_VALIDATION", "1")
try:
    exec({code!r}, {{}})
finally:
    if unset:
        del os.environ["PYDEVD_DISABLE_FILE_VALIDATION"]
"""


def run_python_code(pid: int, code: str, **options: object) -> object:
    # debugpy has just put the real module's folder last on the path.
    spec: Any = importlib.machinery.PathFinder.find_spec(__name__, sys.path[-1:])
    real: Any = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(real)
    # The text passes through gdb's command line, and so may hold no quotes.
    return real.run_python_code(pid, f"exec(bytes({list(_QUIETLY.format(code=code).encode())}), {{}})", **options)
