"""Reads the stacks that faulthandler wrote for a process that can run no Python code."""

import linecache
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec
import trio

from langdebug.debugger.system.platform import PLATFORM
from langdebug.protocol.replies.base import to_fields
from langdebug.protocol.replies.frames import Call, Waiter, fold_stack, number_stack, waiter_at
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.rules.waiters import fold_alike
from langdebug.vm.launch.invocation import STACK_SIGNAL
from langdebug.vm.launch.probe_entry import OWN_FOLDERS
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
    """The file to which a process's probe has faulthandler write."""
    return os.path.join(scratch, f"{pid}.stacks")


async def is_in_one_c_call(peer: Peer) -> bool:
    """Tells a probe that a C call keeps out from one that is only slow, among busy threads or on a busy machine.

    False if the process stops or ends meanwhile, and at the latest after some seconds.
    """
    with trio.move_on_after(_PATIENCE_SECONDS):
        while peer.stop is None and not peer.gone.is_set():
            before = PLATFORM.thread_activity(peer.pid)
            await peer.wait_for_stop(_SAMPLE_SECONDS)
            busy = [
                thread
                for thread, (is_ready, ticks) in PLATFORM.thread_activity(peer.pid).items()
                if thread not in before or ticks > before[thread][1] or (is_ready and before[thread][0])
            ]
            if len(busy) <= 1 and peer.listener not in busy:
                return peer.stop is None and not peer.gone.is_set()
    return False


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
    """What has been written so far."""
    try:
        with open(stacks_path(scratch, pid), errors="replace") as file:
            return file.read(_MOST_BYTES)
    except OSError:
        return ""


@dataclass
class ThreadStack:
    thread: str
    calls: list[Call] = field(default_factory=list)
    # faulthandler gives only the innermost hundred frames, and does not say how many there are.
    is_cut: bool = False


@dataclass
class Stacks:
    """The thread that took the signal comes first."""

    threads: list[ThreadStack] = field(default_factory=list)
    # faulthandler gives only the hundred newest threads.
    is_cut: bool = False


def parse_stacks(text: str, folder: str, main_thread: int | None) -> Stacks:
    """Threads that run only the probe's code are left out."""
    stacks, thread = Stacks(), ThreadStack("")
    for line in text.splitlines():
        if match := _THREAD.match(line):
            ident = int(match[2], 16) if match[2] else main_thread
            thread = ThreadStack("MainThread" if ident == main_thread else f"thread-{ident}")
            stacks.threads.insert(len(stacks.threads) if match[1] == "Thread" else 0, thread)
        elif match := _FRAME.match(line):
            path, name = (each.encode().decode("unicode_escape", "replace") for each in (match[1], match[3]))
            if not path.startswith(OWN_FOLDERS) and path not in ("<langdebug>", "<frozen runpy>"):
                number = int(match[2]) if match[2].isdigit() else None
                thread.calls.append(Call(name, _shown(path, folder), number, library=bool(_LIBRARY.search(path))))
        elif line == "...":
            stacks.is_cut = True
        elif line.strip() == "...":
            thread.is_cut = True
    stacks.threads = [each for each in stacks.threads if each.calls]
    return stacks


def state_of(stacks: Stacks, folder: str) -> ProgramState:
    """The place and the call stack of the first thread, and a row for each, with those in one place folded."""
    if not stacks.threads:
        return ProgramState()
    rows = [{"thread": each.thread, **to_fields(waiter_at(number_stack(each.calls)))} for each in stacks.threads]
    first = stacks.threads[0]
    top = first.calls[0]
    path = os.path.join(folder, top.file or "")
    linecache.checkcache(path)
    return ProgramState(
        thread=first.thread,
        file=top.file,
        line=top.line,
        function=top.function,
        source=linecache.getline(path, top.line or 0).strip() or None,
        call_stack=fold_stack(first.calls),
        stack_cut=first.is_cut,
        threads=msgspec.convert(fold_alike(rows), list[Waiter]),
        threads_cut=stacks.is_cut,
    )


def _shown(path: str, folder: str) -> str:
    if path.startswith("<"):
        return path
    return os.path.realpath(os.path.join(folder, path)).removeprefix(folder.rstrip("/") + "/")
