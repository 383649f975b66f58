"""The language server: what it offers, and how an editor's messages reach the parts that answer them.

pygls carries the messages, and checks their shape. Answers are plain JSON, because most are passed on from ty and ruff.
The editor sends a document's whole text at each change, which leaves no way for our copy to drift from its own.
"""

import asyncio
import json
import logging
import os
import re
import sys
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import partial
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any, Literal

import msgspec
from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol

from langdebug.agents.code.backends.lsp_messages import path_of
from langdebug.agents.code.project import Project
from langdebug.debugger.clients.link import LinkOpener
from langdebug.debugger.reports.kept_runs import start_keeping, stop_keeping
from langdebug.lsp.backends import REQUEST_FAILED
from langdebug.lsp.checking import FIX_ALL, Checker
from langdebug.lsp.choosing import ShownRun
from langdebug.lsp.documents import Document, Documents
from langdebug.lsp.lookups import Lookups
from langdebug.lsp.marks import OPEN_CALL, Marks
from langdebug.lsp.workspace import Workspace
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.version import VERSION
from langdebug.protocol.wire import Json

_FROM_TY = ("declaration", "typeDefinition", "documentHighlight", "prepareRename", "foldingRange", "selectionRange")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


class Options(msgspec.Struct, forbid_unknown_fields=True):
    """The editor's `initializationOptions`."""

    features: Literal["all", "run"] = "all"
    trace: str | None = None
    python: str | None = None


class _Protocol(LanguageServerProtocol):
    def structure_message(self, data: dict[str, Any]) -> Any:
        """pygls would leave a malformed request unanswered, and the editor waiting."""
        try:
            return super().structure_message(data)
        except JsonRpcException:
            if "id" in data and "method" in data:
                error = JsonRpcInvalidParams(f"These are not the parameters of {data['method']}.")
                self._send_response(data["id"], error=error.to_response_error())
            raise


