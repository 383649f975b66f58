"""Waits for the program to import a toolkit. Nothing else in this folder is loaded until it does."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ...plugin_host import PluginHost


def install(host: PluginHost, options: object) -> None:
    def watch_tk(tkinter: Any) -> None:
        if not hasattr(tkinter, "CallWrapper"):  # It is the project's own module of that name.
            return
        from .tk.toolkit import Tk

        with host.shelter():
            Tk(host, tkinter)

    def watch_qt(widgets: Any) -> None:
        from .qt.toolkit import Qt

        with host.shelter():
            Qt(host, widgets)

    def await_widgets(package: Any) -> None:
        host.when_imported(f"{package.__name__}.QtWidgets", watch_qt, is_compiled=True)

    host.when_imported("tkinter", watch_tk)
    host.when_imported("PySide6", await_widgets)
    host.when_imported("PyQt6", await_widgets)
