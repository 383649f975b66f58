"""Fills in the `{placeholders}` of an adapter's row."""

import re
import shlex
from collections.abc import Callable, Mapping
from typing import Any

from langdebug.protocol.errors import ProtocolError, suggest

# Each is worked out only if the row uses it.
Placeholders = Mapping[str, Callable[[], Any]]

_PLACEHOLDER = re.compile(r"(?<!\$)\{([a-z_]+)(:quoted)?\}")


def fill(template: Any, values: Placeholders) -> Any:
    """A string that is one placeholder becomes its value, of any type. An entry that lacks a value is left out."""
    if isinstance(template, dict):
        return {key: item for key, each in template.items() if (item := fill(each, values)) is not None}
    if isinstance(template, list):
        return [item for each in template if (item := fill(each, values)) is not None]
    if not isinstance(template, str):
        return template
    found = {match[1]: _value(match[1], values) for match in _PLACEHOLDER.finditer(template)}
    if None in found.values():
        return None
    if (whole := _PLACEHOLDER.fullmatch(template)) and not whole[2]:
        return found[whole[1]]
    return _PLACEHOLDER.sub(lambda match: (shlex.quote if match[2] else str)(str(found[match[1]])), template)


def _value(name: str, values: Placeholders) -> Any:
    if name not in values:
        hint = suggest(name, values, f"The placeholders are {', '.join(values)}.")
        raise ProtocolError("no_adapter", f"The adapter's row has an unknown placeholder, `{{{name}}}`.", hint)
    return values[name]()
