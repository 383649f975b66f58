"""Reads the stacks that faulthandler wrote for a process that can run no Python code."""

import linecache
import os
import re
from contextlib import suppress

import trio

from langdebug.protocol.stacks import fold_stack
from langdebug.protocol.wire import Json
from langdebug.vm.launching import OWN_FOLDERS, STACK_SIGNAL
from langdebug.vm.peer import Peer

_THREAD = re.compile(r"(Current thread|Thread|Stack) ?(?:0x([0-9a-f]+))?.*\(most recent call first\):")
_FRAME = re.compile(r'  File "(.*)", line (\d+|\?\?\?) in (.*)')
_LIBRARY = re.compile(r"^<|/(site|dist)-packages/|/lib(64)?/python3\.\d+t?/")
_SAMPLE_SECONDS = 0.12
_PATIENCE_SECONDS = 6.0
_WRITING_SECONDS = 0.3
_POLL_SECONDS = 0.01
_MOST_BYTES = 1 << 20


def stacks_path(scratch: str, pid: int) -> str:
    return os.path.join(scratch, f"{pid}.stacks")


async def is_in_one_c_call(peer: Peer) -> bool:
    """Tells a probe that a C call keeps out from one that is only slow, among busy threads or on a busy machine.

    False if the process stops or ends meanwhile, and at the latest after some seconds.
    """
    with trio.move_on_after(_PATIENCE_SECONDS):
        while peer.stop is None and not peer.gone.is_set():
            before = _activity(peer.pid)
            await peer.wait_for_stop(_SAMPLE_SECONDS)
            busy = [
                thread
                for thread, (is_ready, ticks) in _activity(peer.pid).items()
                if thread not in before or ticks > before[thread][1] or (is_ready and before[thread][0])
            ]
            if len(busy) <= 1 and peer.listener not in busy:
                return peer.stop is None and not peer.gone.is_set()
    return False


def _activity(pid: int) -> dict[int, tuple[bool, int]]:
    """By thread: whether it is ready to run, and the clock ticks that it has used. Empty where there is no /proc."""
    activity = {}
    with suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with suppress(OSError), open(f"/proc/{pid}/task/{thread}/stat", "rb") as stat:
                fields = stat.read().rpartition(b") ")[2].split()
                activity[int(thread)] = fields[0] == b"R", int(fields[11]) + int(fields[12])
    return activity


async def ask_for_stacks(scratch: str, pid: int) -> str:
    """Only for a process whose frames stand still: reading moving ones can crash it.

    A signal handler writes them, so nothing says when it is done but the file's ceasing to grow.
    """
    text = ""
    with suppress(OSError), trio.move_on_after(_WRITING_SECONDS):
        os.truncate(stacks_path(scratch, pid), 0)
        os.kill(pid, STACK_SIGNAL)
        while True:
            await trio.sleep(_POLL_SECONDS)
            before, text = text, read_stacks(scratch, pid)
            if text and text == before:
                break
    with suppress(OSError):
        os.truncate(stacks_path(scratch, pid), 0)
    return text


def read_stacks(scratch: str, pid: int) -> str:
    try:
        with open(stacks_path(scratch, pid), errors="replace") as file:
            return file.read(_MOST_BYTES)
    except OSError:
        return ""


def parse_stacks(text: str, folder: str, main_thread: int | None) -> list[Json]:
    """Rows of `thread`, `frames` and `is_cut`. The thread that took the signal comes first."""
    threads: list[Json] = []
    thread: Json = {"frames": []}
    for line in text.splitlines():
        if match := _THREAD.match(line):
            ident = int(match[2], 16) if match[2] else main_thread
            thread = {
                "thread": "MainThread" if ident == main_thread else f"thread-{ident}",
                "frames": [],
                "is_cut": False,
            }
            threads.insert(len(threads) if match[1] == "Thread" else 0, thread)
        elif match := _FRAME.match(line):
            path, name = (each.encode().decode("unicode_escape", "replace") for each in (match[1], match[3]))
            if not path.startswith(OWN_FOLDERS) and path not in ("<langdebug>", "<frozen runpy>"):
                row: Json = {"frame": len(thread["frames"]), "function": name, "file": _shown(path, folder)}
                row["line"] = int(match[2]) if match[2].isdigit() else None
                thread["frames"].append(row | ({"library": True} if _LIBRARY.search(path) else {}))
        elif line.strip() == "...":
            thread["is_cut"] = True
    return [each for each in threads if each["frames"]]


def place_fields(threads: list[Json], folder: str) -> Json:
    """The state's fields for the first thread, and `threads` if there are several."""
    if not threads:
        return {}
    rows = []
    for thread in threads:
        own = next((row for row in thread["frames"] if "library" not in row), thread["frames"][0])
        rows.append({"thread": thread["thread"], **own})
    first = threads[0]
    top = first["frames"][0]
    fields = {"thread": first["thread"], "file": top["file"], "line": top["line"], "function": top["function"]}
    path = os.path.join(folder, top["file"])
    linecache.checkcache(path)
    if source := linecache.getline(path, top["line"] or 0).strip():
        fields["source"] = source
    # faulthandler gives only the innermost hundred frames, and does not say how many there are.
    return (
        fields
        | {"call_stack": fold_stack(first["frames"]), "threads": rows}
        | ({"stack_cut": True} if first["is_cut"] else {})
    )


def _shown(path: str, folder: str) -> str:
    if path.startswith("<"):
        return path
    return os.path.realpath(os.path.join(folder, path)).removeprefix(folder.rstrip("/") + "/")
