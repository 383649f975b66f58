"""Serves MCP over HTTP on loopback. Whoever can call it can run programs, so every request needs the token."""

import os
import re
import secrets
import socket
from typing import Any

from mcp.server.lowlevel import Server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from langdebug.debugger.system.loopback import hosts_of, is_bearer, serve_app
from langdebug.protocol.errors import ProtocolError

TOKEN_VARIABLE = "LANG_MCP_TOKEN"
_GOOD_TOKEN = re.compile(r"[!-~]{16,}")


def take_token() -> str:
    """The environment's or a new one. It is taken out, so that no debugged program inherits it."""
    token = os.environ.pop(TOKEN_VARIABLE, None)
    if token is not None and not _GOOD_TOKEN.fullmatch(token):
        hint = "Use at least 16 visible ASCII characters, or unset it to get a random one."
        raise ProtocolError("bad_environment", f"{TOKEN_VARIABLE} is too short, or has other characters.", hint)
    return token or secrets.token_urlsafe(32)


def url_of(listener: socket.socket) -> str:
    return f"http://{hosts_of(listener)[0]}/mcp"


async def serve_http(server: Server[Any], listener: socket.socket, token: str) -> None:
    hosts = hosts_of(listener)
    # A web page, even one from another port of this machine, is refused.
    security = TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=[f"http://{host}" for host in hosts])
    await serve_app(_with_token(server.streamable_http_app(transport_security=security), token), listener)


def _with_token(app: ASGIApp, token: str) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or is_bearer(dict(scope["headers"]).get(b"authorization", b""), token):
            await app(scope, receive, send)
        else:
            refusal = PlainTextResponse("Send `Authorization: Bearer TOKEN`.", 401, {"WWW-Authenticate": "Bearer"})
            await refusal(scope, receive, send)

    return guarded
