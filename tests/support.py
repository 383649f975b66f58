"""Drives the installed `lang` command as a user would, and finds the interpreters to test on."""

import functools
import json
import os
import select
import shutil
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "tests" / "programs"
EXAMPLES = ROOT / "examples"
LANG = str(Path(sys.executable).with_name("lang"))
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "langdebug"
VERSIONS = ("3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15")
# Only a failing test waits this long.
PATIENCE = int(os.environ.get("LANG_TEST_PATIENCE", "60"))


def environment(**changes):
    """The tests' environment, less the variables that would hide faults or choose for the debugger."""
    hiding = ("PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE", "PYTHONPATH", "VIRTUAL_ENV", "CONDA_PREFIX")
    kept = {
        name: value
        for name, value in os.environ.items()
        if name not in hiding and not name.startswith(("LANG_VM_", "PYTEST_"))
    }
    # The test's own interpreter is the default one, so `python3` has pytest and trio.
    kept["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), kept.get("PATH", os.defpath)])
    return kept | changes


@functools.cache
def find_python(version):
    """The path of a CPython of this minor version, or None."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv")) / "versions"
    candidates = [CACHE / "pythons" / version / "bin" / "python", *sorted(pyenv.glob(f"{version}.*/bin/python"))]
    if version == "{}.{}".format(*sys.version_info):
        candidates.insert(0, Path(sys.executable))
    on_path = shutil.which(f"python{version}")
    if on_path and "shims" not in on_path:
        candidates.append(Path(on_path))
    return next((str(path) for path in candidates if path.exists()), None)


def at_least(version, oldest):
    return VERSIONS.index(version) >= VERSIONS.index(oldest)


def lang(*arguments, cwd=None, input=None, env=None, errors="strict"):
    """Runs one `lang` command to its end."""
    return subprocess.run(
        [LANG, *map(str, arguments)],
        cwd=cwd,
        input=input or "",
        env=environment(**env or {}),
        capture_output=True,
        errors=errors,
        timeout=PATIENCE,
    )


def write_program(folder, source, name="app.py"):
    path = Path(folder) / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(source).lstrip("\n"), encoding="utf-8")
    return path


def line_of(path, text):
    """The number of the first line that contains `text`."""
    lines = Path(path).read_text(encoding="utf-8").splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def wait_until_gone(pid):
    """Whether the process ends within the tests' patience."""
    try:
        descriptor = os.pidfd_open(pid)
    except ProcessLookupError:
        return True
    try:
        return bool(select.select([descriptor], [], [], PATIENCE)[0])
    finally:
        os.close(descriptor)


class Agent:
    """A `lang debug --agent` process, or any other that speaks the protocol on its standard streams."""

    def __init__(self, *arguments, cwd=None, env=None, command=("debug", "--agent")):
        self.process = subprocess.Popen(
            [LANG, *command, *map(str, arguments)],
            cwd=cwd,
            env=environment(**env or {}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self.last_line = b""
        self._unread = b""

    def send(self, request):
        """Sends a dict as JSON, and text or bytes as they are."""
        line = json.dumps(request) if isinstance(request, dict) else request
        data = (line.encode() if isinstance(line, str) else line) + b"\n"
        while data:
            data = data[self.process.stdin.write(data) :]

    def read(self):
        while b"\n" not in self._unread:
            assert select.select([self.process.stdout], [], [], PATIENCE)[0], "no line came"
            data = self.process.stdout.read(1 << 16)
            assert data, "the output ended"
            self._unread += data
        self.last_line, self._unread = self._unread.split(b"\n", 1)
        return json.loads(self.last_line)

    def ask(self, request, **fields):
        """The next line, whatever it is. With fields, `request` is the command's name."""
        self.send({"cmd": request, **fields} if fields else request)
        return self.read()

    def __call__(self, request, **fields):
        """The reply, which must not be an error. States that nobody asked for are passed over."""
        reply = self.ask(request, **fields)
        while "cmd" not in reply:
            reply = self.read()
        assert reply["type"] != "error", reply
        return reply

    def error(self, request, **fields):
        """The code of the reply, which must be an error with a message and a hint."""
        reply = self.ask(request, **fields)
        assert reply["type"] == "error" and reply["message"] and reply["hint"], reply
        return reply["code"]

    def value(self, expr, **fields):
        return self("eval", expr=expr, **fields)["value"]

    def close(self):
        """Ends the input, and gives the exit status."""
        self.process.stdin.close()
        try:
            return self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            self.process.stdout.close()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        self.close()


def library_path():
    """A PYTHONPATH that lends the tests' own pytest and trio, which are pure Python, to other interpreters."""
    return sysconfig.get_path("purelib")
