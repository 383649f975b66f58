"""The output budget. It is counted inside the program, so that the program is stopped at the very write that passes it.

The daemon counts output too, for what does not go through `sys.stdout` or `sys.stderr`.
"""

from __future__ import annotations

import sys

from .ending import stop_for_good

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ...plugin_host import PluginHost


def count_output(host: PluginHost, budget: int) -> None:
    """Ends the program once it has written more than `budget` bytes."""
    left = budget

    def count(stream: Any) -> None:
        real_write = stream.write

        def write(data: Any, /) -> Any:
            nonlocal left
            if memoryview(data).nbytes > left and not host.run.is_debugger_running():
                real_write(bytes(data)[: max(left, 0)])
                stop_for_good(host, "output", sys._getframe(1))
            written = real_write(data)
            left -= written or 0
            return written

        stream.write = write

    count(sys.stdout.buffer)
    count(sys.stderr.buffer)
