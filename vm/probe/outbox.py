"""All that the probe says to the daemon: events, warnings and replies."""

from __future__ import annotations

import os

from .errors import Refused
from .events.shelter import fault_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from .boot.channel import Channel
    from .message_types import Json, Request, Warn


class Outbox:
    """`on_loss` is called when the daemon turns out to be gone.

    In a run that has no daemon, as under `lang run`, warnings go to standard error and nothing else is sent.
    """

    def __init__(self, has_daemon: bool, on_loss: Callable[[], None]) -> None:
        self.channel: Channel | None = None
        self.on_warning: list[Warn] = []
        self._has_daemon = has_daemon
        self._on_loss = on_loss

    @property
    def is_connected(self) -> bool:
        return self.channel is not None

    def send(self, message: Mapping[str, object]) -> None:
        """Sends one of the events of `vm/messages.py`."""
        channel = self.channel
        try:
            if channel is not None:
                channel.send(message)
        except OSError:
            self._on_loss()

    def warn(self, warning: Json) -> None:
        """A warning has a `kind` and a `message`, and may have more."""
        for listener in self.on_warning:
            listener(warning)
        if self._has_daemon:
            self.send({"event": "warning", "warning": warning})
        else:
            os.write(2, f"lang: {warning['kind']}: {warning['message']}\n".encode(errors="backslashreplace"))

    def answer(self, request: Request, work: Callable[[], object]) -> None:
        """Sends what `work` gives or raises as the reply to a request. If it gives None, it answers later itself."""
        try:
            result = work()
            reply: Json | None = None if result is None else {"result": result}
        except Refused as refusal:
            reply = {"error": refusal.fields}
        except Exception as fault:
            hint = "The session may still work; if not, `restart` it."
            reply = {"error": {"code": "internal_error", "message": fault_text(fault), "hint": hint}}
        if reply is not None and ("number" in request or "error" in reply):
            self.send({"event": "reply", "number": request.get("number"), **reply})
