"""Lets a request in only if it is for this host, comes from no other site, and has the token where that is needed."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from langdebug.debugger.system.loopback import is_bearer

# A browser cannot give a WebSocket an Authorization header, so it offers the token as a second subprotocol.
SUBPROTOCOL = "langdebug"
_TOKEN_PREFIX = "token."
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    # Monaco positions its lines with style attributes.
    "style-src 'self' 'unsafe-inline'",
    "font-src 'self'",
    "img-src 'self' data:",
    "worker-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def guarded(app: ASGIApp, hosts: list[str], token: str) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = None if scope["type"] == "lifespan" else _refusal(scope, hosts, token)
        await (refusal or app)(scope, receive, send_with_headers)

    return guard


def _refusal(scope: Scope, hosts: list[str], token: str) -> JSONResponse | None:
    headers = Headers(scope=scope)
    if headers.get("host") not in hosts:
        return JSONResponse({"error": f"This server is {hosts[0]}."}, 421)
    if headers.get("origin") not in (None, f"http://{headers['host']}"):
        return JSONResponse({"error": "Requests from other sites are refused."}, 403)
    # The page's own files are the same for everybody, and a browser must load them before it can send the token.
    if scope.get("method") in ("GET", "HEAD") and (scope["path"] == "/" or scope["path"].startswith("/assets/")):
        return None
    offered = [f"Bearer {each.removeprefix(_TOKEN_PREFIX)}" for each in scope.get("subprotocols", ())]
    if any(is_bearer(each.encode(), token) for each in (headers.get("authorization", ""), *offered)):
        return None
    return JSONResponse({"error": "Send `Authorization: Bearer TOKEN`."}, 401, {"WWW-Authenticate": "Bearer"})
