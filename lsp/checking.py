"""Diagnostics as you type, and their fixes. The findings are chosen and worded by the code of `lang check`."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace
from pygls.exceptions import JsonRpcException

from langdebug.agents.code.arguments import Fix
from langdebug.agents.code.backends import lsp_messages as lsp
from langdebug.agents.code.backends import programs
from langdebug.agents.code.commands.check import from_lint_server, from_type_server, merge, syntax_errors
from langdebug.agents.code.commands.fix_and_fmt import fix
from langdebug.agents.code.diagnostics import SYNTAX, Diagnostic, Edit
from langdebug.agents.code.source_files import given_source
from langdebug.lsp.backends import Backend
from langdebug.lsp.documents import Document
from langdebug.lsp.workspace import Workspace
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.wire import Json

FIX_ALL = "source.fixAll.langdebug"
_SEVERITIES = {"error": 1, "warning": 2}
_UNNECESSARY = 1
_UNUSED = ("F401", "F841")
# Other files, and the interpreter's own words for a syntax error, wait for a pause in the typing.
_PAUSE_SECONDS = 0.2


@dataclass
class Checked:
    """The findings in one version of a document. Their columns are in the editor's units, counted from 1."""

    document: Document
    findings: list[Diagnostic] = field(default_factory=list)

    @property
    def is_broken(self) -> bool:
        return any(each.code == SYNTAX for each in self.findings)


class Checker:
    """`publish` is called with a document's URI when its diagnostics have changed."""

    def __init__(self, workspace: Workspace, publish: Callable[[str], None]) -> None:
        self._workspace = workspace
        self._publish = publish
        self._checked: dict[str, Checked] = {}
        self._checks: dict[str, asyncio.Task[None]] = {}
        self._later: asyncio.Task[None] | None = None
        # By URI, the last version that had no syntax error.
        self.last_good: dict[str, Document] = {}

    def edited(self, document: Document) -> None:
        self._begin(document)
        self.recheck(skipped=document)

    def closed(self, uri: str) -> None:
        if check := self._checks.pop(uri, None):
            check.cancel()
        self._checked.pop(uri, None)
        self.last_good.pop(uri, None)
        self.recheck()

    def recheck(self, skipped: Document | None = None) -> None:
        """Checks the open documents soon, since any of them may import what has changed."""

        async def check_all() -> None:
            await asyncio.sleep(_PAUSE_SECONDS)
            for document in list(self._workspace.documents.open.values()):
                if document is not skipped:
                    self._begin(document)
                await self._reword(document)

        if self._later is not None and not self._later.done():
            self._later.cancel()
        self._later = asyncio.create_task(check_all())

    async def result_for(self, document: Document) -> Checked | None:
        """None if the document has changed meanwhile, or the back ends have failed."""
        while (check := self._checks.get(document.uri)) and not check.done():
            await asyncio.wait([check])
        checked = self._checked.get(document.uri)
        return checked if checked and checked.document is document else None

    def diagnostics(self, document: Document) -> list[Json] | None:
        """None until this version has been checked."""
        checked = self._checked.get(document.uri)
        return [_shown(each) for each in checked.findings] if checked and checked.document is document else None

    async def actions(self, document: Document, params: Json, can_resolve: bool) -> list[Json]:
        checked, kinds = await self.result_for(document), params["context"].get("only")
        findings = checked.findings if checked else []
        first, last = (params["range"][end]["line"] + 1 for end in ("start", "end"))
        actions: list[Json] = [
            {
                "title": offered.title + " (check the result)" * (not offered.safe),
                "kind": "quickfix",
                "diagnostics": [_shown(each)],
                "isPreferred": offered.safe,
                "edit": {"changes": {document.uri: [{"range": _range(e), "newText": e.text} for e in offered.edits]}},
            }
            for each in findings
            if each.line <= last and first <= each.end_line
            for offered in each.fixes
        ]
        if any(each.has_safe_fix for each in findings):
            actions.append({"title": "Apply all safe fixes", "kind": FIX_ALL, "data": document.uri})
        wanted = [each for each in actions if not kinds or f"{each['kind']}.".startswith(tuple(f"{k}." for k in kinds))]
        return wanted if can_resolve and not kinds else [await self.resolve(each) for each in wanted]

    async def resolve(self, action: Json) -> Json:
        """Adds the edit of `lang fix`, which takes too long to work out at each move of the cursor."""
        if action.get("kind") == FIX_ALL and (document := self._workspace.documents.open.get(action["data"])):
            project = self._workspace.snapshot()
            project.given = {document.path: project.given[document.path]}
            (text,) = ((await asyncio.to_thread(fix, Fix(), project)).sources or {}).values()
            whole = {"start": {"line": 0, "character": 0}, "end": document.position(len(document.lines) - 1)}
            action["edit"] = {"changes": {document.uri: [{"range": whole, "newText": text}]}}
        return action

    def _begin(self, document: Document) -> None:
        if self._workspace.documents.open.get(document.uri) is document:
            if check := self._checks.get(document.uri):
                check.cancel()
            self._checks[document.uri] = asyncio.create_task(self._check(document))

    async def _check(self, document: Document) -> None:
        project, path, question = self._workspace.project, document.path, {"textDocument": {"uri": document.uri}}

        async def findings_of(backend: Backend) -> object:
            try:
                return await backend.ask("textDocument/diagnostic", question)
            except JsonRpcException:  # The other back end's are still worth showing.
                return {"items": []}

        typed, linted = await asyncio.gather(*map(findings_of, self._workspace.backends))
        syntax, rest = merge(
            [from_lint_server(project, path, each) for each in programs.read("ruff", linted, lsp.Lints).items],
            [
                from_type_server(project, path, each.code, each)
                for each in programs.read("ty", typed, lsp.Findings).items
                if each.code
            ],
        )
        checked = Checked(document, list({each.line: each for each in reversed(syntax)}.values())[::-1] + rest)
        if not syntax:
            self.last_good[document.uri] = document
        self._take(checked)

    async def _reword(self, document: Document) -> None:
        """Puts the first syntax error in the interpreter's words, which takes a process."""
        checked = await self.result_for(document)
        if checked is None or not checked.is_broken:
            return
        with suppress(ProtocolError):
            sources = [given_source(document.path, document.text)]
            errors = await asyncio.to_thread(syntax_errors, self._workspace.project, sources, checked.findings)
            if self._checked.get(document.uri) is checked:
                self._take(Checked(document, [e if e in checked.findings else _in_units(document, e) for e in errors]))

    def _take(self, checked: Checked) -> None:
        uri = checked.document.uri
        before, self._checked[uri] = self._checked.get(uri), checked
        if before != checked:
            self._publish(uri)


def _in_units(document: Document, found: Diagnostic) -> Diagnostic:
    start = document.position(found.line - 1, found.column - 1)
    end = document.position(found.end_line - 1, found.end_column - 1)
    return replace(found, column=start["character"] + 1, end_column=end["character"] + 1)


def _range(place: Diagnostic | Edit) -> Json:
    return {
        "start": {"line": place.line - 1, "character": place.column - 1},
        "end": {"line": place.end_line - 1, "character": place.end_column - 1},
    }


def _shown(found: Diagnostic) -> Json:
    return {
        "range": _range(found),
        "severity": _SEVERITIES[found.severity],
        "code": found.code,
        "source": "lang check",
        "message": "\n".join([found.message, *found.notes]),
        "tags": [_UNNECESSARY] * (found.code in _UNUSED),
    }
