"""Ends a program that has used up a budget."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

    from ...plugin_host import PluginHost


def stop_for_good(host: PluginHost, budget: str, frame: FrameType) -> None:
    """Stops with the budget's name. The daemon reads the state of that stop, and kills the program."""
    host.stop(frame, {"reason": "pause"}, spent=budget)
