"""The program's tkinter, and what its readers share."""

from __future__ import annotations

import gc
import os

from ....values.attributes import is_a
from ..handlers import Method
from ..toolkit import Toolkit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ....plugin_host import PluginHost


class Binding(Toolkit):
    def __init__(self, host: PluginHost, tkinter: Any) -> None:
        super().__init__(host, os.path.dirname(tkinter.__file__) + "/")
        self.tkinter = tkinter
        # The Tcl variables that password fields show, as of the last reading.
        self.password_variables: set[str] = set()

    def commands(self) -> Any:
        """The Python functions that Tcl can call, by the number in their command's name. It looks through the heap."""
        if "commands" not in self.scratch:
            callers = [each for each in gc.get_referrers(self.tkinter.CallWrapper.__call__) if is_a(each, Method)]
            self.scratch["commands"] = {str(id(each)): vars(each.__self__).get("func") for each in callers}
        return self.scratch["commands"]


def object_at(root: Any, path: str) -> Any:
    """None for a widget that Tcl has made by itself."""
    widget = root
    for name in filter(None, path.split(".")):
        widget = None if widget is None else vars(widget).get("children", {}).get(name)
    return widget
