"""Makes the program's signal handlers wait while its main thread is paused.

A mask would not do: another thread could take the signal, and Python would still run the handler on the main one.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]

from ..program.exceptions import traceback_entries
from ..system import SIGNALS
from ..values.attributes import stored_attribute

TYPE_CHECKING = False
if TYPE_CHECKING:
    pass


def is_from_handler(error: BaseException) -> bool:
    """A handler runs in whatever Python code is running, a condition too. What it raises is the program's."""
    handlers = [stored_attribute(each, "__func__", each) for each in map(_signal.getsignal, SIGNALS) if callable(each)]
    codes = [stored_attribute(each, "__code__", None) for each in handlers]
    return any(entry.tb_frame.f_code is code for entry in traceback_entries(error) for code in codes)
