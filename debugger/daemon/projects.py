"""Whose session is whose, so that a request that names none never reaches another checkout's."""

import os
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

from langdebug.debugger.daemon.daemon import Daemon
from langdebug.debugger.session.session import Session
from langdebug.protocol.errors import ProtocolError

# A checkout is one project, however many packages it holds.
_MARKERS = ((".git", ".hg", ".jj"), ("pyproject.toml", "setup.py"))
_LISTED = 5


def project_of(folder: str, user_home: str | None) -> str:
    """The top of the checkout around `folder`, else of the package, else `folder` itself."""
    start = Path(os.path.realpath(folder))
    # A repository of dotfiles would make one project of everything under it.
    candidates = [each for each in (start, *start.parents) if str(each) != user_home]
    for markers in _MARKERS:
        for candidate in candidates:
            if any(os.path.exists(candidate / marker) for marker in markers):
                return str(candidate)
    return str(start)


def summarize(sessions: list[Session]) -> str:
    """The newest few, for a hint: `s1 (app.py, paused)`."""
    text = ", ".join(f"{each.name} ({each.opening.target()}, {each.status})" for each in sessions[-_LISTED:])
    return text + (f" and {len(sessions) - _LISTED} more" if len(sessions) > _LISTED else "")


class Origin(NamedTuple):
    project: str
    # The name that the commands of a shell go by. None for a client that stays connected.
    client: str | None


class Projects:
    def __init__(self, daemon: Daemon) -> None:
        self.origins: WeakKeyDictionary[Session, Origin] = WeakKeyDictionary()
        # For sessions that have exited: since when no client has looked at them.
        self.unused_since: WeakKeyDictionary[Session, float] = WeakKeyDictionary()
        self._daemon = daemon

    def opened_by(self, origin: Origin) -> list[Session]:
        """Oldest first."""
        return [session for session in self._daemon.sessions.values() if self.origins[session] == origin]

    def current(self, origin: Origin) -> Session:
        """The newest session that this client opened in the project, or else the project's newest."""
        everyone = list(self._daemon.sessions.values())
        found = self.opened_by(origin) or [each for each in everyone if self.origins[each].project == origin.project]
        if found:
            return found[-1]
        hint = "Start one: `launch app.py`." if origin.client is None else "Start one: `lang start app.py`."
        if everyone:
            hint += f" Or name one of another project: {summarize(everyone)}."
        raise ProtocolError("no_session", f"There is no session in {origin.project}.", hint)
