"""Shows an adapter's variables as bounded text and as rows."""

import re
from contextlib import suppress

from langdebug.dap.adapters.connection import Connection, Refused
from langdebug.dap.adapters.languages.language import Language
from langdebug.dap.adapters.stack import Frame
from langdebug.dap.messages import arguments, bodies
from langdebug.dap.messages.bodies import Variable
from langdebug.protocol.budget import ELLIPSIS
from langdebug.protocol.replies import inspection as replies

MOST_CHILDREN = 100
_LONGEST_TEXT = 200
_SUMMARY_CHILDREN = 10
_SUMMARY_DEPTH = 2
# Each value with children costs a request, so one reply expands only so many.
_MOST_EXPANSIONS = 200

# What gdb and lldb give for a struct or an array, in place of its contents.
_OPAQUE = re.compile(r"|.* @ 0x[0-9a-fA-F]+|.*\bsize=\d+\)?")
_RETURNED = re.compile(r"\(return\)|\(Return Value\)")
_INDEX = re.compile(r"\[?([0-9]+)\]?")


class Values:
    """Serves one reply."""

    def __init__(self, connection: Connection, language: Language) -> None:
        self._connection = connection
        self._language = language
        self._expansions = _MOST_EXPANSIONS

    async def in_scopes(self, frame: Frame, *wanted: str) -> list[Variable]:
        """The variables of the scopes whose hint or name starts with one of these words."""
        scopes = (await self._connection.ask("scopes", arguments.OfFrame(frame.id), bodies.Scopes)).scopes or []
        chosen = [scope for scope in scopes if (scope.presentation_hint or scope.name).lower().startswith(wanted)]
        return [each for scope in chosen for each in await self._language.variables(scope.variables_reference)]

    async def of_frame(self, frame: Frame) -> tuple[list[Variable], list[Variable]]:
        """The frame's locals, and what the adapter says that its calls returned."""
        every = await self.in_scopes(frame, "argument", "local", "return")
        returned = [each for each in every if _RETURNED.match(each.name)]
        kept = [each for each in every if each not in returned and self._language.is_local(each, frame)]
        return [await self._language.freshen(each, frame) for each in kept], returned

    async def texts(self, variables: list[Variable]) -> dict[str, str]:
        return {variable.name: await self.short_text(variable) for variable in variables}

    async def short_text(self, variable: Variable) -> str:
        return shorten(await self.text(variable))

    async def text(self, variable: Variable, depth: int = _SUMMARY_DEPTH) -> str:
        """The adapter's text or, where that shows nothing of a struct or array, a summary of its children."""
        if not variable.variables_reference or not _OPAQUE.fullmatch(variable.value):
            return variable.value
        with suppress(Refused):
            if depth and self._may_expand():
                children, total = await self._language.children(variable, 0, _SUMMARY_CHILDREN)
                is_list = all(_INDEX.fullmatch(child.name) for child in children)
                parts = [("" if is_list else f"{each.name}: ") + await self.text(each, depth - 1) for each in children]
                inside = ", ".join(parts if total == len(parts) else [*parts, ELLIPSIS])
                return f"[{inside}]" if is_list else f"{{{inside}}}"
        return f"{{{ELLIPSIS}}}"

    async def rows(self, variables: list[Variable], parent: str | None, depth: int) -> list[replies.Variable]:
        """The rows of `inspect` for the children of the value at the path `parent`, down to `depth`."""
        rows = []
        for variable in variables:
            expr = variable.evaluate_name or _path(parent, variable.name)
            row = replies.Variable(variable.name, await self.short_text(variable), variable.type, expr)
            if variable.variables_reference and self._may_expand():
                with suppress(Refused):
                    children, total = await self._language.children(variable, 0, _SUMMARY_CHILDREN if depth > 1 else 1)
                    if children:
                        row.length = total
                    if children and depth > 1:
                        row.children = await self.rows(children, expr, depth - 1)
            elif variable.variables_reference:
                row.length = variable.indexed_variables
            rows.append(row)
        return rows

    def _may_expand(self) -> bool:
        self._expansions -= 1
        return self._expansions >= 0


def shorten(text: str, limit: int = _LONGEST_TEXT) -> str:
    return text[:limit] + ELLIPSIS if len(text) > limit else text


def _path(parent: str | None, name: str) -> str:
    """A C-like path, for adapters that give none."""
    if parent is None:
        return name
    if index := _INDEX.fullmatch(name):
        return f"{parent}[{index[1]}]"
    return f"(*{parent})" if name.startswith("*") else f"{parent}.{name}"
