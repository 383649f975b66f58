"""Keeps text from a program or a project from driving the terminal, or passing for a line of ours."""

import re

from langdebug.protocol.wire import without_surrogates

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Control characters but newline and tab, direction overrides and lone surrogates become visible escapes."""
    escaped = _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))
    return str(without_surrogates(escaped))


def one_line(value: object) -> str:
    """The value's text with its newlines shown as escapes."""
    return str(value).replace("\n", "\\n")
