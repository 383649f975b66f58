"""The process that Jupyter starts as a kernel. The real one is a session of the shared daemon, and this its client.

It lives as long as that session, and passes Jupyter's interrupts on. The kernel asks it, over a private socket, for all
that needs langdebug: reports, chains, charts, the model's answers, and the replies to JupyterLab's debugger.
"""

import json
import os
import signal
import socket
from contextlib import suppress
from functools import partial
from typing import Any

import trio

from langdebug.debugger.clients.link import Link, LinkOpener
from langdebug.debugger.system.watchdog import scratch_folder
from langdebug.notebook.debug_panel import DebugPanel
from langdebug.notebook.magics import Magics
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import read
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.requests.inspection import Output
from langdebug.protocol.requests.recordings import RecordOptions
from langdebug.protocol.requests.running import Continue
from langdebug.protocol.requests.sessions import Launch, Quit
from langdebug.protocol.requests.stopping import Catch
from langdebug.protocol.rules.cells import SUFFIX
from langdebug.protocol.text.parts import place
from langdebug.protocol.text.safety import printable
from langdebug.protocol.wire import MAX_BUDGET, Json, LineSplitter

# A kernel lives long, so its recording keeps the latest half to whole of this.
_TRACE_BYTES = 256 << 20
_QUIT_SECONDS = 2.0
_LAST_WORDS = 2000


async def serve_kernel(open_link: LinkOpener, connection_file: str, python: str, records: bool) -> int:
    """Gives the kernel's exit status."""
    # Jupyter's server names the notebook so, and starts its kernel in the notebook's folder.
    name = os.path.basename(os.environ.get("JPY_SESSION_NAME", ""))
    with scratch_folder("kernel") as scratch, trio.socket.socket(socket.AF_UNIX) as listener:
        await listener.bind(path := os.path.join(scratch, "line"))
        listener.listen()
        record = RecordOptions(path=os.path.join(scratch, "run.jsonl"), max_bytes=_TRACE_BYTES, keep="end")
        request = Launch(
            program=name if name.endswith(SUFFIX) else f"kernel{SUFFIX}",
            args=["-f", os.path.abspath(connection_file)],
            python=python,
            kernel=path,
            record=record if records else None,
            # Nothing may stop a person's kernel that they did not ask for.
            catch=Catch(when="never"),
            stdin="",
            stop_on_entry=False,
            wait=False,
            escapes=False,
            children=False,
        )
        async with open_link() as link:
            first = await link.ask(request)
            try:
                return await _Launcher(link, first).serve(listener)
            finally:
                with trio.move_on_after(_QUIT_SECONDS, shield=True), suppress(ProtocolError):
                    await link.ask(Quit())


class _Launcher:
    def __init__(self, link: Link, first: ProgramState) -> None:
        self._link = link
        self._session, self._pid = first.session, first.pid
        self._stream: trio.SocketStream | None = None
        self._sending = trio.Lock()
        self._is_paused = False
        self._panel = DebugPanel(link, partial(self._send_event, "debug_event"))
        self._magics = Magics(link, self._panel)

    async def serve(self, listener: trio.socket.SocketType) -> int:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._answer_kernel, listener, nursery)
            nursery.start_soon(self._pass_on_interrupts)
            status = await self._follow()
            nursery.cancel_scope.cancel()
        return status

    async def _follow(self) -> int:
        async for line in self._link.notices:
            state = read(line, ProgramState)
            self._is_paused, self._pid = state.status == "paused", state.pid or self._pid
            if state.status == "exited":
                if state.exit_code and self._stream is None:
                    raise await self._start_failure()
                return state.exit_code if isinstance(state.exit_code, int) else 1
            await self._panel.take_state(state)
            if self._is_paused and not self._panel.is_attached and not state.idle:
                text = f"langdebug: paused at {place(state)}. `lang do --session {self._session} continue` goes on."
                await self._send_event("say", f"{printable(text)}\n")
        return 1

    async def _start_failure(self) -> ProtocolError:
        said = (await self._link.ask(Output(stream="stderr"))).stderr or ""
        return ProtocolError("launch_failed", f"ipykernel did not start. {said[-_LAST_WORDS:]}", "Check its version.")

    async def _pass_on_interrupts(self) -> None:
        with trio.open_signal_receiver(signal.SIGINT) as interrupts:
            async for _ in interrupts:
                with suppress(ProtocolError, ProcessLookupError):
                    if self._pid is not None:
                        os.kill(self._pid, signal.SIGINT)
                    await self._link.ask(Continue(wait=False))  # A paused kernel gets the signal only as it goes on.

    async def _answer_kernel(self, listener: trio.socket.SocketType, nursery: trio.Nursery) -> None:
        self._stream, splitter = trio.SocketStream((await listener.accept())[0]), LineSplitter(MAX_BUDGET)
        with suppress(trio.BrokenResourceError):
            async for data in self._stream:
                for line in splitter.feed(bytes(data)):
                    nursery.start_soon(self._answer, json.loads(line))

    async def _answer(self, request: Json) -> None:
        number, op = request.pop("number"), request.pop("op")
        try:
            answer = await getattr(self._panel if op in ("debug", "cell_text") else self._magics, op)(**request)
        except ProtocolError as error:
            answer = {"error": printable(f"{error.message} {error.hint}")}
        except Exception as fault:  # The notebook's state is worth more than one answer.
            answer = {"error": printable(f"A fault in langdebug. Please report it. {fault!r}")}
        await self._send({"number": number, "answer": answer})

    async def _send_event(self, kind: str, content: Any) -> None:
        await self._send({kind: content})

    async def _send(self, message: Json) -> None:
        async with self._sending:
            with suppress(trio.BrokenResourceError):
                if self._stream is not None:
                    await self._stream.send_all(json.dumps(message).encode() + b"\n")
