"""One page's WebSocket. Each message is a JSON request, and is answered under its `id` when it is done."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import get_args

import msgspec
import trio
from starlette.websockets import WebSocket, WebSocketDisconnect

from langdebug.debugger.clients.link import LinkOpener
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import to_fields
from langdebug.protocol.wire import MAX_REQUEST_BYTES, Json, encode
from langdebug.web.editing import Editing
from langdebug.web.messages import Check, Finished, Halt, Open, PageRequest, Repl, Reset, Run, Suggest, Wrote
from langdebug.web.playground import Playground
from langdebug.web.recordings import Recordings
from langdebug.web.repl import Interpreter
from langdebug.web.viewing import View

_OWN_COMMANDS = tuple(each.__struct_config__.tag for each in get_args(PageRequest))
_MOST_PENDING = 64

logger = logging.getLogger(__name__)


@dataclass
class Services:
    """What all connections share."""

    playground: Playground
    recordings: Recordings
    editing: Editing
    repl_places: trio.Semaphore
    open_own: LinkOpener
    open_shared: LinkOpener


def decode_request(data: str | bytes) -> Json:
    if len(data) > MAX_REQUEST_BYTES:
        raise ProtocolError("too_large", "The request is over 1 MiB.", "Send a smaller program.")
    try:
        return msgspec.json.decode(data, type=Json)
    except (ValueError, RecursionError) as error:
        raise ProtocolError("bad_json", f"The request is not a JSON object: {error}.", "Send JSON in UTF-8.") from None


async def serve_page(socket: WebSocket, services: Services) -> None:
    """When the page goes, so do its programs. Shared sessions stay."""
    async with trio.open_nursery() as nursery:
        connection, room = _Connection(socket, services, nursery), trio.Semaphore(_MOST_PENDING)
        while (message := await socket.receive())["type"] == "websocket.receive":
            await room.acquire()
            nursery.start_soon(connection.answer, message.get("text") or message.get("bytes") or "", room)
        nursery.cancel_scope.cancel()


class _Connection:
    def __init__(self, socket: WebSocket, services: Services, nursery: trio.Nursery) -> None:
        self._socket = socket
        self._services = services
        self._sending = trio.Lock()
        self._runs: set[trio.CancelScope] = set()
        self._interpreter = Interpreter(services.playground, services.repl_places, nursery)
        self._view = View(services.recordings, services.open_own, services.open_shared, self._send, nursery)

    async def answer(self, data: str | bytes, room: trio.Semaphore) -> None:
        fields: Json = {}
        try:
            fields = decode_request(data)
            if fields.get("cmd") in _OWN_COMMANDS:
                line = {"type": "result", **await self._do(msgspec.convert(fields, PageRequest), fields.get("id"))}
            else:
                line = await self._view.pass_on(fields)
        except msgspec.ValidationError as error:
            line = _error(ProtocolError("bad_request", f"{error}.", "docs/web.md lists each request's fields."))
        except ProtocolError as error:
            line = _error(error)
        except Exception as fault:
            logger.exception("Answering %s failed", fields.get("cmd"))
            line = _error(ProtocolError("internal_error", repr(fault), "Please report it."))
        await self._send({**line, "id": fields.get("id"), "cmd": fields.get("cmd")})
        room.release()

    async def _do(self, request: PageRequest, number: object) -> Json:
        match request:
            case Run():
                return to_fields(await self._run(request, number))
            case Halt():
                for each in self._runs:
                    each.cancel()
            case Repl():
                return to_fields(await self._interpreter.evaluate(request))
            case Reset():
                self._interpreter.reset()
            case Check():
                return to_fields(await self._services.editing.check(request))
            case Suggest():
                return to_fields(await self._services.editing.suggest(request))
            case Open():
                return to_fields(await self._view.open(request))
        return {}

    async def _run(self, request: Run, number: object) -> Finished:
        async def write(piece: Wrote) -> None:
            with trio.CancelScope(shield=True):  # Half a message would spoil the connection.
                await self._send({"type": "output", "run": number, **to_fields(piece)})

        playground, recordings = self._services.playground, self._services.recordings
        run = recordings.new_run(f"{request.files[0].name if request.files else ''} at {datetime.now():%H:%M:%S}")
        end, scope = Finished(halted=True), trio.CancelScope()
        self._runs.add(scope)
        try:
            with scope:
                end = await playground.run(request.files, request.stdin, run.path if request.record else None, write)
                end.recording = run.id if request.record else None
        finally:
            self._runs.remove(scope)
            (recordings.keep if end.recording else recordings.discard)(run)
        return end

    async def _send(self, line: Json) -> None:
        async with self._sending:
            with suppress(WebSocketDisconnect, RuntimeError):  # The page has just gone.
                await self._socket.send_text(encode(line).decode())


def _error(error: ProtocolError) -> Json:
    return {"type": "error", **error.to_json()}
