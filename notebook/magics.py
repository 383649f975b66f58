"""The launcher's half of each magic, and of a failed cell's report. Each gives what the cell is to display."""

import trio
from msgspec import UNSET
from msgspec.structs import replace

from langdebug.debugger.clients.link import Link
from langdebug.debugger.reports.changes import add_origin
from langdebug.debugger.reports.following import Run
from langdebug.debugger.reports.scene import describe_stop
from langdebug.debugger.reports.trimming import fitted
from langdebug.notebook import displays
from langdebug.notebook.debug_panel import DebugPanel
from langdebug.notebook.models import ask_model, chosen_model
from langdebug.notebook.prompts import code_in, make_prompt
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import Reply, to_line
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.requests.inspection import Dump
from langdebug.protocol.requests.recordings import History, Why
from langdebug.protocol.requests.running import Continue, Pause, Profile, State
from langdebug.protocol.text import reports
from langdebug.protocol.text.profiles import time_spent
from langdebug.protocol.text.render import render
from langdebug.protocol.text.safety import printable
from langdebug.protocol.wire import Json

_ROOMY = 1 << 16
_HEAP_ROWS = 15


class Magics:
    def __init__(self, link: Link, panel: DebugPanel) -> None:
        self._link = link
        self._panel = panel
        self._last_failure: str | None = None

    async def failure(self) -> Json:
        """While the kernel waits for this, each question finds it in the frames that the exception came through."""
        state = await self._link.ask(State())
        if state.exception is None:
            return {}
        state = replace(state, status="paused", reason="exception", idle=False, cell=None, position=None, session=None)
        run = Run(self._link.without_notices(), state, [])
        report = await describe_stop(run, replace(state, stdout=UNSET, stderr=UNSET, warnings=[], logs=[]))
        await add_origin(run, report)
        report.no_changes = None
        self._last_failure = fitted(to_line(report), reports.snapshot, as_json=False).text
        if self._panel.stops_at_failures:
            await self._panel.take_state(await self._link.ask(Pause()))
        return {"report": self._last_failure}

    async def why(self, expr: str) -> Json:
        reply = await self._link.ask(Why(expr=_required(expr, "%why total")))
        return _shown("why", reply, displays.chain(reply))

    async def history(self, expr: str) -> Json:
        reply = await self._link.ask(History(expr=_required(expr, "%lang_history total"), budget=_ROOMY))
        return _shown("history", reply, displays.history(reply))

    async def heap(self, what: str) -> Json:
        """Any other word than `growth` is an expression, whose holders are shown."""
        is_growth, expr = what == "growth", None if what in ("", "growth") else what
        request = Dump(what="heap", since="last" if is_growth else None, expr=expr, count=_HEAP_ROWS)
        reply = await self._link.ask(request)
        return _shown("dump", reply, displays.heap(reply))

    async def start_profile(self) -> Json:
        await self._link.ask(Pause())
        try:
            await self._link.ask(Profile(wait=False))
        except ProtocolError:
            await self._link.ask(Continue(wait=False))
            raise
        return {}

    async def end_profile(self) -> Json:
        spent = (await self._link.ask(Pause(budget=_ROOMY))).profile
        await self._link.ask(Continue(wait=False))
        if spent is None:
            raise ProtocolError("wrong_state", "A stop in the cell has ended the profile.", "Remove its breakpoints.")
        html = displays.profile(spent)
        return {"display": {"text/plain": printable("\n".join(time_spent(spent))), "text/html": html}}

    async def ai(self, options: str, prompt: str, cells: list[tuple[str, str]], secrets: list[str]) -> Json:
        if options.split() not in ([], ["--show"]):
            raise ProtocolError(
                "bad_request", f"`%%ai` takes no `{options[:80]}`.", "The prompt goes on the next lines."
            )
        model = None if options.split() else chosen_model()
        state: ProgramState = await self._link.ask(State(budget=_ROOMY))
        text = make_prompt(prompt, cells, state.locals or {}, self._last_failure, secrets)
        if model is None:
            return {"display": {"text/plain": text}}
        prose, code = code_in(await trio.to_thread.run_sync(ask_model, model, text, abandon_on_cancel=True))
        ending = "The code is in a new cell below. It has not been run." if code else "The answer has no code."
        return {"display": {"text/plain": printable(f"{prose}\n\n{ending}".strip())}, "code": code}


def _required(expr: str, example: str) -> str:
    if not expr.strip():
        raise ProtocolError("bad_request", "Name a value.", f"For example: `{example}`.")
    return expr.strip()


def _shown(cmd: str, reply: Reply, html: str | None) -> Json:
    text = render({**to_line(reply), "cmd": cmd})
    return {"display": {"text/plain": text} | ({"text/html": html} if html else {})}
