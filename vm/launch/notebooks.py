"""Checks a notebook before it is run, and works out how the project's interpreter is to run it, or to serve it."""

import os
from pathlib import Path

import msgspec

from langdebug.protocol.errors import ProtocolError

START = str(Path(os.path.abspath(__file__)).parents[1] / "probe" / "notebook" / "start.py")
_SAVE = "--save"
_FORMAT = 4


class _CellNotes(msgspec.Struct):
    tags: list[str] = []


class _Cell(msgspec.Struct):
    cell_type: str
    source: str | list[str]
    metadata: _CellNotes = msgspec.field(default_factory=_CellNotes)


class _Language(msgspec.Struct):
    name: str = ""
    language: str = ""


class _Metadata(msgspec.Struct):
    kernelspec: _Language = msgspec.field(default_factory=_Language)
    language_info: _Language = msgspec.field(default_factory=_Language)


class _Notebook(msgspec.Struct):
    nbformat: int
    cells: list[_Cell] | None = None
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)


def batch_arguments(name: str, args: list[str], folder: str) -> list[str]:
    """What follows the interpreter, to run all of the notebook's cells."""
    path = os.path.realpath(os.path.join(folder, name))
    _check(name, path)
    if args and (args[0] != _SAVE or len(args) > 2):
        hint = f"`{_SAVE} [FILE]` writes the outputs into the notebook, or into another. Our own options go before it."
        raise ProtocolError("bad_request", f"A notebook takes no `{' '.join(args)[:80]}`.", hint)
    target = os.path.realpath(os.path.join(folder, args[1])) if args[1:] else path
    if args and (os.path.isdir(target) or not os.access(os.path.dirname(target), os.W_OK)):
        hint = "Choose a file in a folder that you can write to."
        raise ProtocolError("no_such_file", f"{os.path.relpath(target, folder)} cannot be written.", hint)
    return [START, "batch", path, *([target] if args else [])]


def _check(name: str, path: str) -> None:
    try:
        notebook = msgspec.json.decode(Path(path).read_text(encoding="utf-8-sig"), type=_Notebook)
    except OSError as error:
        raise ProtocolError("no_such_file", f"{name} cannot be read: {error.strerror}.", "Check its mode.") from None
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        hint = "A notebook is JSON in UTF-8. Look for the marks of a merge conflict, or restore it from a checkpoint."
        raise ProtocolError("bad_notebook", f"{name} is damaged: {str(error)[:300]}.", hint) from None
    if notebook.nbformat != _FORMAT or notebook.cells is None:
        message = f"{name} has {'no cells' if notebook.nbformat == _FORMAT else f'format {notebook.nbformat}'}."
        raise ProtocolError("bad_notebook", message, f"Save it from Jupyter, which gives format {_FORMAT}.")
    language = notebook.metadata.kernelspec.language or notebook.metadata.language_info.name
    if language and not language.lower().startswith(("python", "ipython")):
        raise ProtocolError("bad_notebook", f"{name} is for {language[:40]}.", "Only Python notebooks can be run.")
