"""Finds and runs the outside programs."""

import importlib
import os
import subprocess
import sys
from pathlib import Path
from types import ModuleType
from typing import TypeVar

import msgspec

from langdebug.protocol.errors import ProtocolError

EXTRA = ("ruff", "ty", "jedi")
INSTALL_HINT = f"Install the code tools: {sys.executable} -m pip install 'langdebug[code]'"
TIME_LIMIT = 120

Shape = TypeVar("Shape")


def require(package: str) -> ModuleType:
    """Imports a package of the `code` extra, or raises `missing_tool`."""
    try:
        return importlib.import_module(package)
    except ImportError:
        raise _missing(package) from None


def find_program(name: str) -> str:
    """The `ruff` or `ty` that is installed beside langdebug, whose output is known, and never one from PATH."""
    try:
        # Older releases of ruff have the function in `__main__` only.
        return str(getattr(require(f"{name}.__main__"), f"find_{name}_bin")())
    except FileNotFoundError:
        raise _missing(name) from None


def run(command: list[str], folder: Path, text: str = "") -> subprocess.CompletedProcess[bytes]:
    """Runs a program to its end with `text` as its input. Its exit status is left to the caller."""
    # With the first, ruff would answer into a file.
    env = {name: value for name, value in os.environ.items() if name not in ("RUFF_OUTPUT_FILE", "FORCE_COLOR")}
    try:
        return subprocess.run(
            command, cwd=folder, env=env, input=text.encode(), capture_output=True, timeout=TIME_LIMIT
        )
    except subprocess.TimeoutExpired:
        raise too_slow(Path(command[0]).name) from None
    except OSError as error:
        raise failure(Path(command[0]).name, str(error).encode()) from None


def read(name: str, answer: object, shape: type[Shape]) -> Shape:
    """A program's decoded answer as `shape`. Fields that we do not use are ignored."""
    try:
        return msgspec.convert(answer, shape)
    except msgspec.ValidationError as error:
        message = f"{name} answered in a form that langdebug does not know: {error}."
        raise ProtocolError("tool_failed", message, f"Try another version of {name}, and please report it.") from None


def too_slow(name: str) -> ProtocolError:
    return ProtocolError("tool_failed", f"{name} gave no answer in {TIME_LIMIT} s.", "Name fewer files.")


def failure(name: str, complaint: bytes) -> ProtocolError:
    """The error for a program that failed, with the start of what it said."""
    cause = complaint.decode(errors="replace").strip().removeprefix(f"{name} failed").strip()[:1500]
    return ProtocolError("tool_failed", f"{name} failed. {cause}", f"Check the project's configuration of {name}.")


def _missing(package: str) -> ProtocolError:
    return ProtocolError("missing_tool", f"{package.partition('.')[0]} is not installed.", INSTALL_HINT)
