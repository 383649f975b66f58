"""What a command line will run. The daemon asks this of the command that it is given, and the probe of its children."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "fish")
# These run the command that their arguments name.
PREFIXES = ("env", "timeout", "nice", "nohup", "setsid", "stdbuf", "time", "xargs", "flock", "xvfb-run", "direnv")
# These are native programs, or Node's, that run whatever a project's files say.
TASK_RUNNERS = ("uv", "uvx", "rye", "pixi", "micromamba", "make", "gmake", "just", "task", "mise", "npm", "npx")
# These are Python programs whose work is to run or install others. Under a wrapper, only their children are debugged.
_TOOLS = (
    *("poetry", "tox", "nox", "pdm", "hatch", "pipenv", "pipx", "conda", "mamba", "uv", "poe", "invoke"),
    *("pip", "pip3", "ensurepip", "venv", "virtualenv"),
    # The scripts through which pip and tox build a package.
    *("__pip-runner__.py", "_in_process.py", "_backend.py"),
)
_OPTIONS_WITH_VALUES = "cmWX"
_LONGEST_SHEBANG = 512


class PythonCommand:
    """The arguments of `python`, taken apart. With no script, module or code, the program comes from standard input."""

    def __init__(self, arguments: list[str]) -> None:
        self.script: str | None = None
        self.module: str | None = None
        self.code: str | None = None
        # The letters of the options that take no value.
        self.flags = ""
        words = iter(arguments)
        for word in words:
            if word in ("-", "--") or not word.startswith("-"):
                self.script = next(words, None) if word == "--" else None if word == "-" else word
                break
            if word == "--check-hash-based-pycs":
                next(words, None)
            elif not word.startswith("--"):
                end = next((place for place, letter in enumerate(word) if letter in _OPTIONS_WITH_VALUES), len(word))
                self.flags += word[1:end]
                value = word[end + 1 :] or (next(words, "") if end < len(word) else "")
                if word[end : end + 1] in ("c", "m"):
                    self.code, self.module = (value, None) if word[end] == "c" else (None, value)
                    break
        # The program's own arguments.
        self.args = list(words)

    @property
    def shutting_flag(self) -> str | None:
        """The option, if there is one, with which Python ignores the variable that loads the probe."""
        return next((f"-{letter}" for letter in self.flags if letter in "IES"), None)

    @property
    def is_tool(self) -> bool:
        return (self.module or os.path.basename(self.script or "")) in _TOOLS

    def test_runner(self, folder: str) -> str | None:
        """`pytest` or `unittest`, if this is a test run. `folder` is where it starts."""
        name = self.module or os.path.basename(self.script or "").removesuffix(".py")
        if name == "coverage" and "run" in self.args:
            words = [word for word in self.args[self.args.index("run") + 1 :] if not word.startswith("--")]
            return PythonCommand(words).test_runner(folder)
        if name in ("pytest", "py.test"):
            return "pytest"
        last = name.rpartition(".")[2]
        is_named_so = last in ("test", "tests", "runtests", "run_tests") or last[:5] == "test_" or last[-5:] == "_test"
        # Django's `manage.py test` and the like run unittest too.
        if name == "unittest" or is_named_so or self.args[:1] == ["test"] or self._calls_unittest(folder):
            return "unittest"
        return None

    def _calls_unittest(self, folder: str) -> bool:
        """A file of tests that is run by itself ends in `unittest.main()`."""
        path = os.path.join(folder, self.script or "")
        return path.endswith(".py") and b"unittest.main(" in read_start(path, -1)


def is_python(program: str) -> bool:
    """Whether it is named as an interpreter is, such as `python3.13t`."""
    name = os.path.basename(program).replace("Python", "python")  # So macOS calls it.
    return name.startswith("python") and not name[len("python") :].strip("0123456789.td")


def path_with_probe(site: str, env: Mapping[str, str]) -> str:
    """The PYTHONPATH with which Python loads the probe from the folder `site`.

    Where the variable was unset the folder is spelled with a dot, so that `sitecustomize` can undo this exactly.
    """
    return f"{site}{os.pathsep}{env['PYTHONPATH']}" if "PYTHONPATH" in env else f"{site}/."


def read_start(path: str, count: int) -> bytes:
    """Empty for anything but a plain file that can be read. A pipe would lose what was read from it."""
    try:
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return file.read(count)
    except (OSError, ValueError):
        pass
    return b""


def shebang_of(path: str) -> list[str]:
    """The words after a script's `#!`. There are none for any other file."""
    start = read_start(path, _LONGEST_SHEBANG)
    return os.fsdecode(start[2:].partition(b"\n")[0]).split() if start.startswith(b"#!") else []
