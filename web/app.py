"""The routes of `lang web`."""

import platform
from pathlib import Path

import msgspec
import trio
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import BaseRoute, Mount, Route, WebSocketRoute
from starlette.staticfiles import StaticFiles
from starlette.websockets import WebSocket

from langdebug.debugger.clients.link import LinkOpener
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import to_fields
from langdebug.protocol.replies.errors import ErrorReply
from langdebug.protocol.wire import MAX_REQUEST_BYTES, Json, encode
from langdebug.web import gallery
from langdebug.web.connection import Services, decode_request, serve_page
from langdebug.web.editing import Editing
from langdebug.web.guard import SUBPROTOCOL
from langdebug.web.messages import About, Execute
from langdebug.web.playground import LIMITS, Playground
from langdebug.web.recordings import Recordings
from langdebug.web.repl import MOST_REPLS

_STATUSES = {"bad_json": 400, "bad_request": 400, "too_large": 413, "too_many_runs": 429}


class Site:
    """`scratch` is a private folder. `home` is the address of what the page shows first."""

    def __init__(self, open_own: LinkOpener, open_shared: LinkOpener, scratch: str) -> None:
        self.recordings = Recordings(open_own, scratch)
        self.home = "play"
        self._playground = Playground(open_own, scratch)
        places = trio.Semaphore(MOST_REPLS, max_value=MOST_REPLS)
        self._services = Services(self._playground, self.recordings, Editing(scratch), places, open_own, open_shared)
        self._pages = 0
        self._last_used = trio.current_time()

    def app(self, page: Path | ProtocolError) -> Starlette:
        """`page` is the folder of the built page, or why there is none."""

        async def index(request: Request) -> Response:
            if isinstance(page, ProtocolError):
                return PlainTextResponse(f"{page.message}\n{page.hint}\n", 503)
            return FileResponse(page / "index.html")

        routes: list[BaseRoute] = [
            Route("/", index),
            Route("/api/about", self._about),
            Route("/execute", self._execute, methods=["POST"]),
            WebSocketRoute("/ws", self._socket),
        ]
        if isinstance(page, Path):
            routes.append(Mount("/assets", StaticFiles(directory=page / "assets")))
        return Starlette(routes=routes)

    async def wait_until_unused(self, seconds: float) -> None:
        """Returns once no page has been open, and nothing has been run, for this long."""
        while self._pages or trio.current_time() < self._last_used + seconds:
            await trio.sleep_until((trio.current_time() if self._pages else self._last_used) + seconds)

    async def _about(self, request: Request) -> Response:
        about = About(self.home, platform.python_version(), LIMITS, None, gallery.examples(), self.recordings.rows())
        try:
            about.sandbox = await self._playground.sandbox()
        except ProtocolError as error:  # Recordings and sessions can be looked at all the same.
            about.problem = ErrorReply.of(error)
        return _json(to_fields(about))

    async def _execute(self, request: Request) -> Response:
        self._last_used, body = trio.current_time(), b""
        async for piece in request.stream():
            body = (body + piece)[: MAX_REQUEST_BYTES + 1]
        try:
            return _json(to_fields(await self._playground.execute(msgspec.convert(decode_request(body), Execute))))
        except msgspec.ValidationError as wrong:
            error = ProtocolError("bad_request", f"{wrong}.", 'Send such as {"code": "print(1)"}.')
        except ProtocolError as refusal:
            error = refusal
        fields = {"output": "", "error": f"{error.message} {error.hint}", "code": error.code}
        return _json(fields, _STATUSES.get(error.code, 500))

    async def _socket(self, socket: WebSocket) -> None:
        await socket.accept(SUBPROTOCOL if SUBPROTOCOL in socket.scope["subprotocols"] else None)
        self._pages += 1
        try:
            await serve_page(socket, self._services)
        finally:
            self._pages -= 1
            self._last_used = trio.current_time()


def _json(fields: Json, status: int = 200) -> Response:
    return Response(encode(fields), status, media_type="application/json")
