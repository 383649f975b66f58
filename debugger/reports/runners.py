"""Chooses how a project's tests are run: by pytest, by Django's runner, by unittest, or by a command that was given."""

import os
import re
import shutil
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from langdebug.debugger.engine import Surroundings
from langdebug.debugger.system.interpreter import environment_below, find_interpreter
from langdebug.protocol.rules.command_lines import read_start, shebang_of
from langdebug.protocol.rules.places import project_files
from langdebug.protocol.wire import Json

_PYTEST_SETTINGS = ("pytest.ini", "pytest.toml", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")
_MOST_TEST_FILES = 200
_LONGEST_FILE = 1 << 18


@dataclass
class Runner:
    """`launch` has the fields of that command. Only pytest can run chosen tests in a chosen order."""

    name: str
    launch: Json
    # False for a command that may do much besides run the tests, as `make test` may.
    can_rerun: bool = True


def choose_runner(launch: Json, surroundings: Surroundings) -> Runner:
    """`launch` has the `args` that the user gave, and may have `cwd`, `env` and `python`."""
    folder, args = os.path.join(surroundings.cwd, launch.get("cwd") or ""), launch["args"]
    if args and _is_command(args, folder, launch, surroundings):
        is_pytest = any(os.path.basename(word) == "pytest" for word in args)
        name = "pytest" if is_pytest else "unittest" if "unittest" in args else os.path.basename(args[0])
        return Runner(name, {**launch, "program": args[0], "args": args[1:]}, is_pytest or args[0].endswith(".py"))
    paths = [path for word in args if os.path.exists(path := os.path.join(folder, word.partition("::")[0]))]
    has_own = launch.get("python") or surroundings.env.get("VIRTUAL_ENV")
    environment = None if launch.get("python") else environment_below(folder, paths[:1], looks_around=not has_own)
    top = folder if environment is None else os.path.dirname(environment)
    if environment is not None:  # Its tests can then import what they could if they were run from its folder.
        inherited = {**surroundings.env, **launch.get("env", {})}.get("PYTHONPATH")
        env = {**launch.get("env", {}), "PYTHONPATH": os.pathsep.join(filter(None, (top, inherited)))}
        launch = {**launch, "python": environment, "env": env, "args": args if paths else [*args, top]}
    if _is_djangos(top):
        labels = [_label(word, folder, top) for word in args]
        return Runner("Django", {**launch, "cwd": top, "program": "manage.py", "args": ["test", "--noinput", *labels]})
    return Runner("pytest", {**launch, "module": "pytest"})


def unittest_instead(pytest: Runner, surroundings: Surroundings) -> Runner | None:
    """For a project in which pytest is missing or finds nothing, if its tests are unittest's."""
    launch = pytest.launch
    folder, args = os.path.join(surroundings.cwd, launch.get("cwd") or ""), launch["args"]
    folders = [word for word in args if os.path.isdir(os.path.join(folder, word))]
    start = os.path.join(folder, *folders[:1])
    tests = (path for path in project_files([start], "build") if re.search(r"/test[^/]*\.py$", path))
    first = next((path for path in islice(tests, _MOST_TEST_FILES) if b"TestCase" in _text_of(path)), None)
    if first is None or "module" not in launch:
        return None
    options = [_label(word, folder, folder) for word in args if word not in folders]
    if all(word.startswith("-") or before == "-k" for before, word in zip(["", *options], options, strict=False)):
        # Discovery enters only packages, so it has to start at the innermost folder that is none.
        top = Path(first).parent
        while top != Path(start) and (top / "__init__.py").exists():
            top = top.parent
        is_package = (top / "__init__.py").exists()
        options = ["discover", "-s", str(top), *(["-t", folder] if is_package and folders else []), *options]
    return Runner("unittest", {**launch, "module": "unittest", "args": options})


def _is_command(args: list[str], folder: str, launch: Json, surroundings: Surroundings) -> bool:
    """Anything else is an argument for pytest."""
    path = os.path.join(folder, args[0])
    if os.path.lexists(path):
        is_script = bool(shebang_of(path)) and not path.endswith(".py")
        return is_script or path.endswith(".sh") or (os.path.basename(path) == "manage.py" and "test" in args)
    if args[0].startswith("-") or "/" in args[0]:
        return False
    scripts = os.path.dirname(find_interpreter(launch.get("python"), folder, surroundings.env))
    return shutil.which(args[0], path=os.pathsep.join([scripts, surroundings.env.get("PATH", os.defpath)])) is not None


def _is_djangos(top: str) -> bool:
    """A Django project that uses pytest has to tell it of its settings."""
    if b"django" not in _text_of(os.path.join(top, "manage.py")):
        return False
    has_conftest = any(os.path.exists(os.path.join(top, each, "conftest.py")) for each in ("", "tests"))
    mentions = (re.search(rb"\[(tool[.:])?pytest", _text_of(os.path.join(top, name))) for name in _PYTEST_SETTINGS)
    return not has_conftest and not any(mentions)


def _text_of(path: str) -> bytes:
    return read_start(path, _LONGEST_FILE)


def _label(word: str, folder: str, top: str) -> str:
    """One of pytest's arguments as unittest and Django take it: `shop/tests.py::Prices` is `shop.tests.Prices`."""
    file, *names = word.split("::")
    path = os.path.join(folder, file)
    if not os.path.exists(path):
        return "--failfast" if word == "-x" else word
    relative = os.path.relpath(path, top)
    return ".".join([relative.removesuffix(".py").replace("/", "."), *names]) if file.endswith(".py") else relative
