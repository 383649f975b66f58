"""What a notebook's cells are called, for the daemon and the probe alike.

A cell is a file of its own, named `analysis.ipynb:3`. Cells count from 1 in the order of the saved notebook, and text
cells count too, as they do for ruff.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container
    from typing import Any

SUFFIX = ".ipynb"
_IPYTHON_NAMES = (
    *("In", "Out", "get_ipython", "exit", "quit", "open", "_exit_code"),
    *("_", "__", "___", "_i", "_ii", "_iii", "_ih", "_oh", "_dh"),
)


def split_cell(name: str) -> tuple[str, int] | None:
    """The notebook and the number, if this is the name of a saved cell."""
    notebook, _, number = name.rpartition(":")
    return (notebook, int(number)) if notebook.endswith(SUFFIX) and number.isascii() and number.isdigit() else None


def code_cells(document: Any) -> dict[int, str]:
    """By number, the text of each code cell. Raises LookupError or TypeError for a document of another shape."""
    cells = enumerate(document["cells"], 1)
    return {number: "".join(cell["source"]) for number, cell in cells if cell["cell_type"] == "code"}


def is_ipythons(name: str, namespace: Container[str]) -> bool:
    """Whether IPython keeps this name among a notebook's own, as it does `In` and `_7`."""
    is_numbered = name[:1] == "_" and name[1:].removeprefix("i").isdigit()
    return (name in _IPYTHON_NAMES or is_numbered) and "_ih" in namespace
