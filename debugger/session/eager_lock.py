"""A lock for the path that every request takes."""

import trio


class EagerLock:
    """Tasks get it in the order in which they ask. Unlike trio's locks, it lets no other task run when it is free.

    Each round of trio's scheduler adds to the time of a step, and an editor's step takes these locks about ten times.
    """

    def __init__(self) -> None:
        self._lock = trio.StrictFIFOLock()

    async def __aenter__(self) -> None:
        try:
            self._lock.acquire_nowait()
        except trio.WouldBlock:
            await self._lock.acquire()

    async def __aexit__(self, *exception: object) -> None:
        self._lock.release()
