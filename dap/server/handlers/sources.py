"""Files and modules, as an editor names them."""

import os
from contextlib import suppress
from importlib.util import decode_source

from langdebug.dap.messages import arguments, bodies
from langdebug.dap.server.state.bridge import Bridge
from langdebug.dap.server.state.target import ROOMY
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.requests.inspection import Dump, Source


def source_of(bridge: Bridge, file: str | None) -> bodies.SourceFile | None:
    """A file of the session as DAP describes it, or None for code that has no file."""
    path = bridge.target.path_of(file)
    if path is None:
        return None
    source = bodies.SourceFile(os.path.basename(path), bridge.conventions.path_out(path))
    if not bridge.is_on_disk.get(path, True):
        source.source_reference, source.origin = bridge.references.sources.number(path), "as recorded"
    return source


def path_given(bridge: Bridge, source: bodies.SourceFile) -> str:
    """The real path of a file that the editor has named."""
    if source.source_reference:
        return bridge.references.sources[source.source_reference]
    if not source.path:
        raise ProtocolError("bad_request", "The source has no `path`.", "Save the file first.")
    return bridge.conventions.path_in(source.path)


async def compare_with_disk(bridge: Bridge, files: set[str | None]) -> None:
    """A recording's lines would point at the wrong text in a file that has been edited or removed since."""
    for path in map(bridge.target.path_of, files):
        if path is not None and path not in bridge.is_on_disk:
            bridge.is_on_disk[path] = True
            with suppress(ProtocolError):  # Where the trace has no text, the file is all there is.
                recorded = await read_text(bridge, path)
                bridge.is_on_disk[path] = recorded.rstrip() == _text_on_disk(path).rstrip()


def _text_on_disk(path: str) -> str:
    try:
        if not os.path.isfile(path):
            return ""
        with open(path, "rb") as file:
            return decode_source(file.read(ROOMY))
    except (OSError, SyntaxError, ValueError):
        return ""


async def read_text(bridge: Bridge, path: str) -> str:
    """The text that the program runs."""
    reply = await bridge.target.ask(Source(at=path, count=ROOMY, budget=4 * ROOMY))
    return "".join(row.text + "\n" for row in reply.lines)


async def source(bridge: Bridge, given: arguments.ReadSource) -> bodies.SourceContent:
    named = bodies.SourceFile(source_reference=given.source_reference) if given.source_reference else given.source
    return bodies.SourceContent(await read_text(bridge, path_given(bridge, named or bodies.SourceFile())))


async def modules(bridge: Bridge, given: arguments.Modules) -> bodies.Modules:
    target = bridge.target
    rows = (await target.ask(Dump(what="modules", budget=ROOMY))).modules or []
    shown = []
    for row in rows[given.start_module :][: given.module_count or None]:
        path = target.path_of(row.file)
        shown.append(bodies.Module(row.name, row.name, path and bridge.conventions.path_out(path), not row.library))
    return bodies.Modules(shown, total_modules=len(rows))
