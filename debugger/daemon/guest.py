"""A client of the shared daemon: the sessions that it opens stay when it goes."""

import trio

from langdebug.debugger.clients.client import Client, new_name
from langdebug.debugger.daemon.daemon import Daemon
from langdebug.debugger.daemon.greeting import Greeting
from langdebug.debugger.daemon.projects import Origin, Projects, project_of, summarize
from langdebug.debugger.session.session import Session
from langdebug.protocol.replies.base import RunWarning
from langdebug.protocol.requests.sessions import Opening


class Guest(Client):
    def __init__(self, daemon: Daemon, nursery: trio.Nursery, projects: Projects, greeting: Greeting) -> None:
        super().__init__(daemon, nursery, greeting.surroundings())
        self._projects = projects
        self._is_command = greeting.requests is not None
        self.origin = Origin(self._project_of(greeting.cwd), greeting.client if self._is_command else None)
        # Once a command has a session it keeps to it, so that a request after `quit` does not reach an older one.
        self._chosen = greeting.session
        self._has_had_session = False
        if self._is_command:
            self.name = f"commands {self.origin}"

    def spare_output(self) -> None:
        """From now on, output that would go to nobody is left for the next command."""
        if self._is_command:
            self.name = new_name()

    async def depart(self) -> None:
        """The connection has ended. Its sessions stay."""
        self.spare_output()
        try:
            await self.abandon()
        finally:
            self.leave_sessions(forget=True)

    def leave_sessions(self, forget: bool) -> None:
        for session in self.sessions:
            session.leave(self, forget)
            self._projects.unused_since.pop(session, None)

    def _project_of(self, folder: str) -> str:
        return project_of(folder, self.surroundings.env.get("HOME"))

    def _open(self, request: Opening) -> Session:
        origin = self.origin
        if self._is_command:
            if not self._has_had_session:
                request.session = request.session or self._chosen
        elif request.cwd:  # An MCP server or an editor may be running anywhere.
            origin = Origin(self._project_of(self.surroundings.folder_of(request)), None)
        older = [each for each in self._projects.opened_by(origin) if each.status != "exited"]
        is_named = request.session is not None
        session = super()._open(request)
        self._projects.origins[session] = origin
        self._chosen, self._has_had_session = session.name, True
        if older and self._is_command and not is_named:
            message = f"Still open: {summarize(older)}. `lang do --session {older[-1].name} quit` ends one."
            self.warnings.append(RunWarning("other_sessions", message))
        return session

    def _implied_session(self) -> Session:
        if self._is_command and self._chosen:
            session = self._daemon.find(self._chosen)
        elif self.sessions or self._has_had_session:
            session = super()._implied_session()
        else:
            session = self._projects.current(self.origin)
        self._chosen, self._has_had_session = session.name, True
        return session
