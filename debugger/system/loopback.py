"""Serves HTTP on loopback. Whoever can call one of our servers can run programs, so each takes a token."""

import hmac
import os
import socket
from typing import Any

from hypercorn.config import Config
from hypercorn.trio import serve

from langdebug.protocol.errors import ProtocolError

_ADDRESS = "127.0.0.1"


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((_ADDRESS, port))
    except OSError as error:
        message = f"Port {port} cannot be listened on: {os.strerror(error.errno or 0)}."
        raise ProtocolError("bad_request", message, "Choose another with `--port`; 0 takes any free one.") from None


def hosts_of(listener: socket.socket) -> list[str]:
    """What a request's Host may be. The first is the one to give out."""
    return [f"{name}:{listener.getsockname()[1]}" for name in (_ADDRESS, "localhost")]


def is_bearer(authorization: bytes, token: str) -> bool:
    """Whether the value of an Authorization header has the token."""
    scheme, _, given = authorization.partition(b" ")
    return scheme.lower() == b"bearer" and hmac.compare_digest(given, token.encode())


async def serve_app(app: Any, listener: socket.socket) -> None:
    """Serves an ASGI application until it is cancelled. The listener is no longer the caller's."""
    config = Config()
    config.bind = [f"fd://{listener.detach()}"]
    config.loglevel = "WARNING"
    await serve(app, config)
