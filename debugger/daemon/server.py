"""The shared daemon's process: who may connect, and when it ends.

Each connection starts with a greeting, which says what it is for: to ask about the daemon, to stop it, to run one shell
command (`batch`), or to speak the protocol (`lines`). The sessions belong to the daemon, and outlive the connections.
"""

import logging
import os
import signal
import socket
from contextlib import suppress
from logging.handlers import RotatingFileHandler

import trio

from langdebug.debugger.clients.lines import serve_lines
from langdebug.debugger.daemon.batch import serve_batch
from langdebug.debugger.daemon.daemon import Daemon, open_daemon
from langdebug.debugger.daemon.greeting import DaemonStatus, Greeting, receive_greeting
from langdebug.debugger.daemon.guest import Guest
from langdebug.debugger.daemon.home import HOME_VARIABLE, Home, open_private
from langdebug.debugger.daemon.projects import Projects
from langdebug.debugger.daemon.session_list import Entry, Record, read_record, remove_record, write_record
from langdebug.debugger.engine import EngineFactory
from langdebug.debugger.session.session import Session
from langdebug.debugger.system.platform import PLATFORM
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.parse import parse_fields
from langdebug.protocol.replies.base import Reply, RunWarning, to_line
from langdebug.protocol.requests.sessions import Attach
from langdebug.protocol.version import VERSION
from langdebug.protocol.wire import encode

# The log is this file and the one before it.
LOG_BYTES = 512 << 10
# A session whose program has exited is kept this long after its last use, for `restart` and `output`.
EXITED_SECONDS = 3600.0
_TICK_SECONDS = 1.0

logger = logging.getLogger(__name__)


class _PrivateLog(RotatingFileHandler):
    def _open(self):  # type: ignore[no-untyped-def]
        return open(self.baseFilename, "a", encoding="utf-8", errors="backslashreplace", opener=open_private)


def start_log(home: Home) -> None:
    handler = _PrivateLog(home.log, maxBytes=LOG_BYTES, backupCount=1)
    logging.basicConfig(handlers=[handler], level=logging.INFO, format="%(asctime)s %(process)d %(message).16000s")
    logging.captureWarnings(True)


async def serve(home: Home, listening: socket.socket, factory: EngineFactory, idle_seconds: float) -> None:
    """Serves until it is stopped or idle, and then ends every session."""
    with trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals:
        async with open_daemon(factory) as daemon, trio.open_nursery() as nursery:
            listener = trio.SocketListener(trio.socket.from_stdlib_socket(listening))
            server = Server(home, daemon, nursery.cancel_scope)
            nursery.start_soon(trio.serve_listeners, server.converse, [listener])
            nursery.start_soon(server.keep_house, idle_seconds)
            server.stop(f"it got {signal.Signals(await anext(signals)).name}")


