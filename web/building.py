"""Finds the built page. A release carries it; any other installation builds it once into the user's cache."""

import fcntl
import hashlib
import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from langdebug.protocol.errors import ProtocolError

_SOURCES = Path(__file__).with_name("page")
_RELEASED = Path(__file__).with_name("built")
_NEEDS = "Install Node.js 20.19 or later with npm, or a release wheel of langdebug, and run `lang web` again."
_MOST_SECONDS = 600


def find_page(say: Callable[[str], None]) -> Path:
    """The folder with index.html. `say` is told before a build. Raises ProtocolError."""
    if (_RELEASED / "index.html").exists():
        return _RELEASED
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "langdebug", "page")
    # The types are written only for linting, and a build does not read them.
    sources = sorted(path for path in _SOURCES.rglob("*") if path.is_file() and not path.name.endswith(".d.ts"))
    digest = hashlib.sha256(b"\0".join(part for path in sources for part in (path.name.encode(), path.read_bytes())))
    page = cache / digest.hexdigest()[:16]
    if not page.exists():
        if shutil.which("npm") is None:
            raise ProtocolError("missing_tool", "The page has to be built, and `npm` was not found.", _NEEDS)
        say("Building the page with npm. This happens once, and takes about half a minute.")
        try:
            _build(cache / "workshop", page)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise ProtocolError("tool_failed", f"The page could not be built: {error}.", _NEEDS) from None
    return page


def _build(workshop: Path, page: Path) -> None:
    """The workshop keeps its packages for the next build. The page appears whole or not at all."""
    workshop.mkdir(parents=True, exist_ok=True)
    with open(workshop / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if page.exists():  # Another process has just built it.
            return
        shutil.rmtree(workshop / "src", ignore_errors=True)
        shutil.copytree(_SOURCES, workshop, dirs_exist_ok=True, copy_function=shutil.copyfile)
        for words in ("install --omit=dev --ignore-scripts --no-audit --no-fund --prefer-offline", "run build"):
            command = ["npm", *words.split()]
            done = subprocess.run(
                command, cwd=workshop, stdin=subprocess.DEVNULL, capture_output=True, timeout=_MOST_SECONDS
            )
            if done.returncode:
                said = (done.stderr or done.stdout).decode(errors="replace").strip()[-1500:]
                raise ProtocolError("tool_failed", f"`npm {command[1]}` could not build the page:\n{said}", _NEEDS)
        (workshop / "dist").rename(page)
