"""The ways into a recording: a replay for a session, and one question from the command line."""

import os
from contextlib import closing
from functools import partial

from langdebug.debugger.engine import Engine, Events, Surroundings
from langdebug.protocol.replies.base import Reply
from langdebug.protocol.requests import sessions
from langdebug.protocol.requests.base import Request
from langdebug.traces.replay.commands import Replay
from langdebug.traces.replay.engine import ReplayEngine
from langdebug.traces.store.opening import open_trace


def open_replay(request: sessions.Replay, surroundings: Surroundings, events: Events) -> Engine:
    """The engine for a `replay` request."""
    folder = surroundings.folder_of(request)
    return ReplayEngine(partial(open_trace, folder, request.trace), folder, events, request.budget)


class _Unheard:
    """A question that is asked once has no client to tell of output or stops."""

    def _ignore(self, *news: object) -> None:
        return None

    stopped = exited = output = warn = log = _ignore


def ask_once(name: str, request: Request, position: int | None) -> Reply:
    """Answers from a position, or by default from the end. After a crash, that is the uncaught exception."""
    with closing(open_trace(os.getcwd(), name)) as trace:
        replay = Replay(trace, os.getcwd(), _Unheard())
        replay.cursor.tells_news = False
        with trace.file.refusing_nonsense():
            if position is None:
                replay.cursor.to_end()
            else:
                replay.cursor.goto(position)
            return replay.answer(request)
