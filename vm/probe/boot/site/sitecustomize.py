"""Starts the probe before the program, which Python then runs exactly as it would have.

This folder is put first on PYTHONPATH, and takes itself off again. Any child interpreter may import this file, so it
keeps to syntax that every Python 3 accepts.
"""

import os
import sys


def _start() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != here]
    sys.path_importer_cache.pop(here, None)
    _, separator, rest = os.environ.pop("PYTHONPATH", "").partition(os.pathsep)
    if separator:
        os.environ["PYTHONPATH"] = rest
    settings = os.environ.pop("LANG_VM_PROBE", None)

    # The interpreter may have a sitecustomize of its own. Python expects to find one in sys.modules afterwards.
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)
        if settings and sys.implementation.name == "cpython" and sys.version_info[:2] >= (3, 9):
            path = os.path.join(os.path.dirname(here), "loader.py")
            loader = {"__name__": "_langdebug_loader", "__file__": path}
            exec(sys.modules["_frozen_importlib_external"].SourceFileLoader("loader", path).get_code("loader"), loader)
            loader["start"]("launch", settings)  # type: ignore[operator]


_start()
