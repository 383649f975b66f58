"""An audit hook that refuses what the sandbox forbids, and says why.

Under the kernel's rules it only improves the error. Without them it is all there is, and C code passes it by.
"""

from __future__ import annotations

import os
import sys
from _socket import AF_UNIX

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypedDict

    class Options(TypedDict):
        """The sandbox's settings, as `vm/sandbox/confinement.py` gives them."""

        level: str
        readable: list[str]
        writable: list[str]
        scratch: str
        steps: int | None
        memory_mb: int
        output_bytes: int
        file_mb: int


_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_OWN_STREAMS = ("/dev/stdin", "/dev/stdout", "/dev/stderr")
# For each event, the positions of the entries that it makes or removes, and of the folders that they are relative to.
_ENTRY_CHANGES = {
    "os.remove": ((0, 1),),
    "os.rmdir": ((0, 1),),
    "os.rename": ((0, 2), (1, 3)),
    "os.link": ((0, 2), (1, 3)),
    "os.symlink": ((1, 2),),
}
_ATTRIBUTE_CHANGES = ("os.chmod", "os.chown", "os.utime", "os.setxattr", "os.removexattr", "os.chflags")
_ADDRESSED = ("socket.connect", "socket.bind", "socket.sendto", "socket.sendmsg")
_LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr", "socket.getnameinfo")
_STARTS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.fork", "os.forkpty")
_LONGEST_SUBJECT = 200


class Rules:
    """`checks` has a function for each event that may be refused. It gives the limit's name and a message, or None."""

    def __init__(self, options: Options, channel: str) -> None:
        self._writable = _as_folders(options["writable"])
        self._readable = _as_folders([*options["readable"], f"/proc/{os.getpid()}"]) + self._writable
        self._is_kernel = options["level"] == "kernel"
        self._channel = channel
        self.checks: dict[str, Callable[[str, Any], tuple[str, str] | None]] = {
            "open": self._open,
            "os.mkdir": self._make_folder,
            "os.truncate": lambda event, args: self._write(args[0]),
            "sqlite3.connect": self._open_database,
            "socket.__new__": _new_socket,
            "os.kill": _signal,
            "os.killpg": _signal,
            **dict.fromkeys(("os.listdir", "os.scandir"), lambda event, args: self._read(args[0] or ".")),
            **dict.fromkeys(_ENTRY_CHANGES, self._change_entries),
            **dict.fromkeys(_ATTRIBUTE_CHANGES, self._change_attributes),
            **dict.fromkeys(_ADDRESSED, self._use_address),
            **dict.fromkeys(_LOOKUPS, _look_up),
            **dict.fromkeys(_STARTS, _start),
        }

    def _open(self, event: str, args: Any) -> tuple[str, str] | None:
        if args[0] in _OWN_STREAMS:
            return None
        return self._write(args[0]) if args[2] & _WRITING else self._read(args[0])

    def _open_database(self, event: str, args: Any) -> tuple[str, str] | None:
        name = _text(args[0])
        if not name or name.startswith((":memory:", "file:")):
            return None
        return self._read(name) if os.path.exists(name) else self._write(name)

    def _read(self, path: Any) -> tuple[str, str] | None:
        name = _text(path)
        # Programs try many files that are not there, and expect to be told so.
        if name is None or _is_under(os.path.realpath(name), self._readable) or not os.path.exists(name):
            return None
        return "read", f"The sandbox refuses to read {_quoted(name)}. Its `read` option allows more paths."

    def _write(self, path: Any, locate: Callable[[str], str] = os.path.realpath) -> tuple[str, str] | None:
        name = _text(path)
        if name is None or _is_under(locate(name), self._writable):
            return None
        return "write", f"The sandbox refuses to write {_quoted(name)}. Write under `tempfile.gettempdir()`."

    def _make_folder(self, event: str, args: Any) -> tuple[str, str] | None:
        name = _relative_to(args[0], args[2])
        return None if name is None or os.path.isdir(name) else self._write(name)

    def _change_entries(self, event: str, args: Any) -> tuple[str, str] | None:
        verdicts = (self._write(_relative_to(args[at], args[base]), _entry) for at, base in _ENTRY_CHANGES[event])
        return next(filter(None, verdicts), None)

    def _change_attributes(self, event: str, args: Any) -> tuple[str, str] | None:
        if self._is_kernel:  # Landlock cannot allow these by path, so the filter refuses them all.
            advice = "To copy a file without them, use `shutil.copyfile`."
            return "write", f"The sandbox refuses `{event}`: no file's mode, owner or times can change. {advice}"
        return self._write(args[0])

    def _use_address(self, event: str, args: Any) -> tuple[str, str] | None:
        if args[1] is None or args[1] == self._channel:
            return None
        return "network", f"The sandbox allows no sockets, and refuses `{event}` with {_quoted(args[1])}."


def _new_socket(event: str, args: Any) -> tuple[str, str] | None:
    # The channel and the ends of a `socketpair` pass through here too. The event does not say that they exist already.
    caller = sys._getframe(2)
    is_wrapping = caller.f_code.co_name != "__init__" or caller.f_locals.get("fileno") is not None
    return None if is_wrapping and args[1] in (AF_UNIX, -1) else ("network", "The sandbox allows no sockets.")


def _look_up(event: str, args: Any) -> tuple[str, str]:
    return "network", f"The sandbox allows no sockets, and refuses to look up {_quoted(args[0])}."


def _start(event: str, args: Any) -> tuple[str, str]:
    subject = _quoted(_text(args[0])) if args else f"`{event}`"
    return "process", f"The sandbox allows no other processes, and refuses {subject}."


def _signal(event: str, args: Any) -> tuple[str, str] | None:
    if event == "os.kill" and args[0] == os.getpid():
        return None
    return "process", f"The sandbox refuses to signal another process ({args[0]})."


def _text(path: Any) -> str | None:
    """None for a descriptor, which was judged when it was opened."""
    return None if path is None or isinstance(path, int) else os.fsdecode(path)


def _relative_to(path: Any, folder: int | None) -> str | None:
    name = _text(path)
    if name is None or folder is None or folder < 0:
        return name
    return os.path.join(f"/proc/self/fd/{folder}", name) if os.path.isdir("/proc/self/fd") else None


def _entry(name: str) -> str:
    """Removing or renaming a link acts on the link."""
    folder, last = os.path.split(name.rstrip("/"))
    return os.path.normpath(os.path.join(os.path.realpath(folder), last))


def _as_folders(paths: list[str]) -> tuple[str, ...]:
    return tuple(path.rstrip("/") + "/" for path in paths)


def _is_under(real: str, folders: tuple[str, ...]) -> bool:
    return f"{real}/".startswith(folders)


def _quoted(subject: object) -> str:
    text = subject if isinstance(subject, str) else repr(subject)
    return f"`{text}`" if len(text) <= _LONGEST_SUBJECT else f"`{text[:_LONGEST_SUBJECT]}…`"
