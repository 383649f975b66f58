"""Runs in the editor's terminal, as a script, for as long as the debugged program uses that terminal."""

import json
import os
import signal
import socket
import sys
from contextlib import suppress


def main(path: str) -> None:
    # JSON cannot carry a variable that is not UTF-8. The program gets the adapter's own value of it.
    env = {name: value for name, value in os.environ.items() if _is_text(name + value)}
    with socket.socket(socket.AF_UNIX) as adapter, suppress(ConnectionError, FileNotFoundError):
        adapter.connect(path)
        # The program is not in the terminal's foreground, so these come here.
        signal.signal(signal.SIGINT, lambda *_: adapter.send(b"\n"))
        signal.signal(signal.SIGTSTP, signal.SIG_IGN)
        adapter.sendall(json.dumps({"tty": os.ttyname(0) if os.isatty(0) else None, "env": env}).encode() + b"\n")
        adapter.recv(1)


def _is_text(text: str) -> bool:
    return text.encode(errors="ignore").decode() == text


if __name__ == "__main__":
    main(sys.argv[1])
