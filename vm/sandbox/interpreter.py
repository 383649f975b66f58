"""Asks an interpreter where it really is, and which files it needs."""

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass

import trio

from langdebug.debugger.system.process_group import ProcessGroup
from langdebug.protocol.errors import ProtocolError

_ANSWER_SECONDS = 30.0
_MARK = b"\0langdebug\0"
# It imports only what `site` has loaded, because the program's folder is on the path and nothing is confined yet.
_QUESTION = r"""
import sys
assert sys.version_info >= (3, 9) and sys.implementation.name == "cpython" and "site" in sys.modules
import os, site
user = site.USER_BASE if site.USER_SITE in sys.path else ""
facts = ["", "langdebug", sys.executable, user, sys.prefix, sys.base_prefix, sys.base_exec_prefix] + sys.path + [""]
os.write(1, b"\0".join(map(os.fsencode, facts)))
"""
_UNDER_PREFIX = ("lib", "lib64", "pyvenv.cfg", "share/zoneinfo")


@dataclass
class Interpreter:
    """`executable` is the binary behind any wrapper script, which could not run in the sandbox."""

    executable: str
    user_base: str
    files: list[str]


async def ask_interpreter(group: ProcessGroup, python: str, folder: str, env: Mapping[str, str]) -> Interpreter:
    """Runs the interpreter once, unconfined and without any of the program's code, to learn what it must read."""
    answer = b""
    with trio.move_on_after(_ANSWER_SECONDS):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        process = await group.spawn([python, "-E", "-c", _QUESTION], cwd=folder, env=env, **streams)
        assert process.stdout is not None
        async with process.stdout:
            answer = b"".join([bytes(chunk) async for chunk in process.stdout])
    if _MARK not in answer:
        message = f"{python} did not answer as CPython 3.9 or later, so the program was not run."
        raise ProtocolError("no_interpreter", message, "Choose another with `python`.")
    executable, user_base, *places = map(os.fsdecode, answer.partition(_MARK)[2].split(b"\0")[:-1])
    files = [os.path.join(prefix, name) for prefix in places[:3] for name in _UNDER_PREFIX]
    return Interpreter(executable, user_base, [executable, *files, *filter(os.path.isabs, places[3:])])
