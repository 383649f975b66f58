"""Starts the probe before the program, which Python then runs exactly as it would have.

This folder is put first on PYTHONPATH, and takes itself off again. Any child interpreter may import this file, so it
keeps to syntax that every Python 3 accepts.
"""

import os
import sys


def _start() -> None:
    here = os.path.abspath(os.path.dirname(__file__))
    # This spelling stands for a variable that was unset. A shell that has added to that has made an empty entry,
    # which means the current folder.
    unset = here + "/."
    entries = os.environ.pop("PYTHONPATH", unset).split(os.pathsep)
    if entries not in ([unset], [here]):
        os.environ["PYTHONPATH"] = os.pathsep.join("" if each == unset else each for each in entries if each != here)
    if entries == [here, ""] and os.getcwd() in sys.path[:2]:  # An empty variable names no folder.
        sys.path.remove(os.getcwd())
    instead = [os.getcwd()] if unset in entries and len(entries) > 1 and os.getcwd() not in sys.path else []
    sys.path[:] = [each for entry in sys.path for each in (instead if entry in (here, unset) else [entry])]
    for spelling in (here, unset):
        sys.path_importer_cache.pop(spelling, None)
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
