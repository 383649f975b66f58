"""A virtual display for a program, and pictures of its windows."""

import base64
import os
import secrets
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import msgspec
import trio

from langdebug.debugger.system.process_group import ProcessGroup
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.ui import Screenshot

_START_SECONDS = 20.0
_ANY_HOST = 0xFFFF
# In a process of its own, because X's library reads the program's credentials from the environment.
_GRAB = """
import sys
from PIL import ImageGrab
x, y, width, height = map(int, sys.argv[1:])
ImageGrab.grab((x, y, x + width, y + height)).save(sys.stdout.buffer, "PNG")
"""


class Picture(msgspec.Struct):
    """Qt draws it. For Tk it is a region of the screen that these variables lead to."""

    png: str | None = None
    region: list[int] = []
    env: dict[str, str] = {}


async def start_display(group: ProcessGroup, env: dict[str, str]) -> None:
    """Changes `env` to lead to it. It has no TCP port, asks for a key, and ends with the group."""
    server = shutil.which("Xvfb", path=env.get("PATH"))
    if server is None:
        hint = "Install it, as with `apt install xvfb`. A Qt program also runs with QT_QPA_PLATFORM=offscreen."
        raise ProtocolError("missing_tool", "A virtual display needs Xvfb.", hint)
    authority = Path(group.scratch, "Xauthority")
    parts = (b"", b"", b"MIT-MAGIC-COOKIE-1", secrets.token_bytes(16))
    authority.write_bytes(
        struct.pack(">H", _ANY_HOST) + b"".join(struct.pack(">H", len(each)) + each for each in parts)
    )
    command = [server, "-displayfd", "1", "-auth", str(authority), "-nolisten", "tcp", "-noreset"]
    quiet = dict.fromkeys(("stdin", "stderr"), subprocess.DEVNULL)
    process = await group.spawn([*command, "-screen", "0", "1600x1200x24"], stdout=subprocess.PIPE, env=env, **quiet)
    assert process.stdout is not None
    number = b""
    with trio.move_on_after(_START_SECONDS):
        async with process.stdout:
            while not number.endswith(b"\n") and (more := await process.stdout.receive_some()):
                number += more
    if not number.strip().isdigit():
        raise ProtocolError("launch_failed", "Xvfb did not start.", "Run `Xvfb -displayfd 1` to see why.")
    env.update(DISPLAY=f":{int(number)}", XAUTHORITY=str(authority), XDG_SESSION_TYPE="x11")
    env.pop("WAYLAND_DISPLAY", None)


async def save(picture: Picture, path: str, may_replace: bool) -> Screenshot:
    if picture.png is not None:
        data = base64.b64decode(picture.png)
    else:
        command = [sys.executable, "-P", "-c", _GRAB, *map(str, picture.region)]
        env = {**os.environ, **{name: picture.env[name] for name in picture.env.keys() & {"DISPLAY", "XAUTHORITY"}}}
        done = await trio.run_process(command, env=env, capture_stdout=True, capture_stderr=True, check=False)
        if done.returncode:
            said = "".join(done.stderr.decode(errors="replace").strip().splitlines()[-1:])
            raise ProtocolError("tool_failed", f"The screen could not be read: {said}", "Launch with `display`.")
        data = done.stdout
    try:
        async with await trio.open_file(path, "wb" if may_replace else "xb") as file:
            await file.write(data)
    except FileExistsError:
        raise ProtocolError("file_exists", f"{path} exists.", "Choose another `output`, or set `overwrite`.") from None
    except (OSError, ValueError) as error:
        raise ProtocolError("no_such_file", f"{path} cannot be written: {error}.", "Check its folder.") from None
    return Screenshot(path, *struct.unpack(">II", data[16:24]))
