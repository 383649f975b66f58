"""A file that lists the daemon's sessions while it runs. One that is left over tells what a killed daemon lost."""

import json
import logging
import os
from contextlib import suppress

import msgspec

from langdebug.debugger.daemon.home import Home, open_private

_LISTED = 10

logger = logging.getLogger(__name__)


class Entry(msgspec.Struct):
    session: str
    target: str
    project: str
    attached: bool


class Record(msgspec.Struct):
    pid: int
    sessions: list[Entry]

    def obituary(self) -> str:
        """The warning for clients that come after this daemon was killed."""
        message = f"The last daemon (pid {self.pid}) was killed or crashed."
        for attached, fate in ((False, "Ended with it"), (True, "Attached, and left running")):
            names = [f"{each.session} ({each.target})" for each in self.sessions if each.attached == attached]
            if names:
                more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
                message += f" {fate}: {', '.join(names[:_LISTED])}{more}."
        return message


def read_record(home: Home) -> Record | None:
    """None if there is no record, or it is damaged."""
    try:
        with open(home.record, "rb") as file:
            return msgspec.convert(json.load(file), Record)
    except (OSError, ValueError):
        return None


def write_record(home: Home, record: Record) -> None:
    try:
        with open(f"{home.record}.new", "w", opener=open_private) as file:
            json.dump(msgspec.to_builtins(record), file)
        os.replace(file.name, home.record)
    except OSError as error:  # A full disk must not stop anybody's debugging.
        logger.warning("The record of sessions was not written: %s", error)


def remove_record(home: Home) -> None:
    with suppress(FileNotFoundError):
        os.unlink(home.record)
