"""Qt's widgets, in PySide6 or PyQt6. Methods are called through Qt's own classes, which a subclass may have hidden."""

from __future__ import annotations

import os
import sys

from ....program.files import calling_frame
from ....values.attributes import is_a
from ..toolkit import PROGRAMS_BUILTINS, wrap
from .acting import queue_events
from .binding import Binding
from .details import details_of
from .reading import Reader
from .signals import Connections

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from ....message_types import Json
    from ....plugin_host import PluginHost

__builtins__ = PROGRAMS_BUILTINS

_CALLING_MODULES = ("acting", "binding", "details", "reading", "signals", "toolkit")
_DISPLAY_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")


class Qt(Binding):
    """A handle is the C++ object's address, with its class. The thread is woken by an event for an object of ours."""

    def __init__(self, host: PluginHost, widgets: Any) -> None:
        super().__init__(host, widgets)
        self.connections = Connections(self)
        self._waker: Any = None
        # The frame that waits in the event loop, by its id and where it stands.
        self._loops: set[tuple[int, int]] = set()
        self._printed: Any = None
        classes = [getattr(widgets, name) for name in dir(widgets) if name.startswith("Q")]
        for kind in classes:
            # In PyQt one `__init__` serves every class.
            if (
                is_a(kind, type)
                and issubclass(kind, widgets.QWidget)
                and ("__init__" in vars(kind) or kind is widgets.QWidget)
            ):
                host.replace(kind, "__init__", wrap(kind.__init__, self._made))
        application = widgets.QApplication
        host.replace(application, "__init__", wrap(application.__init__, self._adopt, before=self._check_display))
        if application.instance() is not None:
            self._adopt()

    def _made(self, widget: object, *args: object, **named: object) -> None:
        """PyQt also comes here when it wraps a widget that Qt has made."""
        if self.package != "PyQt6" or sys.modules["PyQt6.sip"].ispycreated(widget):
            self.makers.note(widget)

    def _check_display(self) -> None:
        """Without one, Qt ends the process."""
        if sys.platform == "linux" and not any(map(os.environ.get, _DISPLAY_VARIABLES)) and "-platform" not in sys.argv:
            self.warn_of_display()

    def _adopt(self, *args: object, **named: object) -> None:
        methods = dict.fromkeys(("customEvent", "custom_event"), lambda waker, event: self._on_wake())
        self._waker = type("Waker", (self.core.QObject,), methods)()
        self.open()

    def wake(self) -> None:
        """Qt allows this on any thread. With its low priority, the event comes after layouts and input."""
        self._keep_qts_names()
        core = self.core
        core.QCoreApplication.postEvent(self._waker, core.QEvent(core.QEvent.Type.User), -2)

    def _keep_qts_names(self) -> None:
        """After `from __feature__ import snake_case`, PySide renames methods for every module that it does not know."""
        features = getattr(sys.modules.get("shibokensupport.feature"), "pyside_feature_dict", {})
        package = __name__.rpartition(".")[0]
        features.update({f"{package}.{name}": 0 for name in _CALLING_MODULES})

    def _on_wake(self) -> None:
        frame = calling_frame()
        self.scratch["loop"] = (id(frame), frame.f_lasti) if frame else (0, 0)
        self._loops.add(self.scratch["loop"])
        del frame
        self.work()

    def _resolve(self, handle: tuple[int, str]) -> Any:
        """No widget is kept between questions, because that would keep a closed window alive."""
        if "widgets" not in self.scratch:
            self.scratch["widgets"] = {self.address(each): each for each in self.widgets.QApplication.allWidgets()}
        if handle[0] not in self.scratch["widgets"]:
            raise self.gone()
        return self.scratch["widgets"][handle[0]]

    def read(self, request: Json) -> list[Json]:
        self._keep_qts_names()
        return Reader(self, request).all()

    def details(self, handle: Any, parts: list[str]) -> Json:
        return details_of(self, self.connections, self._resolve(handle), parts)

    def act(self, handle: Any, request: Json) -> None:
        queue_events(self, self._resolve(handle), request)

    def picture(self, handle: Any) -> Json:
        buffer = self.core.QBuffer()
        buffer.open(self.core.QIODevice.OpenModeFlag.WriteOnly)
        self.widgets.QWidget.grab(self._resolve(handle)).save(buffer, "PNG")
        return {"png": bytes(buffer.data().toBase64().data()).decode()}

    def before_action(self) -> None:
        self._loops = {self.scratch["loop"]} if "loop" in self.scratch else self._loops
        self._printed = self._last_printed()

    def after_action(self) -> None:
        """Both bindings have Python print what a handler raises, which leaves it in `sys.last_value`."""
        if self._last_printed() != self._printed:
            self._printed = self._last_printed()
            self.note_error(vars(sys).get("last_value"))

    def _last_printed(self) -> tuple[int, int]:
        return id(vars(sys).get("last_value")), id(vars(sys).get("last_traceback"))

    def is_dispatcher(self, frame: FrameType | None) -> bool:
        return ((id(frame), frame.f_lasti) if frame else (0, 0)) in self._loops
