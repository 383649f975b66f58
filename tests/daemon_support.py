"""A shared daemon in a folder of the test's own, and a plain client of its socket."""

import json
import os
import signal
import socket
import subprocess
from pathlib import Path

from support import LANG, PATIENCE, environment, lang, wait_until_gone

from langdebug.debugger.daemon.dialing import reach
from langdebug.debugger.daemon.home import Home


class SharedDaemon:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.env = {"LANG_DEBUG_HOME": str(folder)}
        self.home = Home(str(folder))

    def lang(self, *arguments, cwd=None, **env):
        return lang(*arguments, cwd=cwd or self.folder.parent, env=self.env | env)

    def spawn(self, *arguments, cwd=None):
        return subprocess.Popen(
            [LANG, *arguments], cwd=cwd, env=environment(**self.env), stdout=subprocess.PIPE, text=True
        )

    def do(self, *arguments, cwd=None, **env):
        """The lines of `lang do --json`."""
        return [json.loads(line) for line in self.lang("do", "--json", *arguments, cwd=cwd, **env).stdout.splitlines()]

    def ask(self, purpose):
        reached = reach(self.home, {"purpose": purpose}, start=False)
        if reached:
            with reached[0] as connection:
                connection.recv(1)
        return reached and reached[1]

    @property
    def pid(self):
        return self.ask("status")["pid"]

    def kill(self):
        pid = self.pid
        os.kill(pid, signal.SIGKILL)
        assert wait_until_gone(pid)

    def connect(self):
        return Wire(self.home)


class Wire:
    """It sends no greeting."""

    def __init__(self, home):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE)
        with home.address() as address:
            self.socket.connect(address)
        self._lines = self.socket.makefile("rb")

    def send(self, cmd, **fields):
        self.socket.sendall(json.dumps({"cmd": cmd, **fields}).encode() + b"\n")

    def read(self):
        return json.loads(self._lines.readline())

    def __call__(self, cmd, **fields):
        """The reply, past any states that nobody asked for."""
        self.send(cmd, **fields)
        while "cmd" not in (line := self.read()):
            pass
        assert line["type"] != "error", line
        return line

    def launch(self, folder, **fields):
        return self("launch", program="app.py", cwd=str(folder), **fields)

    def close(self):
        self._lines.close()
        self.socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()
