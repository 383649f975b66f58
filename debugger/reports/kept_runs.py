"""The project's latest `lang test` or `lang snapshot`, kept for editors to show.

Nothing is kept unless the user has asked for it, and the folder `.langdebug` is that choice. It counts only while it is
private to the user. Git does not carry such a mode, so a clone cannot make the choice for somebody.
"""

import fcntl
import os
import re
import secrets
import shutil
import stat
from contextlib import suppress
from pathlib import Path

import msgspec

from langdebug.debugger.system.interpreter import project_folders
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import RunWarning
from langdebug.protocol.replies.testing import Suspect

FOLDER = ".langdebug"
LATEST = "latest.json"
_PRIVATE = 0o700
_LARGEST_SOURCE = 1 << 20


class KeptFailure(msgspec.Struct):
    """It has no message and no values. Those are in the trace, where secrets are masked."""

    type: str
    file: str
    line: int
    test: str | None = None
    suspects: list[Suspect] = []
    # The trace has this very failure, as the last exception of its type on its line.
    is_recorded: bool = False


class KeptRun(msgspec.Struct):
    """`folder` is the base of the paths, and `sources` has the text of the files that the failures name."""

    folder: str
    failures: list[KeptFailure] = []
    trace: str | None = None
    sources: dict[str, str] = {}

    def failing_files(self) -> set[str]:
        return {file for each in self.failures for file in (each.file, *(row.file for row in each.suspects))}


def without_values(suspect: Suspect) -> Suspect:
    """A value that a suspect returned may be a secret."""
    evidence = re.sub(
        r"(it (?:first|also) returned) .*", r"\1 a value of the failed line", suspect.evidence, flags=re.S
    )
    return Suspect(suspect.file, suspect.function, suspect.line, evidence)


def keeping_folder(folder: str) -> Path | None:
    """Where runs that start in `folder` are kept, if they are."""
    for each in project_folders(os.path.abspath(folder)):
        with suppress(OSError):
            status = os.lstat(home := Path(each, FOLDER))
            if stat.S_ISDIR(status.st_mode) and (status.st_uid, status.st_mode & 0o777) == (os.getuid(), _PRIVATE):
                return home
    return None


def start_keeping(folder: str) -> Path:
    home = keeping_folder(folder) or Path(os.path.abspath(folder), FOLDER)
    try:
        if keeping_folder(folder) is None:
            home.mkdir(_PRIVATE)
        (home / ".gitignore").write_text("*\n", encoding="utf-8")
    except OSError as error:
        hint = "If it is there already and is not private to you, remove it."
        raise ProtocolError("permission_denied", f"{home} cannot be made: {error.strerror}.", hint) from None
    return home


def stop_keeping(folder: str) -> None:
    """Deletes what was kept, too."""
    if home := keeping_folder(folder):
        _remove_runs(home)
        with suppress(OSError):
            (home / ".gitignore").unlink()
        try:
            home.rmdir()
        except OSError as error:
            hint = "It has files that are not langdebug's. Move them out."
            raise ProtocolError("permission_denied", f"{home} cannot be removed: {error.strerror}.", hint) from None


def keep(home: Path, run: KeptRun, trace: str | None) -> list[RunWarning]:
    """Replaces the run that was kept. Gives a warning if it cannot, because the report matters more."""
    for name in run.failing_files():
        with suppress(OSError):
            if (path := Path(run.folder, name)).stat().st_size < _LARGEST_SOURCE:
                run.sources[name] = path.read_text(encoding="utf-8-sig", errors="replace")
    lock, stem = os.open(home, os.O_RDONLY), f"run-{secrets.token_hex(4)}"
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if trace is not None and os.path.exists(trace):
            run.trace = f"{stem}.jsonl"
            shutil.move(trace, home / run.trace)
        (home / f"{stem}.json").write_bytes(msgspec.json.encode(run))
        os.replace(home / f"{stem}.json", home / LATEST)
        _remove_runs(home, spared=(stem, LATEST))
    except (OSError, UnicodeError) as error:
        return [RunWarning("recording_stopped", f"This run could not be kept in {home}: {error}.")]
    finally:
        os.close(lock)
    return []


def _remove_runs(home: Path, spared: tuple[str, ...] = ()) -> None:
    for path in (*home.glob("run-*"), home / LATEST):
        if not path.name.startswith(spared):
            path.unlink(missing_ok=True)
