"""Private folders and child processes that go when this process does, even if it is killed.

A killed process cannot clean up, so another one does it. A small shell script, the watchdog, reads from a pipe that
only we hold. However we end, that pipe closes, and the watchdog then removes the folder and kills what it was told of.
It leads a process group of its own, so a signal to ours spares it, and it kills whatever has joined that group too.
"""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

# Each line of its input names something more to kill. It ignores the signals that a program may send to its own group.
_SCRIPT = """
trap "" HUP INT QUIT TERM USR1 USR2 TTIN TTOU TSTP
while read -r target; do targets="$targets $target"; done
rm -rf -- "$1"
kill -s KILL -- $targets 0
"""
# A Unix socket's path has about 100 bytes.
_LONGEST_PARENT = 60


class Watchdog:
    """`folder` is private to the user, and has `purpose` in its name. `group` is for child processes to join."""

    def __init__(self, purpose: str = "run") -> None:
        parent = tempfile.gettempdir()
        parent = parent if len(parent) <= _LONGEST_PARENT else "/tmp"
        self.folder = tempfile.mkdtemp(prefix=f"lang-{purpose}-", dir=parent)
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT, "lang-watchdog", self.folder],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={"PATH": os.defpath},
            process_group=0,
        )
        self.group = self._process.pid

    def guard(self, target: int) -> None:
        """As for `kill`, this is a process's id, or the negative of a group's."""
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):
            self._process.stdin.write(b"%d\n" % target)

    def close(self) -> None:
        """Removes the folder, and kills nothing: the caller has ended its processes, whose ids may be reused."""
        shutil.rmtree(self.folder, ignore_errors=True)
        with self._process:
            self._process.kill()


@contextmanager
def scratch_folder(purpose: str) -> Iterator[str]:
    """A watchdog's folder, for the length of a block."""
    with closing(Watchdog(purpose)) as watchdog:
        yield watchdog.folder
