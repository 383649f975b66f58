"""A lock for the path that every step takes."""

import trio


class Turns:
    """First come, first served. A trio lock goes round the event loop even when it is free, and this one does not."""

    def __init__(self) -> None:
        self._lock = trio.StrictFIFOLock()

    async def __aenter__(self) -> None:
        try:
            self._lock.acquire_nowait()
        except trio.WouldBlock:
            await self._lock.acquire()

    async def __aexit__(self, *exception: object) -> None:
        self._lock.release()
