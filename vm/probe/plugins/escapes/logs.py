"""The places where an exception is only written about: a log, or a printed traceback."""

from __future__ import annotations

import sys

from ...cpython.variables import variables_of
from ...program.exceptions import traceback_entries
from ...program.files import calling_frame
from ...values.attributes import is_a, stored_attribute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

    from ...plugin_host import PluginHost
    from .handlers import Handlers

# The level of `logging.ERROR`. An exception that is logged as less is one that the program expects.
_ERROR = 40
_ERROR_METHODS = ("error", "exception", "critical", "fatal")
# The place of `exc_info` among the arguments of `Logger.makeRecord`, after `self`.
_LEVEL, _EXC_INFO = 1, 6


def watch_logs(host: PluginHost, note: Callable[..., None], handlers: Handlers) -> None:
    """`note` is given an exception and how it was swallowed."""

    def handled_here() -> BaseException | None:
        """The exception whose `except` clause has made this call, with only libraries in between."""
        error, frame = sys.exc_info()[1], calling_frame()
        entries = [] if error is None else traceback_entries(error)
        if not entries:
            return None
        handler = entries[0].tb_frame
        while frame is not None and frame is not handler and not host.files.of_frame(frame).is_project:
            frame = frame.f_back
        return error if frame is handler else None

    def on_lookup(owner: type, name: str, how: str, applies: Callable[[Any, FrameType], bool]) -> None:
        """These libraries count frames to find their caller, so no wrapper of ours may be among those."""

        def look(instance: object, method: Any) -> Any:
            frame = None if sys.exc_info()[1] is None else calling_frame()
            if frame is not None and applies(instance, frame):
                note(handled_here(), how)
            return method

        host.notice(owner, name, look)

    def watch_logging(logging: Any) -> None:
        def look(logger: object, *args: Any) -> None:
            if len(args) > _EXC_INFO and is_a(args[_LEVEL], int) and int.__ge__(args[_LEVEL], _ERROR):
                note(args[_EXC_INFO][1] if type(args[_EXC_INFO]) is tuple else handled_here(), "logged")

        host.look_before(logging.Logger, "makeRecord", look)

    def watch_loguru(loguru: Any) -> None:
        methods = (*_ERROR_METHODS, "__exit__")  # The last is that of `logger.catch`.
        on_lookup(loguru.Logger, "_log", "logged", lambda logger, caller: caller.f_code.co_name in methods)

    def watch_structlog(structlog: Any) -> None:
        def is_error(logger: object, caller: FrameType) -> bool:
            if is_a(stored_attribute(logger, "_logger"), stored_attribute(sys.modules.get("logging"), "Logger", ())):
                return False  # It will be seen there.
            return variables_of(caller).get("method_name") in _ERROR_METHODS

        on_lookup(structlog.BoundLoggerBase, "_process_event", "logged", is_error)

    def watch_rich(console: Any) -> None:
        on_lookup(console.Console, "print_exception", "printed", lambda instance, caller: True)

    def watch_traceback(traceback: Any) -> None:
        def print_exception(*args: Any, **named: Any) -> Any:
            # It is also used to make text of an exception, which says nothing of what becomes of that.
            file = named.get("file", args[4] if len(args) > 4 else None)
            if any(file is each for each in (None, sys.stderr, sys.stdout, sys.__stderr__)):
                note(next((each for each in args[:2] if is_a(each, BaseException)), named.get("value")), "printed")
            return original(*args, **named)

        def look(*args: object) -> None:
            error = handled_here()
            if error is not None:
                with host.shelter():
                    is_unexpected = handlers.is_in_catch_all(error)
                note(error if is_unexpected else None, "formatted")

        original = traceback.print_exception
        host.replace(traceback, "print_exception", print_exception)
        host.look_before(traceback, "format_exc", look)

    for module, watch in {
        "logging": watch_logging,
        "loguru._logger": watch_loguru,
        "structlog._base": watch_structlog,
        "rich.console": watch_rich,
        "traceback": watch_traceback,
    }.items():
        host.when_imported(module, watch)