class Server(LanguageServer):
    def __init__(self, open_link: LinkOpener) -> None:
        sync = types.TextDocumentSyncKind.Full
        super().__init__("langdebug", VERSION, text_document_sync_kind=sync, protocol_cls=_Protocol)
        self._open_link = open_link
        self._tasks: set[asyncio.Task[Any]] = set()
        self._workspace: Workspace | None = None
        self._checker: Checker | None = None
        self._lookups: Lookups | None = None
        self._marks: Marks | None = None
        # The URIs that have diagnostics in the editor, with a run's part of those and the version that it is for.
        self._published: dict[str, tuple[Document, list[Json]]] = {}
        self._on("initialize", self._initialize)
        self._on("initialized", self._begin)
        for name, handler in (("didOpen", self._opened), ("didChange", self._changed), ("didClose", self._closed)):
            self.feature(f"textDocument/{name}")(partial(handler))

    def report_server_error(self, error: Exception, source: object) -> None:
        """The editor gets a request's error as its answer. pygls would also put it in a window."""
        if not isinstance(error, JsonRpcException) or error.code != REQUEST_FAILED:
            print(f"lang lsp: {error!r}", getattr(error, "data", None) or "", file=sys.stderr)

    def _on(self, method: str, answer: Callable[[Json], Awaitable[object]], options: object = None) -> None:
        async def handle(params: Any) -> object:
            return await _refusing(answer(self.protocol._converter.unstructure(params)))

        self.feature(method, options)(handle)

    def _on_document(
        self, name: str, answer: Callable[[Document, Json], Awaitable[object]], options: object = None
    ) -> None:
        async def handle(params: Json) -> object:
            document = self._documents.open.get(params["textDocument"]["uri"])
            return document and await answer(document, params)

        self._on(f"textDocument/{name}", handle, options)

    def _on_command(self, name: str, work: Callable[..., Awaitable[object]], shape: Any) -> None:
        async def handle(*arguments: Any) -> object:
            try:
                return await _refusing(work(*msgspec.convert(arguments, shape)))
            except msgspec.ValidationError as error:
                raise JsonRpcInvalidParams(f"{name}: {error}.") from None

        self.command(name)(handle)

    async def _initialize(self, params: Json) -> None:
        try:
            self._options = msgspec.convert(params.get("initializationOptions") or {}, Options)
        except msgspec.ValidationError as error:
            raise JsonRpcInvalidParams(f"initializationOptions: {error}.") from None
        self._client = params["capabilities"]
        uri = next((each["uri"] for each in params.get("workspaceFolders") or ()), params.get("rootUri"))
        self._root = Path(os.path.realpath(path_of(uri) if uri else "."))
        encoding = self.workspace.position_encoding
        self._documents = Documents(getattr(encoding, "value", encoding) or "utf-16")
        self._shown = ShownRun(self._open_link, self._root, self._run_changed)
        self._on_document("hover", self._hover)
        self._on_document("inlayHint", self._hints)
        self._on_document("codeLens", self._lenses)
        self._on_command("langdebug.showRun", self._show_run, tuple[str, ...])
        self._on_command("langdebug.setKeeping", self._set_keeping, tuple[bool])
        self._on_command(OPEN_CALL, self._open_call, tuple[str, int])
        if self._options.features == "all":
            project = Project(str(self._root), self._options.python, {}, is_lasting=True)
            self._workspace = Workspace(project, params, self._documents, self._say, lambda: checker.recheck())
            self._checker = checker = Checker(self._workspace, self._publish)
            self._lookups = Lookups(self._workspace, checker)
            await self._workspace.start()
            self._offer_static_features(self._workspace, checker, self._lookups)

    def _offer_static_features(self, workspace: Workspace, checker: Checker, lookups: Lookups) -> None:
        def passed_on(method: str, ask: Callable[[str, Json], Awaitable[object]], options: object = None) -> None:
            self._on_document(method, lambda _, params: ask(f"textDocument/{method}", params), options)

        def options_of(name: str, shape: type) -> Any:
            return self.protocol._converter.structure(workspace.ty.capabilities[name], shape)

        for method in _FROM_TY:
            passed_on(method, lookups.from_ty)
        passed_on("signatureHelp", lookups.from_ty, options_of("signatureHelpProvider", types.SignatureHelpOptions))
        legend = options_of("semanticTokensProvider", types.SemanticTokensOptions).legend
        passed_on("semanticTokens/full", lookups.from_ty, legend)
        passed_on("semanticTokens/range", lookups.from_ty, legend)
        passed_on("formatting", workspace.ruff.ask)
        passed_on("rangeFormatting", workspace.ruff.ask)
        self._on("workspace/symbol", partial(lookups.from_ty, "workspace/symbol"))
        self._on_document("completion", lookups.completion, options_of("completionProvider", types.CompletionOptions))
        self._on_document("definition", lookups.definition)
        self._on_document("references", lookups.references)
        self._on_document("rename", lookups.rename)
        self._on_document("documentSymbol", lookups.symbols)
        can_resolve = "edit" in (self._can("textDocument", "codeAction", "resolveSupport", "properties") or ())
        kinds = types.CodeActionOptions(["quickfix", FIX_ALL])
        self._on_document("codeAction", partial(checker.actions, can_resolve=can_resolve), kinds)
        self._on("codeAction/resolve", checker.resolve)

    async def _begin(self, params: Json) -> None:
        if self._workspace is not None:
            self._start(self._workspace.follow_disk())
        if self._options.trace is not None:
            try:
                await self._shown.choose(self._options.trace)
            except ProtocolError as error:
                self._complain(error)
        self._start(self._shown.follow(self._complain))

    def _opened(self, params: types.DidOpenTextDocumentParams) -> None:
        given = params.text_document
        self._take_text(given.uri, given.text, given.version)

    def _changed(self, params: types.DidChangeTextDocumentParams) -> None:
        if params.text_document.uri in self._documents.open and params.content_changes:
            self._take_text(params.text_document.uri, params.content_changes[-1].text, params.text_document.version)

    def _take_text(self, uri: str, text: str, version: int) -> None:
        is_new = uri not in self._documents.open
        # The back ends refuse a lone surrogate. Its stand-in takes as many units in every encoding.
        document = Document(uri, _LONE_SURROGATE.sub("\ufffd", text), self._documents.encoding, version)
        self._documents.open[uri] = document
        for backend in self._workspace.backends if self._workspace else ():
            backend.opened(document) if is_new else backend.changed(document)
        if self._checker is not None:
            self._checker.edited(document)
        self._start(self._mark_all(document))

    def _closed(self, params: types.DidCloseTextDocumentParams) -> None:
        uri = params.text_document.uri
        if self._documents.open.pop(uri, None) and self._workspace and self._checker:
            for backend in self._workspace.backends:
                backend.closed(uri)
            self._checker.closed(uri)
        self._published.pop(uri, None)
        self._publish(uri)
        self._start(self._mark_all())

    async def _hover(self, document: Document, params: Json) -> Json | None:
        async def static() -> Json | None:
            return await self._lookups.hover(document, params) if self._lookups else None

        async def recorded() -> str | None:
            return await self._marks.hover(document, params["position"]) if self._marks else None

        answer, values = await asyncio.gather(static(), recorded())
        if values is None:
            return answer
        formats = self._can("textDocument", "hover", "contentFormat") or ["plaintext"]
        contents = answer["contents"] if answer else {"kind": formats[0], "value": ""}
        if contents["kind"] == "markdown":  # No text of the program's can end a fence that is longer than any in it.
            fence = "`" * max([2, *map(len, re.findall("`+", values))]) + "`"
            values = f"{fence}text\n{values}\n{fence}"
        return (answer or {}) | {"contents": contents | {"value": f"{contents['value']}\n\n{values}".lstrip()}}

    async def _hints(self, document: Document, params: Json) -> list[Json]:
        first, last = (params["range"][end]["line"] for end in ("start", "end"))
        return await self._marks.hints(document, first, last) if self._marks else []

    async def _lenses(self, document: Document, params: Json) -> list[Json]:
        return await self._marks.lenses(document) if self._marks else []

    async def _show_run(self, trace: str | None = None, *others: str) -> None:
        await self._shown.choose(str(path_of(trace)) if trace and trace.startswith("file:") else trace)

    async def _set_keeping(self, is_wanted: bool) -> None:
        (start_keeping if is_wanted else stop_keeping)(str(self._root))

    async def _open_call(self, trace: str, position: int) -> Json:
        """An editor with no debugger of ours gets the page of `lang web`."""
        if self._marks is None or trace != str(self._marks.run.trace):
            raise ProtocolError("no_such_file", "That call belongs to a run that is no longer shown.", "Try again.")
        command = [sys.executable, "-P", "-m", "langdebug.cli.entry", "web", trace]
        options = [f"--at={position}", "--port=0", "--background", "--no-open", "--json"]
        pipes: dict[str, Any] = {"stdin": DEVNULL, "stdout": PIPE, "stderr": DEVNULL}
        answer = json.loads(
            (await (await asyncio.create_subprocess_exec(*command, *options, **pipes)).communicate())[0]
        )
        if "link" not in answer:
            raise ProtocolError.from_json(answer)
        if self._can("window", "showDocument", "support"):
            self.window_show_document(types.ShowDocumentParams(answer["link"], external=True))
        else:
            self._say(types.MessageType.Info, f"The call is shown at {answer['link']}")
        return {"link": answer["link"], "pid": answer["pid"]}

    def _run_changed(self) -> None:
        self._marks = Marks(self._shown.run, self._documents) if self._shown.run else None
        self._start(self._mark_all())
        if self._can("workspace", "inlayHint", "refreshSupport"):
            self.workspace_inlay_hint_refresh(None)
        if self._can("workspace", "codeLens", "refreshSupport"):
            self.workspace_code_lens_refresh(None)

    async def _mark_all(self, edited: Document | None = None) -> None:
        """An edit in one file may take a related place from a failure in another."""
        marks = self._marks
        if marks is None and not self._published:
            return
        wanted = {each.uri: each for each in (marks.failing_documents() if marks else ())}
        wanted |= {edited.uri: edited} if edited else self._documents.open
        for uri, document in wanted.items():
            with suppress(ProtocolError):  # Another run has taken this one's place.
                found = await marks.diagnostics(document) if marks else []
                is_current = self._marks is marks and self._documents.open.get(uri, document) is document
                if is_current and self._published.get(uri, (document, [])) != (document, found):
                    self._published[uri] = document, found
                    self._publish(uri)
        for uri in [
            uri for uri in self._published if uri not in wanted and (not edited or uri not in self._documents.open)
        ]:
            del self._published[uri]
            self._publish(uri)

    def _publish(self, uri: str) -> None:
        document, (marked, found) = self._documents.open.get(uri), self._published.get(uri, (None, []))
        static = self._checker.diagnostics(document) if self._checker and document else []
        if static is not None:  # Otherwise the check that is under way will bring both parts.
            both = static + (found if document is None or marked is document else [])
            fields = {"uri": uri, "diagnostics": both, "version": document and document.version}
            params = self.protocol._converter.structure(fields, types.PublishDiagnosticsParams)
            self.text_document_publish_diagnostics(params)

    def _can(self, *path: str) -> Any:
        found: Any = self._client
        for name in path:
            found = found and found.get(name)
        return found

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    def _say(self, kind: int, text: str) -> None:
        self.window_show_message(types.ShowMessageParams(types.MessageType(kind), text))

    def _complain(self, error: ProtocolError) -> None:
        self._say(types.MessageType.Error, f"langdebug: {error.message} {error.hint}")


async def _refusing(work: Awaitable[object]) -> object:
    try:
        return await work
    except ProtocolError as error:
        raise JsonRpcException(f"{error.message} {error.hint}", REQUEST_FAILED) from None


def serve(open_link: LinkOpener) -> int:
    """Serves one editor on the standard streams, and gives the exit status that the protocol asks for."""
    logging.getLogger("pygls").setLevel(logging.CRITICAL)
    server = Server(open_link)
    server.start_io()
    return 0 if server.protocol._shutdown else 1
