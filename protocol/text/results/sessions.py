"""The results of the commands on sessions and breakpoints."""

from collections.abc import Iterator

from langdebug.protocol.replies.frames import Location
from langdebug.protocol.replies.sessions import Detached, Ended, HelpText, SessionList, SessionRow, Written
from langdebug.protocol.replies.stopping import Breakpoint, BreakpointList, BreakpointSet, Catching, Deleted
from langdebug.protocol.text.generic import block, chosen, inline
from langdebug.protocol.text.parts import indented, more, place, rows, words
from langdebug.protocol.text.renderer import shows


def _breakpoint(row: Breakpoint) -> Iterator[str]:
    where, others = place(Location(row.file, row.line)), ", ".join(map(place, row.locations[1:]))
    yield words(
        f"watch {row.id} on {row.expr}" if row.expr else f"breakpoint {row.id}",
        (where or row.at) and f"at {where or row.at}",
        where and row.at not in (None, where) and f"({row.at})",
        others and f"and {others}",
        row.condition and f"if {row.condition}",
        not row.verified and "(unverified)",
        inline(chosen(row, "value", "hits", "hit", "log", "once")),
    )
    if row.message:
        yield from indented([row.message])


@shows(BreakpointSet)
def _set(reply: BreakpointSet) -> Iterator[str]:
    return _breakpoint(reply.breakpoint)


@shows(BreakpointList)
def _breakpoints(reply: BreakpointList) -> list[str]:
    return [*rows(reply.breakpoints, _breakpoint), *more(reply.cut, "breakpoints")] or ["no breakpoints"]


@shows(Deleted)
def _deleted(reply: Deleted) -> list[str]:
    return [f"deleted {', '.join(map(str, reply.deleted)) or 'nothing'}"]


@shows(Catching)
def _catching(reply: Catching) -> list[str]:
    return [words("catch", reply.when, *reply.types)]


def _session(row: SessionRow) -> Iterator[str]:
    status = words(row.status, row.reason and f"({row.reason})", place(row) and f"at {place(row)}")
    yield words(row.session, row.target, status, inline(chosen(row, "engine", "cwd", "pid", "exit_code")), between="  ")
    if row.capabilities:
        yield from indented([inline(chosen(row.capabilities, *row.capabilities.__struct_fields__))])


@shows(SessionList)
def _sessions(reply: SessionList) -> list[str]:
    return [*rows(reply.sessions, _session), *more(reply.cut, "sessions")] or ["no sessions"]


@shows(HelpText)
def _help(reply: HelpText) -> Iterator[str]:
    yield from filter(None, (reply.usage, reply.summary))
    for name, texts in (("commands", reply.commands), ("fields", reply.fields)):
        yield from indented(f"{key}: {text}" for key, text in texts.items())
        yield from more(reply.cut, name)
    if reply.aliases:
        yield f"aliases: {', '.join(reply.aliases)}"
    if reply.hint:
        yield reply.hint
    yield from block(chosen(reply, "example"), reply.cut)


@shows(Ended)
def _ended(reply: Ended) -> list[str]:
    return ["ended"]


@shows(Detached)
def _detached(reply: Detached) -> list[str]:
    return ["detached", *block(chosen(reply, "pid"), reply.cut)]


@shows(Written)
def _written(reply: Written) -> list[str]:
    return [f"wrote {reply.bytes} bytes"]
