"""Keeps the probe in reach of a shell script or a Makefile that sets PYTHONPATH itself.

`PYTHONPATH=src pytest` would drop the folder from which Python loads the probe. So each Python program that such a text
names gets a stand-in at the front of PATH, which puts the folder back and then becomes the real program. A wrapper that
never sets the variable gets none.
"""

import os
import re
import shlex
import shutil
from collections.abc import Mapping

from langdebug.protocol.rules.command_lines import is_python, read_start, shebang_of

_LONGEST_TEXT = 1 << 18
_MOST_WORDS = 2000
_TASK_FILES = {"make": ("GNUmakefile", "makefile", "Makefile"), "just": ("justfile", "Justfile")}
_SHIM = """\
#!/bin/sh
shims={shims} site={site}
case :$PATH in *:"$shims":*) PATH=${{PATH%%"$shims":*}}${{PATH#*"$shims":}} ;; esac
case :$PYTHONPATH in *:"$site"*) ;; *) export PYTHONPATH="$site${{PYTHONPATH:+:$PYTHONPATH}}" ;; esac
exec "${{0##*/}}" "$@"
"""


def write_shims(command: list[str], folder: str, env: Mapping[str, str], site: str, scratch: str) -> str | None:
    """The folder of stand-ins, inside `scratch`, or None if the command needs none. `site` is the probe's folder."""
    files = [*command, *_TASK_FILES.get(os.path.basename(command[0]), ())]
    contents = [read_start(os.path.join(folder, each), _LONGEST_TEXT) for each in files]
    text = " ".join([*command, *(os.fsdecode(each) for each in contents if b"\0" not in each)])
    if not re.search(r"PYTHONPATH\s*[:?]?=", text):
        return None
    shims = os.path.join(scratch, "bin")
    os.mkdir(shims)
    words = list(dict.fromkeys(["python", "python3", *re.findall(r"\w[\w.-]*", text)]))
    for name in words[:_MOST_WORDS]:
        found = shutil.which(name, path=env.get("PATH", os.defpath))
        if found and (is_python(name) or name in ("uv", "pytest") or any(map(is_python, shebang_of(found)))):
            with open(os.open(os.path.join(shims, name), os.O_WRONLY | os.O_CREAT, 0o700), "wb") as file:
                file.write(os.fsencode(_SHIM.format(shims=shlex.quote(shims), site=shlex.quote(site))))
    return shims
