"""The project as the static features see it: its interpreter, its two back ends, and what changes on disk."""

import asyncio
import copy
import time
from collections.abc import Callable
from contextlib import suppress

from langdebug.agents.code.backends.disk_changes import DiskState, read_disk_state
from langdebug.agents.code.backends.linter import Linter
from langdebug.agents.code.backends.type_server import type_settings
from langdebug.agents.code.project import Project
from langdebug.agents.code.source_files import given_source
from langdebug.lsp.backends import Backend
from langdebug.lsp.documents import Documents
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.wire import Json

_LEAST_SECONDS = 0.5
# Looking at the disk may take one part in this many of the time.
_THRIFT = 100
_ERROR = 1
# The answers to these are passed on as they are, so the editor's own abilities go to the back ends.
_PASSED = (
    *("completion", "hover", "signatureHelp", "semanticTokens", "documentSymbol", "foldingRange", "documentHighlight"),
    *("formatting", "rangeFormatting", "rename"),
)


class Workspace:
    """`client` has the editor's fields of `initialize`. `recheck` is called when any diagnostic may have changed."""

    def __init__(
        self,
        project: Project,
        client: Json,
        documents: Documents,
        show: Callable[[int, str], None],
        recheck: Callable[[], None],
    ) -> None:
        self.project = project
        self.documents = documents
        self._show = show
        self._recheck = recheck
        abilities = client["capabilities"].get("textDocument", {})
        capabilities = {
            "general": {"positionEncodings": [documents.encoding]},
            "workspace": {"workspaceEdit": {}},
            "textDocument": {name: abilities[name] for name in _PASSED if name in abilities}
            | {"diagnostic": {"relatedInformation": True}, "publishDiagnostics": {"relatedInformation": True}},
        }
        folders = client.get("workspaceFolders") or [{"uri": project.folder.as_uri(), "name": project.folder.name}]
        opening = {"capabilities": capabilities, "workspaceFolders": folders}
        self.ty, self.ruff = self.backends = [
            Backend(name, project.folder, dict(opening), documents, show, recheck) for name in ("ty", "ruff")
        ]
        self._disk: DiskState | None = None

    async def start(self) -> None:
        await self._configure()
        await asyncio.gather(*(each.ready() for each in self.backends))

    def snapshot(self) -> Project:
        """The project with the open documents' text, for the code tools to work on in a thread."""
        project = copy.copy(self.project)
        project.given = {each.path: given_source(each.path, each.text) for each in self.documents.open.values()}
        return project

    async def follow_disk(self) -> None:
        while True:
            began = time.monotonic()
            with suppress(ProtocolError):  # There is no interpreter, as the user has been told.
                await self._look_at_disk()
            await asyncio.sleep(max(_LEAST_SECONDS, _THRIFT * (time.monotonic() - began)))

    async def _look_at_disk(self) -> None:
        old, new = self._disk, await asyncio.to_thread(read_disk_state, self.project, self.project.folder)
        self._disk = new
        if old is None or old == new:
            return
        if old.settings != new.settings:
            vars(self.project).pop("interpreter", None)
            await self._configure()
            for backend in self.backends:
                backend.stop()
        else:
            self.ty.notify("workspace/didChangeWatchedFiles", {"changes": new.changes_since(old)})
        self._recheck()

    async def _configure(self) -> None:
        def settings() -> None:
            self._disk = read_disk_state(self.project, self.project.folder)
            self.ty.opening["initializationOptions"] = {"configuration": type_settings(self.project)}
            linter = Linter(Project(str(self.project.folder), self.project.interpreter.path, {"_.py": ""}), [])
            self.ruff.opening["initializationOptions"] = {"settings": linter.server_settings()}

        try:
            await asyncio.to_thread(settings)
        except ProtocolError as error:
            self._show(_ERROR, f"{error.message} {error.hint}")
