"""The modules of PySide6 or PyQt6, and the little that differs between the two."""

from __future__ import annotations

import os
import sys

from ..toolkit import PROGRAMS_BUILTINS, Toolkit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ....plugin_host import PluginHost

__builtins__ = PROGRAMS_BUILTINS


class Binding(Toolkit):
    def __init__(self, host: PluginHost, widgets: Any) -> None:
        super().__init__(host, os.path.dirname(widgets.__file__) + "/")
        self.package = package = widgets.__name__.partition(".")[0]
        self.widgets, self.core, self.gui = widgets, sys.modules[f"{package}.QtCore"], sys.modules[f"{package}.QtGui"]

    def address(self, thing: object) -> int:
        if self.package == "PyQt6":
            return int(sys.modules["PyQt6.sip"].unwrapinstance(thing))
        return int(sys.modules["shiboken6"].getCppPointer(thing)[0])

    def qt_class(self, thing: object) -> Any:
        """The nearest of its classes that is Qt's own."""
        return next(kind for kind in type(thing).__mro__ if kind.__module__.startswith(self.package))

    def age(self, window: object) -> float:
        """Puts windows in the order in which they were first seen."""
        return self.earlier.get((self.address(window), self.qt_class(window).__name__), float("inf"))

    def submenu(self, action: Any) -> Any:
        """In PySide, `action.menu()` would make the menu die with the action's wrapper."""
        return self.widgets.QMenu.menuInAction(action) if self.package == "PySide6" else action.menu()
