"""Finds the project when the client has started the server somewhere else."""

import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

import mcp.types as types
import trio
from mcp import MCPError
from mcp.server.session import ServerSession

_ANSWER_SECONDS = 3.0


async def move_to_a_root(session: ServerSession) -> None:
    """Makes the client's first root the current folder, unless that is inside one of its roots already."""
    able = session.client_capabilities
    if able is None or able.roots is None or not session.can_send_request:
        return
    with trio.move_on_after(_ANSWER_SECONDS), suppress(MCPError, ValueError):
        listed = await session.send_request(types.ListRootsRequest(), types.ListRootsResult)
        paths = (unquote(urlsplit(str(root.uri)).path, errors="surrogateescape") for root in listed.roots)
        folders = [os.path.realpath(path) for path in paths if os.path.isdir(path)]
        if folders and not any(map(Path.cwd().is_relative_to, folders)):
            os.chdir(folders[0])
