"""Tells what kind of program a file or process is: `python`, `go`, `rust`, `native`, or a file's extension."""

import mmap
import os

from langdebug.debugger.system.platform import PLATFORM

# ELF, and 64-bit and universal Mach-O.
_BINARY_MAGIC = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_DEBUG_SECTIONS = (b"debug_info\0", b".gnu_debuglink\0")
_RUNTIME_MARKS = {"go": b"\xff Go buildinf:", "rust": b"/rustc/"}


def kind_of_program(path: str) -> str | None:
    """None where nothing tells: a missing file, a script with no extension, a folder that is not a Go package."""
    try:
        if os.path.isdir(path):
            names = os.listdir(path)
            return ".go" if "__main__.py" not in names and any(name.endswith(".go") for name in names) else None
        if not os.path.isfile(path):
            return None
        with open(path, "rb") as file:
            if not file.read(4).startswith(_BINARY_MAGIC):
                return os.path.splitext(path)[1] or None
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                return next((kind for kind, mark in _RUNTIME_MARKS.items() if data.find(mark) >= 0), "native")
    except (OSError, ValueError):
        return None


def lacks_debug_information(path: str) -> bool:
    """True only for an ELF binary that neither has any nor names a file that does."""
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return data[:4] == _BINARY_MAGIC[0] and all(data.rfind(name) < 0 for name in _DEBUG_SECTIONS)
    except (OSError, ValueError):
        return False


def kind_of_process(pid: int) -> str | None:
    """None where the system does not show the process's executable."""
    try:
        executable = PLATFORM.executable_of(pid)
    except OSError:
        return None
    return "python" if os.path.basename(executable).lower().startswith("python") else kind_of_program(executable)
