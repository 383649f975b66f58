"""A conversation with ty's language server, which unlike its command line takes text that is in no file."""

import contextlib
import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from langdebug.agents.code.backends import lsp_messages as lsp
from langdebug.agents.code.backends import programs
from langdebug.agents.code.backends.connection import Connection, Declined, Ended
from langdebug.agents.code.backends.disk_changes import DiskState, read_disk_state
from langdebug.agents.code.project import Project

_CAPABILITIES = {
    "general": {"positionEncodings": ["utf-32"]},
    "textDocument": {
        "diagnostic": {"relatedInformation": True},
        "publishDiagnostics": {"relatedInformation": True},
        "hover": {"contentFormat": ["plaintext"]},
        "documentSymbol": {"hierarchicalDocumentSymbolSupport": True},
    },
}
_NOTHING_EXCLUDED = {"src": {"include": ["**"], "exclude": ["!**"], "respect-ignore-files": False}}
_ERROR_MESSAGE = 1
_MOST_KEPT = 2

Shape = TypeVar("Shape")


class TypeServer:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.texts: dict[Path, str] = {}
        self._messages: list[lsp.ShownMessage] = []
        self.connection = Connection("ty", root, self._messages.append, lambda: None)

    def initialize(self, settings: object) -> None:
        opening = {
            "processId": os.getpid(),
            "workspaceFolders": [{"uri": self.root.as_uri(), "name": self.root.name}],
            "capabilities": _CAPABILITIES,
            "initializationOptions": {"configuration": settings},
        }
        self.ask("initialize", opening, lsp.Body)
        self.connection.notify("initialized", {})

    def open(self, path: Path, text: str) -> None:
        """From now on the file has this text."""
        self.forget(path)
        self.texts[path] = text
        document = {"uri": path.as_uri(), "languageId": "python", "version": 1, "text": text}
        self.connection.notify("textDocument/didOpen", {"textDocument": document})

    def forget(self, path: Path) -> None:
        """From now on the file has its text on disk."""
        if self.texts.pop(path, None) is not None:
            self.connection.notify("textDocument/didClose", lsp.Question.about(path))

    def ask(self, method: str, params: object, shape: type[Shape]) -> Shape | None:
        """None where the server has nothing to say."""
        return self.ask_all(method, [params], shape)[0]

    def ask_all(self, method: str, questions: Sequence[object], shape: type[Shape]) -> list[Shape | None]:
        """All are sent before any answer is read, so that the server works on them in parallel."""
        pending = [self.connection.request(method, params) for params in questions]
        try:
            answers = [each.result(programs.TIME_LIMIT) for each in pending]
        except TimeoutError:
            raise programs.too_slow("ty") from None
        except Ended:
            raise programs.failure("ty", b"It ended without an answer.") from None
        except Declined as error:
            self._raise_complaint()
            raise programs.failure("ty", error.failure.message.encode()) from None
        self._raise_complaint()
        return [None if answer is None else programs.read("ty", answer, shape) for answer in answers]

    def _raise_complaint(self) -> None:
        for shown in self._messages:
            if shown.type == _ERROR_MESSAGE:
                # The server would go on with default settings. The command line says what is wrong with the project's.
                done = programs.run([programs.find_program("ty"), "check", "--exclude=**"], self.root)
                raise programs.failure("ty", done.stderr if done.returncode > 1 else shown.message.encode())


def type_settings(project: Project) -> dict[str, object]:
    return {"environment": {"python": project.interpreter.path}}


# Servers that wait for another call, each with the state of the disk that it knows. They end when this process does.
_kept: dict[tuple[Path, str, bool], tuple[TypeServer, DiskState]] = {}
_kept_lock = threading.Lock()


@contextlib.contextmanager
def open_type_server(project: Project, root: Path, *, ignore_exclusions: bool = False) -> Iterator[TypeServer]:
    """ty on the folder `root`. It is killed on the way out, unless the project is lasting."""
    key = root, project.interpreter.path, ignore_exclusions
    disk = read_disk_state(project, root) if project.is_lasting else None
    server = _take_kept(key, disk) if disk else None
    is_new, server = server is None, server or TypeServer(root)
    done_with: TypeServer | None = server
    try:
        if is_new:
            server.initialize(type_settings(project) | (_NOTHING_EXCLUDED if ignore_exclusions else {}))
        for source in project.given.values():
            server.open(source.path, source.text)
        yield server
        if disk and disk.is_whole:
            done_with = _keep(key, server, disk)
    finally:
        if done_with is not None:
            done_with.connection.close()


def _take_kept(key: tuple[Path, str, bool], disk: DiskState) -> TypeServer | None:
    with _kept_lock:
        server, known = _kept.pop(key, (None, disk))
    if server is None:
        return None
    if server.connection.has_ended or not disk.is_whole or known.settings != disk.settings:
        server.connection.close()
        return None
    if changes := disk.changes_since(known):
        server.connection.notify("workspace/didChangeWatchedFiles", {"changes": changes})
    return server


def _keep(key: tuple[Path, str, bool], server: TypeServer, disk: DiskState) -> TypeServer | None:
    """Gives the server for which there is no room any more."""
    for path in list(server.texts):
        server.forget(path)
    with _kept_lock:
        if key in _kept:
            return server
        _kept[key] = server, disk
        return _kept.pop(next(iter(_kept)))[0] if len(_kept) > _MOST_KEPT else None
