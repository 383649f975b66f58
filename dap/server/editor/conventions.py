"""How an editor writes lines, columns and paths."""

import os
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

from langdebug.dap.messages.arguments import Initialize


class Conventions:
    def __init__(self, client: Initialize) -> None:
        self.first_line = int(client.lines_start_at1)
        self.first_column = int(client.columns_start_at1)
        self.can_run_in_terminal = client.supports_run_in_terminal_request
        self._uses_uris = client.path_format == "uri"
        # By real path, the editor's name for a file or folder that it reaches through a link.
        self._aliases: dict[str, str] = {}

    def line_in(self, line: int) -> int:
        """The editor's line number, counted from 1."""
        return line + 1 - self.first_line

    def line_out(self, line: int) -> int:
        """Our line number, counted as the editor counts."""
        return line - 1 + self.first_line

    def path_in(self, given: str) -> str:
        """The real path. The editor's own spelling is kept for the way back, or it would open the file twice."""
        path = unquote(urlsplit(given).path, errors="surrogateescape") if given.startswith("file:") else given
        path = path.replace("\0", "?")
        real = os.path.realpath(path)
        if os.path.isabs(path) and real != os.path.abspath(path):
            self._aliases[real] = os.path.abspath(path)
        return real

    def path_out(self, real: str) -> str:
        """The path as the editor spells it: through its links, and as a URI if it asked for those."""
        path = real
        for each in sorted(self._aliases, key=len):
            if real == each or real.startswith(each + "/"):
                path = self._aliases[each] + real[len(each) :]
        return PurePosixPath(path).as_uri() if self._uses_uris else path
