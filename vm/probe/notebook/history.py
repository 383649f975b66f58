"""Which cells a kernel has run, what each is called, and which of them made each variable.

A front end sends only a cell's text and an id, so a cell's number comes from the saved notebook. One that has not been
saved yet goes by the count of its first run, as `analysis.ipynb:In[7]`.
"""

from __future__ import annotations

import dis
import json
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType, FunctionType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..plugins.notebook import Cells

_MOST_NAMES = 5


@dataclass(eq=False)
class CellRun:
    path: str
    text: str
    # The front end's. A cell that an agent has sent has none.
    id: str | None
    began: float = field(default_factory=time.time)
    codes: list[CodeType] = field(default_factory=list)


class History:
    def __init__(self, cells: Cells, notebook: str, namespace: dict[str, Any]) -> None:
        self.notebook = notebook
        # By id, or by path for those with none, the latest run of each cell, oldest first.
        self.latest: dict[str, CellRun] = {}
        self.deleted: set[str] = set()
        self._cells, self._namespace = cells, namespace
        self._makers: dict[str, CellRun] = {}
        self._identities: dict[str, int] = {}
        self._saved: dict[int, tuple[str | None, str]] = {}
        self._saved_at = 0.0

    def saved(self) -> dict[int, tuple[str | None, str]]:
        """By number, the id and the text of each code cell in the file."""
        try:
            if (changed := os.stat(self.notebook).st_mtime) != self._saved_at:
                with open(self.notebook, encoding="utf-8-sig") as file:
                    document = json.load(file)
                texts = self._cells.code_cells(document)
                self._saved = {number: (document["cells"][number - 1].get("id"), texts[number]) for number in texts}
                self._saved_at = changed
        except (OSError, ValueError, LookupError, TypeError):  # It is being written, or there is none.
            pass
        return self._saved

    def begin(self, text: str, cell_id: str | None, count: int) -> CellRun:
        saved = self.saved()
        numbers = [n for n, (each, _) in saved.items() if cell_id and each == cell_id]
        numbers += [n for n, (_, each) in saved.items() if each == text]
        earlier = self.latest.pop(cell_id or "", None)
        path = (
            f"{self.notebook}:{numbers[0]}" if numbers else earlier.path if earlier else f"{self.notebook}:In[{count}]"
        )
        self.latest.pop(path, None)
        run = self.latest[cell_id or path] = CellRun(path, text, cell_id)
        self._identities = {name: id(value) for name, value in self._namespace.copy().items()}
        return run

    def finish(self, run: CellRun, has_failed: bool) -> list[str]:
        """Notes what the cell has made. Gives a warning for each edited or deleted cell whose values it reads."""
        read, stored = self._names_of(run)
        stale: dict[CellRun, list[str]] = {}
        for name in read:
            if name in self._makers and name in self._identities and self._fate_of(self._makers[name]):
                stale.setdefault(self._makers[name], []).append(f"`{name}`")
        for name, value in self._namespace.copy().items():
            is_made = self._identities.get(name) != id(value) or (name in stored and not has_failed)
            if is_made and not self._cells.is_ipythons(name, self._namespace):
                self._makers[name] = run
        run.codes = []
        return [
            f"{', '.join(names[:_MOST_NAMES])}{', …' * (len(names) > _MOST_NAMES)} came from"
            f" {self._cells.shown(maker.path)}, which has since been {self._fate_of(maker)}."
            for maker, names in stale.items()
        ]

    def _fate_of(self, maker: CellRun) -> str | None:
        if maker.id is None:
            return None
        if maker.id in self.deleted:
            return "deleted"
        if self.latest[maker.id].text != maker.text:
            return "edited"
        saved = self.saved().values()
        if self._saved_at <= maker.began or any(text == maker.text for _, text in saved):
            return None
        return "edited" if any(each == maker.id for each, _ in saved) else "edited or deleted"

    def _names_of(self, run: CellRun) -> tuple[list[str], set[str]]:
        """The globals that the cell or its functions read before it sets them, and those that it sets."""
        read: dict[str, None] = {}
        stored: set[str] = set()

        def take(code: CodeType, is_top: bool) -> None:
            for each in _instructions(code):
                name = each.argval
                if each.opname in ("LOAD_NAME", "LOAD_GLOBAL") and name not in stored and name not in read:
                    read[name] = None
                    value = self._namespace.get(name)
                    if type(value) is FunctionType and value.__globals__ is self._namespace:
                        take(value.__code__, is_top=False)
                elif each.opname in ("STORE_NAME", "STORE_GLOBAL") and is_top:
                    stored.add(name)

        for code in run.codes:
            take(code, is_top=True)
        return list(read), stored


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """With those of its comprehensions and lambdas. A function that is only defined reads nothing yet."""
    for each in dis.get_instructions(code):
        yield each
        if type(each.argval) is CodeType and each.argval.co_name.startswith("<"):
            yield from _instructions(each.argval)
