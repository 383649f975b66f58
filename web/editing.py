"""The editor's diagnostics and completions, from the code tools.

A shared program is checked as soon as it is opened, so none of it may run. The tools ask the interpreter about itself
in their own folder, where a `json.py` would be imported. So that folder is empty, and the files lie in another.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import msgspec
import trio

from langdebug.agents.code.arguments import Arguments, At, Files
from langdebug.agents.code.tools import TOOLS
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.wire import Json
from langdebug.web.messages import Check, Problems, SourceFile, Suggest, Suggestion, Suggestions
from langdebug.web.playground import check_files, folder_with

_BUDGET = 1 << 16
_MOST_AT_ONCE = 2
# The first marks the root for imports. The second leaves out advice on style.
_SETTINGS = [SourceFile("ty.toml", ""), SourceFile("ruff.toml", 'lint.select = ["F"]\n')]


class Editing:
    """`scratch` is the server's private folder."""

    def __init__(self, scratch: str) -> None:
        self._scratch = scratch
        self._empty = os.path.join(scratch, "empty")
        self._limiter = trio.CapacityLimiter(_MOST_AT_ONCE)
        os.mkdir(self._empty)

    async def check(self, request: Check) -> Problems:
        with self._written(request.files) as folder:
            problems = msgspec.convert(await self._ask("check", Files(paths=[folder])), Problems)
        for each in problems.diagnostics:
            each.file = each.file.removeprefix(f"{folder}/")
        return problems

    async def suggest(self, request: Suggest) -> Suggestions:
        if not request.files or not request.files[0].name.endswith(".py"):
            raise ProtocolError("bad_request", "The first file is not Python.", "Put the cursor's file first.")
        with self._written(request.files) as folder:
            at = At(at=f"{folder}/{request.files[0].name}:{request.line}:{request.column}")
            found = msgspec.convert((await self._ask("complete", at))["completions"], list[Suggestion])
        # Inside a string, jedi offers the names of this machine's files.
        return Suggestions([each for each in found if each.kind != "path"])

    @contextmanager
    def _written(self, files: list[SourceFile]) -> Iterator[str]:
        check_files(files)
        with folder_with([*(each for each in files if each.name.endswith(".py")), *_SETTINGS], self._scratch) as folder:
            yield folder

    async def _ask(self, tool: str, given: Arguments) -> Json:
        given.python, given.format, given.budget = sys.executable, "json", _BUDGET
        work = partial(TOOLS[tool].run, given, self._empty)
        return (await trio.to_thread.run_sync(work, limiter=self._limiter)).document
