"""The `session` tool: protocol commands, several in a call."""

from typing import Any

import msgspec
import trio

from langdebug.agents.server import arguments
from langdebug.agents.server.host import Answer, Host
from langdebug.agents.server.long_calls import note_so_far
from langdebug.debugger.clients.link import Link
from langdebug.debugger.reports.following import waiting_notices
from langdebug.protocol.budget import fit
from langdebug.protocol.commands import COMMANDS
from langdebug.protocol.parse import Refusal, parse_fields, parse_line
from langdebug.protocol.requests.base import Running
from langdebug.protocol.requests.sessions import Opening
from langdebug.protocol.text.render import render
from langdebug.protocol.text.safety import one_line, printable
from langdebug.protocol.wire import DEFAULT_BUDGET, MIN_BUDGET, Json, encode

# The replies of one call share this, unless a command sets its own budget.
CALL_BUDGET = 3 * DEFAULT_BUDGET
_KEPT_NOTICES = 3
_NOTICE_BUDGET = 2048
_UNDO_SECONDS = 15.0
_LONGEST_ECHO = 80


async def session(host: Host, given: arguments.Session) -> Answer:
    link = await host.lasting_link()
    commands = arguments.as_list(given.commands)
    replies = await converse(link, commands, given.session, CALL_BUDGET)
    answer = transcript(commands, replies)
    notices = waiting_notices(link)
    if not notices:
        return answer
    shown = [fit(line, _NOTICE_BUDGET) for line in notices[-_KEPT_NOTICES:]]
    missing = len(notices) - len(shown)
    document = {**answer.document, "notices": shown, **({"cut": {"notices": missing}} if missing else {})}
    heading = f"Meanwhile (… {missing} earlier states):" if missing else "Meanwhile:"
    return Answer(document, "\n".join([heading, *map(render, shown), "Now:", answer.text]), answer.failed)


async def converse(link: Link, commands: list[Any], session: str | None, budget: int) -> list[Json]:
    """One reply for each command. If this is cancelled, the sessions that it opened are ended and others paused."""
    replies: list[Json] = []
    opened: list[str] = []
    try:
        for index, command in enumerate(commands):
            # What an earlier reply did not use is there for the later ones.
            share = (budget - sum(len(encode(each)) for each in replies)) // (len(commands) - index)
            fields = _fields_of(command, session or next(reversed(opened), None), max(share, MIN_BUDGET))
            replies.append(fields if fields.get("type") == "error" else await _request(link, fields, opened))
            if len(replies) < len(commands):
                note_so_far(_echo(command), render(replies[-1]))
    finally:
        if len(replies) < len(commands):
            with trio.move_on_after(_UNDO_SECONDS, shield=True):
                for name in opened:
                    await link.request({"cmd": "quit", "session": name})
    return replies


def transcript(commands: list[Any], replies: list[Json]) -> Answer:
    """Where there are several replies, each follows its command."""
    texts = list(map(render, replies))
    if len(texts) > 1:
        texts = [f"> {_echo(command)}\n{text}" for command, text in zip(commands, texts, strict=True)]
    return Answer({"replies": replies}, "\n".join(texts) or "ok", any(each["type"] == "error" for each in replies))


def _echo(command: str | Json) -> str:
    text = one_line(command if isinstance(command, str) else encode(command).decode())
    return printable(text if len(text) <= _LONGEST_ECHO else text[:_LONGEST_ECHO] + "…")


def _fields_of(command: str | Json, session: str | None, share: int) -> Json:
    """A request's fields, or the error line that refuses it."""
    request = parse_line(command.encode(errors="replace")) if isinstance(command, str) else None
    if request is None:
        request = parse_fields(command if isinstance(command, dict) else {})
    if isinstance(request, Refusal):
        return fit({"type": "error", "cmd": request.cmd, **request.error.to_json()}, min(share, DEFAULT_BUDGET))
    fields: Json = {"cmd": request.cmd, **msgspec.to_builtins(request)}
    if request.budget == DEFAULT_BUDGET:
        fields["budget"] = min(share, DEFAULT_BUDGET)
    fields["session"] = request.session or session
    return fields


async def _request(link: Link, fields: Json, opened: list[str]) -> Json:
    """A request cannot be taken back. So on cancellation it is hurried, and its reply is still waited for."""
    command = COMMANDS[fields["cmd"]]
    if issubclass(command, Opening) and fields["session"] in opened:
        fields = {**fields, "session": None}
    reply: Json = {}
    answered, waiting = trio.Event(), trio.CancelScope(shield=True)

    async def ask() -> None:
        with waiting:
            reply.update(await link.request(fields))
            if issubclass(command, Opening) and reply["type"] == "state":
                opened.append(reply["session"])
            elif fields["cmd"] in ("quit", "detach") and reply.get("session") in opened:
                opened.remove(reply["session"])
        answered.set()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(ask)
        try:
            await answered.wait()
        finally:
            if not answered.is_set():
                is_moving = issubclass(command, Running) or fields["cmd"] == "wait"
                waiting.deadline = trio.current_time() + _UNDO_SECONDS * is_moving
                if is_moving:
                    with trio.move_on_after(_UNDO_SECONDS, shield=True):
                        await link.request({"cmd": "pause", "session": fields["session"]})
    return reply
