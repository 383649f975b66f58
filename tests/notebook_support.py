"""Writes notebooks, and drives the kernel as a Jupyter front end does."""

import json
import os
import queue
from contextlib import contextmanager

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager
from support import PATIENCE, environment, lang


def write_notebook(folder, *texts, name="nb.ipynb", **metadata):
    """A text that begins with `# ` is a text cell. Each cell's id is `c` and its number."""
    cells = [{"id": f"c{number}", "metadata": {}, "source": text} for number, text in enumerate(texts, 1)]
    for cell in cells:
        is_code = not cell["source"].startswith("# ")
        cell |= {"cell_type": "code", "outputs": [], "execution_count": None} if is_code else {"cell_type": "markdown"}
    (folder / name).write_text(json.dumps({"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}))
    return folder / name


def private_jupyter(folder):
    """Variables that keep Jupyter, IPython, the model's choice and the daemon inside the folder."""
    names = ("JUPYTER_DATA_DIR", "JUPYTER_CONFIG_DIR", "IPYTHONDIR", "XDG_CONFIG_HOME", "LANG_DEBUG_HOME")
    return {name: str(folder / f".{name.lower()}") for name in names}


@contextmanager
def installed_kernel(folder, python, *options):
    env = private_jupyter(folder)
    done = lang("notebook", "install", "--name", "ours", "--python", python, *options, cwd=folder, env=env)
    assert done.returncode == 0, done
    try:
        yield env
    finally:
        lang("daemon", "stop", env=env)


class Kernel:
    """`nb.ipynb` is its notebook."""

    def __init__(self, folder, env, name="ours"):
        self.folder, self.env = folder, env
        specs = KernelSpecManager(kernel_dirs=[os.path.join(env["JUPYTER_DATA_DIR"], "kernels")])
        self.manager = KernelManager(kernel_name=name, kernel_spec_manager=specs)
        self.manager.start_kernel(cwd=folder, env=environment(**env, JPY_SESSION_NAME=str(folder / "nb.ipynb")))
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(PATIENCE)
        self._unread = []

    def send(self, code, cell=None, **metadata):
        content = {"code": code, "silent": False, "stop_on_error": False}
        message = self.client.session.msg("execute_request", content, metadata={"cellId": cell, **metadata})
        self.client.shell_channel.send(message)
        return message["header"]["msg_id"]

    def take(self, is_wanted):
        """The next published message that is wanted."""
        while (found := next(filter(is_wanted, self._unread), None)) is None:
            try:
                self._unread.append(self.client.get_iopub_msg(timeout=PATIENCE))
            except queue.Empty:
                raise AssertionError(f"nothing came after {[each['content'] for each in self._unread[-4:]]}") from None
        self._unread.remove(found)
        return found

    def finish(self, sent):
        """The cell's `text` and `html`, without IPython's traceback, and the fields of its reply."""
        shown = {"text": "", "html": ""}
        while True:
            content = self.take(lambda message: message["parent_header"].get("msg_id") == sent)["content"]
            if content.get("execution_state") == "idle":
                break
            data = content.get("data", {})
            shown["text"] += content.get("text") or data.get("text/plain", "") + "\n" * bool(data)
            shown["text"] += "".join(content.get("traceback", ())).partition("\nlangdebug: ")[2]
            shown["html"] += data.get("text/html", "")
        while (reply := self.client.get_shell_msg(timeout=PATIENCE))["parent_header"]["msg_id"] != sent:
            pass
        return reply["content"] | shown

    def run(self, code, cell=None, **metadata):
        return self.finish(self.send(code, cell, **metadata))

    def debug(self, command, **arguments):
        content = {"type": "request", "seq": 1, "command": command, "arguments": arguments}
        self.client.control_channel.send(self.client.session.msg("debug_request", content))
        reply = self.client.get_control_msg(timeout=PATIENCE)["content"]
        assert reply["success"], reply
        return reply["body"]

    def do(self, *commands):
        """What an agent in the folder is answered."""
        done = lang("do", "--json", *commands, cwd=self.folder, env=self.env)
        return [json.loads(line) for line in done.stdout.splitlines()]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.client.stop_channels()
        self.manager.shutdown_kernel()
