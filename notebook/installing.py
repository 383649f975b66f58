"""Registers the kernel with Jupyter."""

import json
import re
import sys
import tempfile
from pathlib import Path

from langdebug.protocol.errors import ProtocolError

INSTALL_HINT = f"Install the extra: {sys.executable} -m pip install 'langdebug[notebook]'"


def install_kernel(name: str, title: str, options: list[str], prefix: str | None) -> str:
    """`options` are those of `lang notebook kernel`. Gives the folder that Jupyter has put it in."""
    try:
        from jupyter_client.kernelspec import KernelSpecManager
    except ImportError:
        raise ProtocolError("missing_tool", "jupyter_client is not installed.", INSTALL_HINT) from None
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name, re.ASCII):
        raise ProtocolError("bad_request", f"`{name[:80]}` cannot name a kernel.", "Use letters, digits, `-` and `_`.")
    # Jupyter fills in the braces.
    command = [sys.executable, "-P", "-m", "langdebug.cli.entry", "notebook", "kernel", *options, "{connection_file}"]
    spec = {"argv": command, "display_name": title, "language": "python", "metadata": {"debugger": True}}
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, name)).mkdir()
        (folder / "kernel.json").write_text(json.dumps(spec, indent=1), encoding="utf-8")
        try:
            return KernelSpecManager().install_kernel_spec(str(folder), name, user=prefix is None, prefix=prefix)
        except OSError as error:
            message = f"The kernel cannot be registered: {error}."
            raise ProtocolError("permission_denied", message, "Choose another folder with --prefix.") from None
