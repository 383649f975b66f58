"""Turns a line typed at the prompt into a request. It takes the protocol's short form, and pdb's commands too."""

import re
from dataclasses import dataclass

import msgspec

from langdebug.protocol.commands import COMMANDS, find_command
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.parse import Refusal, parse_line
from langdebug.protocol.requests.base import Reading
from langdebug.protocol.short_form import parse_arguments
from langdebug.protocol.wire import Json

_RENAMED = {
    "cont": "continue",
    "r": "step_out",
    "return": "step_out",
    "unt": "until",
    "j": "jump",
    "run": "restart",
    "w": "backtrace",
    "where": "backtrace",
    "cl": "delete",
    "clear": "delete",
    "pp": "inspect",
    "display": "watch",
    "h": "help",
    "?": "help",
}
_OWN = ("up", "u", "down", "d", "frame", "f", "list", "l", "ll", "tbreak", "locals", "exit")
WORDS = frozenset({*COMMANDS, *(alias for each in COMMANDS.values() for alias in each.aliases), *_RENAMED, *_OWN})
# These leave a shared session to its other clients. Only `stop` ends it for all.
LEAVING = ("q", "quit", "exit")

HELP = """At the prompt:
  Enter        repeat the last command       Ctrl-C      pause the program
  up, down     choose a frame (or: frame N)  list, ll    show source; again for more
  locals       show the frame's variables    tbreak AT   break once
  !STATEMENT   run Python; so does any line that is not a command
  q, Ctrl-D    leave; a shared session stays, and `stop` ends it
pdb's r, unt, j, run, w, cl, pp, display and `b LINE` work too."""

_LISTED_LINES = 11
_LONG_CONTEXT = 20
# `n = 3` and `s + 1` are Python, though they start with a command's name. `p -x` and `b /text/` are not.
_IS_PYTHON = re.compile(r"(?:[-+*/%&|^<>!=]{0,2}=|[-+*/%&|^<>]+\s)")


@dataclass
class Position:
    """Where the person is looking."""

    file: str | None = None
    frame: int = 0
    # The file and last line of the latest listing, from which `list` goes on.
    listed: tuple[str, int] | None = None


def translate(text: str, position: Position) -> Json:
    """The request's fields. `text` is stripped and not empty. Raises ProtocolError."""
    fields = _fields(text, position)
    if position.frame and issubclass(find_command(fields["cmd"]), Reading):
        fields.setdefault("frame", position.frame)
    return fields


def _fields(text: str, position: Position) -> Json:
    if text.startswith('{"cmd"'):
        if isinstance(parsed := parse_line(text.encode(errors="replace")), Refusal):
            raise parsed.error
        return msgspec.json.decode(text.encode(errors="replace"), type=Json)
    word, *tail = text.split(None, 1)
    rest = "".join(tail)
    if word not in WORDS or (_IS_PYTHON.match(rest) and word != "input"):
        return {"cmd": "eval", "expr": text.removeprefix("!").strip()}
    if word in _OWN:
        return _own_command(word, rest, position)
    command = find_command(_RENAMED.get(word, word))
    if command.cmd == "break" and not rest:
        return {"cmd": "breakpoints"}
    if command.cmd == "break":
        rest = re.sub(r"^([^\s,/]+),\s*", r"\1 if ", rest)
        if position.file and re.match(r"\d+(\s|$)", rest):
            rest = f"{position.file}:{rest}"
    return {"cmd": command.cmd, **parse_arguments(command, rest)}


def _own_command(word: str, rest: str, position: Position) -> Json:
    if word in ("up", "u"):
        return {"cmd": "state", "frame": position.frame + _number(word, rest or "1")}
    if word in ("down", "d"):
        if position.frame == 0:
            raise ProtocolError("no_such_frame", "This is the innermost frame.", "`up` goes to its caller.")
        return {"cmd": "state", "frame": max(position.frame - _number(word, rest or "1"), 0)}
    if word in ("frame", "f"):
        return {"cmd": "state", "frame": _number(word, rest or str(position.frame))}
    if word == "tbreak":
        return _fields(f"break {rest}", position) | ({"once": True} if rest else {})
    if word == "ll":
        return {"cmd": "source", "context": _LONG_CONTEXT}
    if word in ("list", "l"):
        return _listing(rest, position)
    return {"cmd": "inspect" if word == "locals" else "quit"}


def _listing(rest: str, position: Position) -> Json:
    if rest.isdecimal():
        start = max(_number("list", rest) - 1 - _LISTED_LINES // 2, 0)
        return {"cmd": "source", "start": start, "count": _LISTED_LINES}
    if not rest and position.listed:
        return {"cmd": "source", "at": position.listed[0], "start": position.listed[1], "count": _LISTED_LINES}
    return {"cmd": "source", **parse_arguments(COMMANDS["source"], "" if rest == "." else rest)}


def _number(word: str, text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise ProtocolError("bad_request", f"`{word}` takes a number.", f"Put `!` first to run `{word} …` as Python.")
    return int(text)
