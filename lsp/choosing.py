"""Which run is shown: the trace that the user chose, or else the project's latest kept run, as it is now."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path

import msgspec

from langdebug.debugger.clients.link import LinkOpener
from langdebug.debugger.reports.kept_runs import LATEST, KeptRun, keeping_folder
from langdebug.lsp.runs import Run
from langdebug.protocol.errors import ProtocolError

_LOOK_SECONDS = 0.5


class ShownRun:
    """`on_change` is called once `run` is another."""

    def __init__(self, open_link: LinkOpener, root: Path, on_change: Callable[[], None]) -> None:
        self.run: Run | None = None
        self._open_link = open_link
        self._root = root
        self._on_change = on_change
        self._chosen: Path | None = None
        # That of the file that was read last, whether it could be or not.
        self._stamp: object = None
        self._lock = asyncio.Lock()

    async def choose(self, trace: str | None) -> None:
        """None goes back to the kept runs. A trace that cannot be read is refused, and changes nothing."""
        async with self._lock:
            chosen = None if trace is None else self._root / trace
            await self._show(chosen)
            self._chosen = chosen

    async def follow(self, complain: Callable[[ProtocolError], None]) -> None:
        before = None
        while True:
            stamp = _stamp(self._source(self._chosen))
            # A trace that is still being written is left until it rests.
            if stamp != self._stamp and (self._chosen is None or stamp == before):
                async with self._lock:
                    try:
                        await self._show(self._chosen)
                    except ProtocolError as error:
                        self._replace(None, stamp)
                        complain(error)
            before = stamp
            await asyncio.sleep(_LOOK_SECONDS)

    def _source(self, chosen: Path | None) -> Path | None:
        home = None if chosen else keeping_folder(str(self._root))
        return chosen or (home and home / LATEST)

    async def _show(self, chosen: Path | None) -> None:
        source, kept = self._source(chosen), None
        stamp = _stamp(source)
        if source is None or (chosen is None and stamp is None):
            self._replace(None, stamp)
            return
        if chosen is None:
            try:
                kept = msgspec.json.decode(source.read_bytes(), type=KeptRun)
            except (OSError, msgspec.MsgspecError) as error:
                raise ProtocolError("bad_trace", f"{source} cannot be read: {error}.", "Run again.") from None
        trace = source.with_name(kept.trace) if kept and kept.trace else chosen
        run = Run(self._open_link, self._root, trace, kept)
        try:
            await run.open()
        except BaseException:
            run.close()
            raise
        self._replace(run, stamp)

    def _replace(self, run: Run | None, stamp: object) -> None:
        old, self.run, self._stamp = self.run, run, stamp
        if old is not None:
            old.close()
        self._on_change()


def _stamp(path: Path | None) -> object:
    try:
        status = os.stat(path or "")
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size
