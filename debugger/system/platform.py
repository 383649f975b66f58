"""The one way to all that differs between operating systems.

`Posix` defines the interface, with what any Unix can do. `Linux` adds what /proc makes possible. Other
code asks `PLATFORM`, and never tests `sys.platform`. There are two exceptions: the sandbox, which is Linux throughout,
and the probe, which cannot import this.

`lang do` loads these files on every call, so they import little.
"""

import os
import sys

from langdebug.debugger.system.platform_linux import Linux
from langdebug.debugger.system.platform_posix import Posix

PLATFORM: Posix = Linux() if sys.platform == "linux" and os.path.isdir("/proc/self") else Posix()
