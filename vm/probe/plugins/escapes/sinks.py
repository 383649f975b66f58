"""The places where a swallowed exception ends up, other than a log: a future, an error page or a hook."""

from __future__ import annotations

import sys
from _functools import partial  # type: ignore[import-not-found]
from _weakref import ref

from ...cpython.bytecode import listing_of
from ...program.exceptions import entries_to_raise, related_to
from ...values.attributes import is_a, stored_attribute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ...plugin_host import PluginHost


def watch_sinks(host: PluginHost, note: Callable[..., None], take_back: Callable[[object], None]) -> None:
    """`note` is given an exception and how it was swallowed, and `take_back` one that has been read after all."""
    # By id, the futures whose result the program has asked for.
    asked: dict[int, ref[object]] = {}

    def watch_holder(holder: Any, setter: str, field: str, readers: tuple[str, ...]) -> None:
        """For a kind of future, whose method `setter` may put an exception in its attribute `field`."""
        plain_set = getattr(holder, setter)

        def set_and_look(instance: object, *args: Any, **named: Any) -> Any:
            outcome = plain_set(instance, *args, **named)
            error = stored_attribute(instance, field, None)
            is_failure = is_a(error, BaseException) and stored_attribute(instance, "_success", None) is not True
            if is_failure and id(instance) not in asked and stored_attribute(instance, "_error_callback", None) is None:
                # One from another process has no frames here. Its cause has their text.
                note(error, "unread", needs_own_frame=related_to(error) is None or bool(entries_to_raise(error)))
                if id(instance) in asked:  # Another thread has asked just now.
                    take_back(error)
            return outcome

        def reading(instance: object, method: Any) -> Any:
            # A reader may wait, so the exception may be yet to come.
            asked[id(instance)] = ref(instance, partial(asked.pop, id(instance)))
            take_back(stored_attribute(instance, field, None))
            return method

        host.replace(holder, setter, set_and_look)
        for name in readers:
            host.notice(holder, name, reading)

    def watch_futures(base: Any) -> None:
        watch_holder(base.Future, "set_exception", "_exception", ("result", "exception"))

    def watch_pools(pool: Any) -> None:
        watch_holder(pool.ApplyResult, "_set", "_value", ("get", "successful"))

    def watch_starlette(errors: Any) -> None:
        def look(app: object, request: object, error: object = None) -> None:
            note(error, "error_page")

        for name in ("error_response", "debug_response"):
            host.look_before(errors.ServerErrorMiddleware, name, look)

    def watch_flask(flask: Any) -> None:
        """A handler of the project's may make an error page without logging. What is raised on purpose is an answer."""

        def look(app: object, error: BaseException, *others: object) -> None:
            if _is_accident(error):
                note(error, "error_page")

        host.look_before(flask.Flask, "_find_error_handler", look)

    def watch_cli_runner(testing: Any) -> None:
        """A test of a command sees only its exit status, unless it asks for the exception."""
        plain_start = testing.Result.__init__

        def start(result: object, *args: Any, **named: Any) -> None:
            plain_start(result, *args, **named)
            note(named.get("exception"), "exit")

        if testing.Result.__module__ == testing.__name__:  # An older typer has click's.
            host.replace(testing.Result, "__init__", start)

    for module, watch in {
        "concurrent.futures._base": watch_futures,
        "multiprocessing.pool": watch_pools,
        "starlette.middleware.errors": watch_starlette,
        "flask.app": watch_flask,
        "click.testing": watch_cli_runner,
        "typer.testing": watch_cli_runner,
    }.items():
        host.when_imported(module, watch)
    # Libraries install their own hooks only where these are the same as the originals.
    for name, look in {
        "unraisablehook": lambda details: note(getattr(details, "exc_value", None), "finalizer"),
        "excepthook": lambda *details: note(details[1] if len(details) > 1 else None, "printed"),
    }.items():
        is_original = getattr(sys, name) is getattr(sys, f"__{name}__")
        host.look_before(sys, name, look)
        if is_original:
            host.replace(sys, f"__{name}__", getattr(sys, name))


def _is_accident(error: BaseException) -> bool:
    """Whether an operation failed, as opposed to a `raise` statement's having run."""
    innermost = entries_to_raise(error)[-1:]
    return any(listing_of(each.tb_frame.f_code).ops.get(each.tb_lasti) != "RAISE_VARARGS" for each in innermost)
