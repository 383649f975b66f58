"""How a place such as `cart.py:/total +=/` is matched to a file, a line or a function.

Each engine knows its program's sources in its own way: the probe asks the interpreter, a replay reads the trace, and
the engine over debug adapters reads the disk. They hand what they know to these rules, so that one place means the
same line on every engine, and fails with the same error.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

    # Makes an error from its code, message and hint, a word that was not found, and the words that it might have meant.
    Refuse = Callable[[str, str, str, str, Iterable[str]], Exception]

_MOST_FILES = 20_000
_MOST_SUGGESTED_LINES = 5000
_INSTALLED_FOLDERS = frozenset(("__pycache__", "node_modules", "site-packages", "dist-packages"))
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


class PlaceRules:
    """The rules that can fail. The probe and the daemon have different error classes, so each gives its own."""

    def __init__(self, refuse: Refuse) -> None:
        self._refuse = refuse

    def file_called(
        self, name: str, paths: Iterable[str], may_be_module: bool = True, shown: Callable[[str], str] = str
    ) -> str | None:
        """The one path that ends with `name`, or with the file of the module `name`. Several such paths are refused.

        The result is as `shown` gives it. Paths that it shows alike, as two links to one file may be, count as one.
        """
        module, paths = name.replace(".", "/"), set(paths)
        for endings in [(f"/{name}", f"/{module}.py"), (f"/{module}/__init__.py",)] if may_be_module else [f"/{name}"]:
            found = self.only_file(name, [shown(path) for path in paths if f"/{path}".endswith(endings)])
            if found is not None:
                return found
        return None

    def only_file(self, name: str, matches: Iterable[str]) -> str | None:
        """The one file that matched `name`, or None if none did. Several are refused."""
        files = sorted(set(matches))
        if len(files) > 1:
            hint = f"Use one of {', '.join(files[:8])}."
            raise self._refuse("ambiguous_place", f"{len(files)} files are called `{name}`.", hint, "", ())
        return files[0] if files else None

    def line_with_text(self, file: str, lines: Sequence[str], text: str) -> int:
        """The first line that contains `text`. One that holds nothing else is preferred, and a comment comes last."""
        found = {number: line.strip() for number, line in enumerate(lines, 1) if text in line}
        if not found:
            message = f"No line of {file} contains `{text[:80]}`."
            choices = [line.strip() for line in lines[:_MOST_SUGGESTED_LINES]]
            raise self._refuse("no_such_text", message, "The text is matched as it is written.", text, choices)
        comment = "#" if file.endswith((".py", ".ipynb")) or ".ipynb:" in file else ("#", "//")
        return min(found, key=lambda number: (found[number] != text.strip(), found[number].startswith(comment)))

    def cell_with_text(self, notebook: str, cells: Mapping[str, Sequence[str]], text: str) -> str:
        """Of a notebook's cells, the one that has the line that `line_with_text` would choose among all."""
        owners = [name for name, lines in cells.items() for _ in lines]
        return owners[self.line_with_text(notebook, [line for each in cells.values() for line in each], text) - 1]

    def check_line(self, file: str, line: int, total: int) -> None:
        """Refuses a line past the end of a file that has `total` lines."""
        if line > max(total, 1):
            raise self._no_such_line(file, f"has {total} lines")

    def line_with_code(self, file: str, line: int, total: int, lines_with_code: Iterable[int]) -> int:
        """Where a breakpoint on `line` lands: there or on the next line with code. `lines_with_code` must ascend."""
        for candidate in lines_with_code:
            if candidate >= line:
                return candidate
        self.check_line(file, line, total)
        raise self._no_such_line(file, f"has no code on or after line {line}")

    def _no_such_line(self, file: str, problem: str) -> Exception:
        return self._refuse("no_such_line", f"{file} {problem}.", f"See `source {file}`, or use `file:/text/`.", "", ())


def is_named(dotted: str, name: str, file: str | None = None) -> bool:
    """Whether `name` means the function `dotted`, as `total` means `Cart.total`.

    Given the function's `file`, the name may also start with its module, as `shop.cart.Cart.total` does.
    """
    if file is not None:
        dotted = file.removesuffix(".py").removesuffix("/__init__").replace("/", ".") + "." + dotted
    return f".{dotted}".endswith(f".{name}")


def is_own_file(path: str, folder: str, library_folders: tuple[str, ...]) -> bool:
    """Whether a real path is the project's. A program that starts in a library's `folder` has that as its project."""

    def is_library(each: str) -> bool:
        return each.startswith(library_folders) or "/site-packages/" in each or "/dist-packages/" in each

    prefix = folder.rstrip("/") + "/"
    return not is_library(path) or (path.startswith(prefix) and is_library(prefix))


def moved_line(old: Sequence[str], new: Sequence[str], line: int) -> int:
    """Where a line is after an edit. One that was itself changed keeps its distance from the last that was not."""

    def likeness(here: int, there: int) -> int:
        """How many of the lines around the two are the same."""
        pairs = zip(old[here + 1 : here + 6], new[there + 1 : there + 6])
        above = zip(old[max(here - 5, 0) : here][::-1], new[max(there - 5, 0) : there][::-1])
        return sum(first == second for first, second in (*pairs, *above))

    for anchor in reversed(range(min(line, len(old)))):
        found = [number for number, text in enumerate(new) if text == old[anchor] and text.strip()]
        if found:
            best = max((likeness(anchor, each), -abs(each - anchor), each) for each in found)
            if best[0] > 1 or len(found) >= old.count(old[anchor]):
                return best[2] + line - anchor
    return line


def may_define(path: str, name: str) -> bool:
    """Whether a Python file could define the function `name`. It is much quicker than parsing the file."""
    try:
        with open(path, "rb") as file:
            return b"def " + name.rpartition(".")[2].encode() in file.read()
    except OSError:
        return False


def project_files(roots: Iterable[str], build_folder: str) -> Iterator[str]:
    """The files under `roots`, nearest first, without hidden folders, installed packages and `build_folder`.

    The walk ends after 20,000 entries, so that a program started in a home folder is not kept waiting.
    """
    pending = list(dict.fromkeys(roots))
    root_count, seen = len(pending), 0
    for index, folder in enumerate(pending):
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            continue
        if index >= root_count and any(entry.name in _ENVIRONMENT_MARKS for entry in entries):
            continue
        for entry in entries:
            seen += 1
            if seen > _MOST_FILES:
                return
            if not entry.is_dir(follow_symlinks=False):
                yield entry.path
            elif entry.name[0] != "." and entry.name != build_folder and entry.name not in _INSTALLED_FOLDERS:
                pending.append(entry.path)
