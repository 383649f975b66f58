"""Has IPython compile each cell under the cell's own name, with its lines where the notebook has them."""

from __future__ import annotations

import ast
import linecache
from typing import TYPE_CHECKING, Any, Callable

from IPython.core.compilerop import CachingCompiler
from IPython.core.inputtransformer2 import leading_empty_lines

if TYPE_CHECKING:
    from types import CodeType

    from ..plugins.notebook import Cells

_TIMED = ("<timed exec>", "<timed eval>")
_RUNS_ITS_BODY = ("%%time", "%%capture", "%%lang_profile")


class CellCompiler(CachingCompiler):  # type: ignore[misc]
    """`begin` says which cell comes next. Other code, such as a front end's silent requests, keeps IPython's names."""

    def __init__(self, cells: Cells, shell: Any) -> None:
        super().__init__()
        self.flags = shell.compile.flags
        self._cells, self._shell = cells, shell
        self._path: str | None = None
        self._raw = ""
        # By name, how many lines of its cell come before a text, as the line of `%%capture` does.
        self._offsets: dict[str, int] = {}
        # They are told once the cell's text is known to the debugger, and of each statement.
        self.on_text: Callable[[], None] = lambda: None
        self.on_code: Callable[[CodeType], None] = lambda code: None
        shell.compile = self
        transforms = shell.input_transformer_manager.cleanup_transforms
        transforms[transforms.index(leading_empty_lines)] = self._keep_leading_lines

    def begin(self, path: str | None, raw: str = "") -> None:
        self._path, self._raw = path, raw

    def cache(self, transformed_code: str, number: int = 0, raw_code: str | None = None) -> str:
        offset = self._offset_of(raw_code or transformed_code)
        if offset is None:
            return str(super().cache(transformed_code, number, raw_code))
        magic, _, body = self._raw.lstrip().partition("\n")
        if not offset and magic.partition(" ")[0] in _RUNS_ITS_BODY and (above := self._offset_of(body)):
            # The magic's call is one line, and the text that matters is the body, which will be compiled in turn.
            name = self._register(self._shell.transform_cell(body), above)
            self._offsets[name] = above - 1
        else:
            name = self._register(transformed_code, offset)
        self._filename_map[name] = number
        return name

    def ast_parse(self, source: str, filename: str = "<unknown>", symbol: str = "exec") -> Any:
        return super().ast_parse("\n" * self._offsets.get(filename, 0) + source, filename, symbol)

    def __call__(self, source: Any, filename: str, symbol: str, **options: Any) -> CodeType:
        magic, _, body = self._raw.lstrip().partition("\n")
        if filename in _TIMED and magic.split()[:1] == ["%%time"] and (offset := self._offset_of(body)):
            filename = self._register(self._shell.transform_cell(body), offset)
            ast.increment_lineno(source, offset)
        code: CodeType = super().__call__(source, filename, symbol, **options)
        if self._path is not None:
            self._cells.compiled(code)
            self.on_code(code)
        return code

    def _offset_of(self, raw: str) -> int | None:
        """None unless `raw` is the cell, or the end of it."""
        whole, part = self._raw.rstrip(), raw.rstrip()
        return whole[: len(whole) - len(part)].count("\n") if self._path and part and whole.endswith(part) else None

    def _register(self, text: str, offset: int) -> str:
        assert self._path is not None
        above = self._raw.split("\n")[:offset]
        text = "".join(f"get_ipython()  # {line}\n" if line.strip() else "\n" for line in above) + text
        name = self._cells.name_for(self._path, text)
        linecache.cache[name] = len(text), None, [f"{line}\n" for line in text.splitlines()], name
        self._offsets[name] = offset
        self.on_text()
        return name

    @staticmethod
    def _keep_leading_lines(lines: list[str]) -> list[str]:
        """IPython drops empty lines at the top, which moves the rest. Only a few kinds of cell need that."""
        rest: list[str] = leading_empty_lines(lines)
        return rest if rest and rest[0].startswith(("%%", " ", "\t", ">>>", "In [")) else lines
