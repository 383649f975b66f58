"""JSON, as the probe writes and reads it."""

from __future__ import annotations

import _json
from types import SimpleNamespace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SURROGATES = {point: f"\\\\u{point:04x}" for point in range(0xD800, 0xE000)}
_native: Any = _json
_encoder = _native.make_encoder(None, repr, _native.encode_basestring, None, ":", ",", False, False, False)
_ascii_encoder = _native.make_encoder(None, repr, _native.encode_basestring_ascii, None, ":", ",", False, False, False)
_scanner = _native.make_scanner(
    SimpleNamespace(
        **dict.fromkeys(("object_hook", "object_pairs_hook", "array_hook")),
        strict=False,
        parse_float=float,
        parse_int=int,
        parse_constant=float,
    )
)


def encode(message: object) -> bytes:
    """As JSON. The `json` package would need `re`, so its C module is used alone."""
    text = "".join(_encoder(message, 0))
    try:
        return text.encode()
    except UnicodeEncodeError:  # A lone surrogate becomes its visible escape.
        return text.translate(_SURROGATES).encode()


def encode_exactly(message: object) -> str:
    """For another probe, which can read a path that is not UTF-8."""
    return "".join(_ascii_encoder(message, 0))


def decode(text: str) -> Any:
    return _scanner(text, 0)[0]
