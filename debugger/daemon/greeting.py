"""A client's first line to the shared daemon, and the daemon's answer about itself."""

import json
import os
from contextlib import suppress
from typing import Any, Literal

import msgspec
import trio

from langdebug.debugger.engine import Surroundings
from langdebug.debugger.system.platform import PLATFORM
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import Reply

# Room for the largest command line and environment, with every byte escaped.
_MAX_BYTES = 16 << 20
_OPENING = b'{"hello":'


class Greeting(msgspec.Struct, kw_only=True):
    """`hello` and `purpose` keep their meaning in every version, so that any `lang` can stop any daemon."""

    # The client's version. None stands for a client that began with a request.
    hello: str | None
    purpose: Literal["serve", "status", "stop"] = "serve"
    cwd: str = "/"
    env: dict[str, str] = {}
    # A request from the command line.
    first: dict[str, Any] | None = None
    # With these the connection carries nothing else, and its answers are ready to print: see `batch`.
    requests: list[str] | None = None
    format: Literal["text", "json"] = "text"
    session: str | None = None
    client: str = ""

    def surroundings(self) -> Surroundings:
        return Surroundings(self.cwd, self.env)


class DaemonStatus(Reply):
    """The answer to a greeting whose purpose is `status` or `stop`."""

    running: bool
    pid: int
    version: str
    # How long it has run.
    seconds: int
    sessions: int
    # The other clients that are connected.
    clients: int
    socket: str
    log: str


async def receive_greeting(stream: trio.abc.ReceiveStream, pid: int) -> tuple[Greeting, bytes] | None:
    """The greeting and the bytes that followed it, or None if the client said nothing."""
    received = bytearray()
    while data := await stream.receive_some():
        received += data
        if b"\n" in data or not _OPENING.startswith(received[: len(_OPENING)]):
            break
        if len(received) > _MAX_BYTES:
            raise ProtocolError("too_large", "The command and its environment are over 16 MiB.", "Send less.")
    if not received:
        return None
    if not received.startswith(_OPENING):
        return _greeting_of_process(pid), bytes(received)
    line, _, rest = bytes(received).partition(b"\n")
    return parse_greeting(line), rest


def parse_greeting(line: bytes) -> Greeting:
    """Raises ProtocolError if the line is not a valid greeting."""
    try:
        # Unlike msgspec, json takes lone surrogates, which stand for bytes that are not UTF-8.
        greeting = msgspec.convert(json.loads(line), Greeting)
        if not os.path.isabs(greeting.cwd) or b"\0" in os.fsencode(greeting.cwd):
            raise ValueError("`cwd` is not an absolute path")
    except (ValueError, RecursionError) as error:
        hint = "Leave the greeting out, and begin with a request."
        raise ProtocolError("bad_request", f"The greeting is not valid: {str(error)[:200]}.", hint) from None
    return greeting


def _greeting_of_process(pid: int) -> Greeting:
    """Lets a plain socket client speak the protocol at once, and still launch in its own surroundings."""
    with suppress(OSError):
        return Greeting(hello=None, cwd=PLATFORM.folder_of(pid), env=PLATFORM.environment_of(pid))
    message = "The client's folder and environment cannot be read."
    raise ProtocolError("permission_denied", message, "Connect with `lang debug --agent --session ID`.")
