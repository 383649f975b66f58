"""Hover, definition, completion, references, rename and symbols: ty's answers, and jedi's where ty has none."""

import asyncio
import itertools
import re
from collections.abc import Callable
from typing import Any, TypeVar

from lsprotocol.types import CompletionItemKind

from langdebug.agents.code.arguments import At
from langdebug.agents.code.backends import inference
from langdebug.agents.code.backends.lsp_messages import path_of
from langdebug.agents.code.backends.names import Position
from langdebug.agents.code.project import Project
from langdebug.lsp.anchors import matching_lines
from langdebug.lsp.checking import Checker
from langdebug.lsp.documents import Document
from langdebug.lsp.workspace import Workspace
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.wire import Json

_Found = TypeVar("_Found")
_UNKNOWN = re.compile(r"(?:```\w*\n)?Unknown(?:\n```)?\s*")
# A hover does not wait longer for jedi, whose first answer in a project can take seconds.
_HOVER_SECONDS = 1.0


class Lookups:
    def __init__(self, workspace: Workspace, checker: Checker) -> None:
        self._workspace = workspace
        self._checker = checker
        self._scratch_numbers = itertools.count()

    async def from_ty(self, method: str, params: Json) -> Any:
        answer = await self._workspace.ty.ask(method, params)
        if not method.startswith(("textDocument/semanticTokens", "textDocument/completion")):
            self._workspace.documents.without_marks(answer)
        return answer

    async def hover(self, document: Document, params: Json) -> Json | None:
        answer: Json | None = await self.from_ty("textDocument/hover", params)
        if answer and _UNKNOWN.fullmatch(answer["contents"]["value"]):
            try:
                kinds = await asyncio.wait_for(self._from_jedi(inference.types_at, document, params), _HOVER_SECONDS)
            except TimeoutError:
                return answer
            if kinds:
                text = answer["contents"]["value"].replace("Unknown", " | ".join(kinds))
                answer["contents"]["value"] = f"{text}\n\nInferred from the code that uses it."
        return answer

    async def definition(self, document: Document, params: Json) -> list[Json]:
        found: list[Json] | None = await self.from_ty("textDocument/definition", params)
        return found or self._locations(await self._from_jedi(inference.goto, document, params) or [], document, params)

    async def completion(self, document: Document, params: Json) -> Any:
        answer = await self.from_ty("textDocument/completion", params)
        before = document.plain(params["position"]["line"])[: document.column(params["position"])]
        # For a value of unknown type, ty offers what every object has.
        items = answer["items"] if isinstance(answer, dict) else answer or ()
        if any(each["label"][:2] != "__" for each in items) or not re.search(r"[\w)\]]\.\w*$", before):
            return answer
        found = await self._from_jedi(lambda p, at: inference.complete(At(at=at.text(p)), p), document, params)
        inferred = [
            {"label": row.name, "detail": row.signature, "kind": getattr(CompletionItemKind, row.kind.title(), None)}
            for row in (found.completions if found else ())
            if row.kind != "path"
        ]
        return inferred or answer

    async def references(self, document: Document, params: Json) -> list[Json]:
        proved = await self.from_ty("textDocument/references", params) or []
        known = {_key(each["uri"], each) for each in proved}
        inferred = await self._inferred_uses(document, params, params["context"]["includeDeclaration"])
        return proved + [each for each in inferred if _key(each["uri"], each) not in known]

    async def rename(self, document: Document, params: Json) -> Json | None:
        """ty's edits, and those in code without annotations, which only jedi can follow."""
        answer: Json | None = await self.from_ty("textDocument/rename", params)
        if answer and (changes := answer.get("changes")):
            known = {_key(uri, edit) for uri, edits in changes.items() for edit in edits}
            uris = {path_of(uri): uri for uri in changes}
            for use in await self._inferred_uses(document, params, with_definitions=False, only_attributes=True):
                if _key(use["uri"], use) not in known:
                    edit = {"range": use["range"], "newText": params["newName"]}
                    changes.setdefault(uris.get(path_of(use["uri"]), use["uri"]), []).append(edit)
        return answer

    async def symbols(self, document: Document, params: Json) -> Any:
        """While the text has a syntax error, those of its last good version, at the lines where they are now."""
        checked, good = await self._checker.result_for(document), self._checker.last_good.get(document.uri)
        if checked is None or not checked.is_broken or good is None:
            return await self._workspace.ty.ask("textDocument/documentSymbol", params)
        ty, uri = self._workspace.ty, f"untitled:last-good-{next(self._scratch_numbers)}.py"
        await ty.ready()
        ty.opened(Document(uri, good.text, good.encoding, 1))
        try:
            answer = await ty.ask("textDocument/documentSymbol", {"textDocument": {"uri": uri}})
        finally:
            ty.closed(uri)
        matching, places, last = matching_lines(good.lines, document.lines), [], -1
        for line in range(len(good.lines)):
            following = next((matching[each] for each in range(line, len(good.lines)) if each in matching), None)
            last = min(last + 1, len(document.lines) - 1 if following is None else following)
            places.append(last := matching.get(line, last))
        _move(answer, places, document)
        return answer

    async def _inferred_uses(
        self, document: Document, params: Json, with_definitions: bool, only_attributes: bool = False
    ) -> list[Json]:
        _, defined, used = await self._from_jedi(inference.infer, document, params) or ([], [], [])
        root, documents = self._workspace.project.folder, self._workspace.documents
        own = [each for each in used if each.path.is_relative_to(root) and "site-packages" not in each.path.parts]
        return self._locations(
            [
                each
                for each in own
                if (with_definitions or each not in defined)
                # ty has found every plain name, and knows better what an import's alias means.
                and (not only_attributes or documents.at(each.path).plain(each.line - 1)[each.column - 2 :][:1] == ".")
            ],
            document,
            params,
        )

    async def _from_jedi(
        self, work: Callable[[Project, Position], _Found], document: Document, params: Json
    ) -> _Found | None:
        at = Position(document.path, params["position"]["line"] + 1, document.column(params["position"]) + 1)
        try:
            return await asyncio.to_thread(work, self._workspace.snapshot(), at)
        except ProtocolError:
            return None

    def _locations(self, positions: list[Position], asked: Document, params: Json) -> list[Json]:
        """jedi reads other files from disk, so a place counts only if the editor's text has the name there."""
        word, found = asked.word_at(params["position"]), []
        for path, line, column in positions if word else ():
            document = self._workspace.documents.at(path)
            there = document.word_at(document.position(line - 1, column - 1))
            if word and there and (there[0], there.start()) == (word[0], column - 1):
                found.append({"uri": document.uri, "range": document.span(line - 1, column - 1, len(word[0]))})
        return found


def _key(uri: str, place: Json) -> object:
    return path_of(uri), place["range"]["end"]["line"], place["range"]["end"]["character"]


def _move(answer: object, places: list[int], document: Document) -> None:
    if isinstance(answer, dict):
        if "character" in answer:
            answer["line"] = places[answer["line"]]
            # Lines that have gone share a place, and a symbol's name must stay inside its range.
            if places.count(answer["line"]) > 1:
                answer["character"] = 0
        if "uri" in answer:
            answer["uri"] = document.uri
    for each in answer.values() if isinstance(answer, dict) else answer if isinstance(answer, list) else ():
        _move(each, places, document)
