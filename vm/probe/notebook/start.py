"""What the project's interpreter runs for a notebook or a kernel: `start.py MODULE NOTEBOOK ARGUMENT...`

Unlike the rest of the probe, this folder imports as a program does, because it works with the program's IPython. It is
loaded as a package with a private name, so that its modules cannot hide the project's.
"""

import importlib
import os
import sys

_PACKAGE = "_langdebug_notebook"

if __name__ == "__main__":
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if entry != os.path.realpath(here)]
    package = sys.modules[_PACKAGE] = type(sys)(_PACKAGE)
    package.__path__ = [here]
    try:
        main = importlib.import_module(f"{_PACKAGE}.{sys.argv[1]}").main
    except ModuleNotFoundError as error:  # Under `lang record` no daemon has looked first.
        sys.exit(f"lang: a notebook needs {error.name}. Install it: {sys.executable} -m pip install ipykernel")
    failure = main(vars(sys).pop("_langdebug_cells"), *sys.argv[2:])
    if failure is not None:  # From here it is an uncaught exception like any other.
        raise failure
