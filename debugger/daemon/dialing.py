"""Reaches the shared daemon, starting it if need be. It blocks, and imports only the standard library.

A client's first line is its greeting (see `greeting.Greeting`), and the daemon's first line is a result or an error.
"""

import json
import os
import select
import socket
import sys
import time
from collections.abc import Iterator

from langdebug.debugger.daemon.home import HOME_VARIABLE, Home, Unreachable, open_private
from langdebug.debugger.system.platform import PLATFORM
from langdebug.protocol.version import VERSION

_PATIENCE_SECONDS = 30.0
_QUIET_SECONDS = 2.0
# A daemon that is just ending hangs up before it answers, having done nothing.
_ATTEMPTS = 3
_IDLE_VARIABLE = "LANG_DEBUG_IDLE"
_IDLE_SECONDS = 600
# Only the command line knows the engines, so the daemon's process starts there.
_DAEMON_MODULE = "langdebug.cli.daemon_process"


def surroundings() -> dict[str, object]:
    """The greeting's fields for this process's folder and environment."""
    try:
        return {"cwd": os.getcwd(), "env": dict(os.environ)}
    except FileNotFoundError:
        raise Unreachable("no_such_file", "The current folder no longer exists.", "Change to one that does.") from None


def dial(greeting: dict[str, object]) -> socket.socket:
    """A connection on which the daemon has accepted `greeting`."""
    reached = reach(Home(), greeting, start=True)
    assert reached is not None
    return reached[0]


def reach(home: Home, greeting: dict[str, object], start: bool) -> tuple[socket.socket, dict[str, object]] | None:
    """The connection and the daemon's answer to `greeting`. Without `start`, None when no daemon runs."""
    # ASCII escapes carry the bytes of paths and variables that are not UTF-8.
    line = json.dumps({"hello": VERSION, **greeting}).encode() + b"\n"
    try:
        home.check()
        for _ in range(_ATTEMPTS):
            connection = _connect(home) or (_start(home) if start else None)
            if connection is None:
                return None
            answer = None
            try:
                answer = _greet(home, connection, line)
            finally:
                if answer is None:
                    connection.close()
            if answer is not None:
                return connection, answer
    except TimeoutError:
        hint = f"It may be suspended; its process id is in {home.record}."
        raise Unreachable("no_daemon", f"The daemon did not answer in {_PATIENCE_SECONDS:.0f} s.", hint) from None
    except OSError as error:
        message = f"The daemon's folder {home.folder} cannot be used: {error.strerror or error}."
        raise Unreachable("no_daemon", message, f"Set {HOME_VARIABLE} to a folder that you can write to.") from None
    raise Unreachable("no_daemon", "The daemon ended as soon as it started.", f"See {home.log}.")


def lines_from(connection: socket.socket) -> Iterator[bytes]:
    """The daemon's whole lines. A request may rightly take long, so in each silence the daemon is asked if it lives."""
    unread = b""
    while True:
        while not select.select([connection], [], [], _QUIET_SECONDS)[0]:
            if reached := reach(Home(), {"purpose": "status"}, start=False):
                reached[0].close()
        data = connection.recv(1 << 16)
        if not data:
            return
        *lines, unread = (unread + data).split(b"\n")
        yield from lines


def _refuse_if_suspended(home: Home) -> None:
    from langdebug.debugger.daemon.session_list import read_record

    record = read_record(home)
    if record is not None and PLATFORM.is_suspended(record.pid):
        hint = f"`kill -CONT {record.pid}` lets it go on, and `kill -KILL {record.pid}` ends it with its programs."
        raise Unreachable("no_daemon", f"The daemon (pid {record.pid}) is suspended.", hint)


def _connect(home: Home) -> socket.socket | None:
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.settimeout(_PATIENCE_SECONDS)
        with home.address() as address:
            connection.connect(address)
    except OSError as error:
        connection.close()
        if isinstance(error, FileNotFoundError | ConnectionRefusedError):
            return None
        raise
    return connection


def _greet(home: Home, connection: socket.socket, line: bytes) -> dict[str, object] | None:
    if PLATFORM.peer_of(connection.getsockopt)[0] != os.getuid():  # The greeting holds the environment.
        hint = f"Set {HOME_VARIABLE} to a folder of your own."
        raise Unreachable("permission_denied", "Another user is listening on the daemon's socket.", hint)
    try:
        connection.sendall(line)
        if not select.select([connection], [], [], _QUIET_SECONDS)[0]:
            _refuse_if_suspended(home)
        with connection.makefile("rb", buffering=0) as unbuffered:  # What follows the answer is the caller's.
            text = unbuffered.readline()
    except ConnectionError:
        return None
    if not text.endswith(b"\n"):
        return None
    answer = json.loads(text)
    if answer["type"] == "error":
        raise Unreachable(answer["code"], answer["message"], answer["hint"])
    connection.settimeout(None)
    return dict(answer)


def _start(home: Home) -> socket.socket | None:
    """The socket listens before the daemon exists, so those who race us only queue on it."""
    import subprocess

    seconds = _idle_seconds()
    home.create()
    with open(home.lock, "wb", opener=open_private) as lock:
        _take(lock.fileno())
        if connection := _connect(home):
            return connection
        if os.path.lexists(home.socket):
            os.unlink(home.socket)
        with socket.socket(socket.AF_UNIX) as listener, open(home.log, "ab", opener=open_private) as log:
            with home.address() as address:
                listener.bind(address)
            os.chmod(home.socket, 0o600)
            listener.listen(socket.SOMAXCONN)
            subprocess.run(
                [sys.executable, "-P", "-m", _DAEMON_MODULE, home.folder, str(listener.fileno()), str(seconds)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                pass_fds=[listener.fileno()],
                start_new_session=True,
            )
            return _connect(home)


def _take(lock: int) -> None:
    import fcntl

    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise TimeoutError from None
            time.sleep(0.01)


def _idle_seconds() -> int:
    text = os.environ.get(_IDLE_VARIABLE, "").strip() or str(_IDLE_SECONDS)
    if not (text.isascii() and text.isdigit() and len(text) < 10 and int(text) > 0):
        hint = f"Set it to a whole number of seconds from 1, or unset it for {_IDLE_SECONDS}."
        raise Unreachable("bad_environment", f"{_IDLE_VARIABLE} is `{text[:40]}`.", hint)
    return int(text)
