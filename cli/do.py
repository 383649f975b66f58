"""Runs one command in the shared daemon, which also makes the text. It imports little, to start quickly."""

import json
import os
import signal
import sys

from langdebug.debugger.daemon import dialing
from langdebug.debugger.daemon.home import Unreachable

_REFUSED = 1
_COULD_NOT_RUN = 2


def parse_plainly(arguments: list[str]) -> dict[str, object] | None:
    """The greeting for `lang do`, or None to leave the arguments to typer, which explains and complains."""
    requests: list[str] = []
    greeting: dict[str, object] = {"requests": requests}
    words = iter(arguments)
    for word in words:
        if word == "--json":
            greeting["format"] = "json"
        elif word in ("--session", "--client") and (value := next(words, "")):
            greeting[word[2:]] = value
        elif word.startswith("-"):
            return None
        else:
            requests.append(word)
    return greeting if requests else None


def run_in_daemon(greeting: dict[str, object]) -> int:
    """Prints the answers as they come, and gives the exit status."""
    try:
        failed = _print_answers(greeting)
    except Unreachable as failure:
        _complain(failure.error, as_json=greeting.get("format") == "json")
        return _COULD_NOT_RUN
    except KeyboardInterrupt:
        print("Stopped waiting. The program goes on: `lang do pause` pauses it.", file=sys.stderr)
        return 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or Python would complain as it exits.
        return 128 + signal.SIGPIPE
    if not failed:
        return 0
    return _COULD_NOT_RUN if "first" in greeting else _REFUSED


def _print_answers(greeting: dict[str, object]) -> bool:
    failed = False
    with dialing.dial(dialing.surroundings() | greeting) as connection:
        try:
            for line in dialing.lines_from(connection):
                answer = json.loads(line)
                if answer.get("done"):
                    return failed
                failed |= answer["failed"]
                sys.stdout.buffer.write(answer["print"].encode() + b"\n")
                sys.stdout.buffer.flush()
        except ConnectionResetError:
            pass
    raise Unreachable("no_daemon", "The daemon ended before it had answered.", "The next command starts afresh.")


def _complain(error: dict[str, str], as_json: bool) -> None:
    from langdebug.protocol.text.render import render
    from langdebug.protocol.wire import encode

    line = {"type": "error", **error}
    if as_json:
        sys.stdout.buffer.write(encode(line) + b"\n")
    else:
        print(render(line), file=sys.stderr)
