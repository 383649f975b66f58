"""How a command that answers with one document prints it, or its error."""

import sys
from typing import Annotated, NoReturn

import msgspec
import typer

from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.text.safety import printable
from langdebug.protocol.wire import Json, encode

FOUND_ERRORS = 1
COULD_NOT_RUN = 2

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]


def print_answer(document: msgspec.Struct | Json, text: str, json: bool) -> None:
    """Prints the document if `json` is set, and otherwise the text."""
    sys.stdout.buffer.write((encode(msgspec.to_builtins(document)) if json else printable(text).encode()) + b"\n")


def refuse(error: ProtocolError, json: bool) -> NoReturn:
    """Prints the error, and exits with the status for a command that could not run."""
    if json:
        sys.stdout.buffer.write(encode({"type": "error", **error.to_json()}) + b"\n")
    else:
        print(printable(f"error {error.code}: {error.message}\n{error.hint}"), file=sys.stderr)
    raise typer.Exit(COULD_NOT_RUN)
