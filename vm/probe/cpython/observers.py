"""The C module `_observers`, where it has been built and knows this interpreter."""

from __future__ import annotations

import sys

from . import layout

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _load_native() -> Any:
    if sys.version_info < (3, 11) or not layout.READABLE:
        return None
    try:
        from ..native import _observers  # type: ignore[attr-defined]
    except ImportError:
        return None
    return _observers


# The module in C, or None.
native = _load_native()
