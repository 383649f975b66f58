"""The text of a notebook's cells. Each is a file to us, though it is none on disk."""

from __future__ import annotations

from langdebug.protocol.rules.cells import code_cells, split_cell

from ..boot.json_text import decode

# By path, the text that IPython last made of each cell that has run, with its magics as calls.
RUN_CELLS: dict[str, bytes] = {}


def saved_cells(notebook: str) -> dict[str, bytes]:
    """By path, each code cell as it is saved, with what is not Python made harmless. Empty if it cannot be read."""
    try:
        with open(notebook, "rb") as file:
            cells = code_cells(decode(file.read().decode().lstrip("\ufeff \t\r\n")))
    except (OSError, ValueError, LookupError, TypeError, StopIteration, SystemError):
        return {}
    return {f"{notebook}:{number}": _as_python(text).encode(errors="replace") for number, text in cells.items()}


def cells_of(notebook: str) -> dict[str, bytes]:
    ran = {path: text for path, text in RUN_CELLS.copy().items() if path.startswith(f"{notebook}:")}
    return {**saved_cells(notebook), **ran}


def cell_source(path: str) -> bytes | None:
    cell = None if path in RUN_CELLS else split_cell(path)
    return saved_cells(cell[0]).get(path) if cell else RUN_CELLS.get(path)


def _as_python(text: str) -> str:
    """Enough for placing a breakpoint before the cell has run. Only IPython knows what the lines really mean."""
    lines = text.split("\n")
    for number, line in enumerate(lines):
        head, equals, value = line.partition("=")
        rest = line.lstrip()
        # A line that continues an expression may begin with `% x` or `!= x`.
        if rest[:1] in ("%", "!", "?") and not rest.startswith(("% ", "!=")):
            lines[number] = f"{line[: len(line) - len(rest)]}get_ipython()  # {rest}"
        elif equals and value.lstrip()[:1] in ("%", "!") and head.replace(",", "").replace(" ", "").isidentifier():
            lines[number] = f"{head}= get_ipython()  # {value.strip()}"
        elif rest.endswith("?") and rest.replace(".", "").rstrip("?").isidentifier():
            lines[number] = f"{line.rstrip('?')}  # ?"
    return "\n".join(lines)
