"""Private folders that are removed even if this process is killed."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

# It reads from a pipe that only we hold, which closes however we end. It is in a group of its own, so that a signal to
# ours spares it.
_REMOVER = 'read -r _; rm -rf -- "$1"'


@contextmanager
def scratch_folder(purpose: str) -> Iterator[str]:
    """`purpose` goes into the folder's name."""
    folder = tempfile.mkdtemp(prefix=f"lang-{purpose}-")
    command = ["/bin/sh", "-c", _REMOVER, "lang-remover", folder]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, stdin=subprocess.PIPE, cwd="/", env={"PATH": os.defpath}, process_group=0, **quiet):  # type: ignore[call-overload]
        yield folder