class Server:
    def __init__(self, home: Home, daemon: Daemon, scope: trio.CancelScope) -> None:
        self._home = home
        self._daemon = daemon
        self._scope = scope
        self._projects = Projects(daemon)
        self._socket_id = self._identify_socket()
        self._started = self._last_busy = trio.current_time()
        self._connections = 0
        self._predecessor = read_record(home)
        # The first client hears of a killed daemon (None), and so does the first of each project that lost a session.
        self._untold = {None, *(each.project for each in self._predecessor.sessions)} if self._predecessor else set()
        daemon.retired = {each.session for each in self._predecessor.sessions} if self._predecessor else set()
        logger.info("Version %s started. %s", VERSION, self._predecessor.obituary() if self._predecessor else "")
        daemon.changed = lambda: trio.lowlevel.current_trio_token().run_sync_soon(self._save, idempotent=True)
        self._save()

    def stop(self, reason: str) -> None:
        """Ends the daemon. `reason` completes the log's sentence."""
        if not self._scope.cancel_called:
            logger.info("Stopping, because %s.", reason)
            # While the socket still listens, no client takes it for stale and puts a successor's files here.
            if self._is_reachable():
                remove_record(self._home)
                os.unlink(self._home.socket)
            self._socket_id = None
            self._scope.cancel()

    async def keep_house(self, idle_seconds: float) -> None:
        """Ends the sessions that are forgotten, and the daemon once it is idle or cannot be reached."""
        while True:
            await trio.sleep(_TICK_SECONDS)
            now = trio.current_time()
            for session in list(self._daemon.sessions.values()):
                is_unused = session.status == "exited" and not session.followers
                if is_unused and now - self._projects.unused_since.setdefault(session, now) > EXITED_SECONDS:
                    await self._daemon.end(session)
            if self._connections or self._daemon.sessions:
                self._last_busy = now
            if now - self._last_busy >= idle_seconds:
                self.stop("it is idle")
            elif not self._connections and not self._is_reachable():
                self.stop("its socket was removed")

    async def converse(self, stream: trio.SocketStream) -> None:
        """The error boundary of one connection."""
        self._connections += 1
        try:
            with suppress(trio.BrokenResourceError):
                try:
                    await self._admit(stream)
                except ProtocolError as error:
                    logger.info("Refused a client: %s", error.message)
                    await stream.send_all(encode({"type": "error", **error.to_json()}) + b"\n")
        except Exception:
            logger.exception("A connection failed")
        finally:
            self._connections -= 1
            self._last_busy = trio.current_time()

    async def _admit(self, stream: trio.SocketStream) -> None:
        user, pid = PLATFORM.peer_of(stream.socket.getsockopt)
        if user != os.getuid():
            hint = f"Use a daemon of your own: unset {HOME_VARIABLE}."
            raise ProtocolError("permission_denied", f"This daemon does not serve user {user}.", hint)
        if (heard := await receive_greeting(stream, pid)) is None:
            return
        greeting, received = heard
        if greeting.purpose == "serve" and greeting.hello not in (VERSION, None):
            if self._daemon.sessions or self._connections > 1:
                message = f"The daemon is version {VERSION} and in use; this client is version {greeting.hello!s:.40}."
                hint = f"`lang daemon stop` ends it with its sessions. Or set {HOME_VARIABLE} to run a second daemon."
                raise ProtocolError("version_mismatch", message, hint)
            self.stop("a client of another version wants its own daemon")
            return
        if greeting.hello is not None:
            answer = Reply() if greeting.purpose == "serve" else self._status()
            await stream.send_all(encode(to_line(answer)) + b"\n")
        if greeting.purpose == "stop":
            # The system closes this copy when the process ends, which is how the client learns of it.
            os.dup(stream.socket.fileno())
            self.stop("it was asked to")
        elif greeting.purpose == "serve":
            await self._serve(stream, greeting, received)

    async def _serve(self, stream: trio.SocketStream, greeting: Greeting, received: bytes) -> None:
        async with trio.open_nursery() as nursery:
            guest = Guest(self._daemon, nursery, self._projects, greeting)
            if self._predecessor and self._untold & {None, guest.origin.project}:
                self._untold -= {None, guest.origin.project}
                guest.warnings.append(RunWarning("daemon_restarted", self._predecessor.obituary()))
            try:
                if greeting.requests is not None:
                    await serve_batch(guest, stream, greeting)
                else:
                    first = parse_fields(greeting.first) if greeting.first else None
                    await serve_lines(guest, stream, first, received)
                    if first is not None:
                        with suppress(trio.BrokenResourceError):  # An empty line tells `relay` that all is said.
                            await stream.send_all(b"\n")
            finally:
                await trio.aclose_forcefully(stream)
                await guest.depart()

    def _status(self) -> DaemonStatus:
        return DaemonStatus(
            running=True,
            pid=os.getpid(),
            version=VERSION,
            seconds=round(trio.current_time() - self._started),
            sessions=len(self._daemon.sessions),
            clients=self._connections - 1,
            socket=self._home.socket,
            log=self._home.log,
        )

    def _save(self) -> None:
        if self._is_reachable():
            entries = [
                Entry(name, each.opening.target(), self._projects.origins[each].project, _is_attached(each))
                for name, each in self._daemon.sessions.items()
            ]
            write_record(self._home, Record(os.getpid(), entries))

    def _is_reachable(self) -> bool:
        return self._socket_id is not None and self._identify_socket() == self._socket_id

    def _identify_socket(self) -> int | None:
        try:
            return os.stat(self._home.socket).st_ino
        except OSError:
            return None


def _is_attached(session: Session) -> bool:
    return isinstance(session.opening, Attach)
