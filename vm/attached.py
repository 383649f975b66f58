"""The live engine for a running process. From Python 3.14, `sys.remote_exec` loads the probe into it."""

import json
import os
import re
import subprocess
from contextlib import suppress

import trio

from langdebug.debugger.engine import Events, Surroundings
from langdebug.debugger.system.platform import PLATFORM
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import RunWarning
from langdebug.protocol.replies.sessions import Capabilities, Detached
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.replies.stopping import Binding
from langdebug.protocol.requests.sessions import Attach, Detach
from langdebug.protocol.requests.stopping import Break, Watch
from langdebug.vm.engine import LiveEngine, OutsideView, live_capabilities, view_of
from langdebug.vm.fault_stacks import parse_stacks
from langdebug.vm.launch.probe_entry import PROBE_FOLDER
from langdebug.vm.project_settings import summaries_of
from langdebug.vm.stop_settings import unbound

_OUTSIDE_SCRIPT = os.path.join(PROBE_FOLDER, "boot", "outside.py")
# A process that is running Python takes the probe in far less.
_WAKING_SECONDS = 1.0
_HELPER_SECONDS = 30.0
_DETACH_SECONDS = 1.0
_WATCH_SECONDS = 0.1
_BOOTSTRAP = """\
import os
os.unlink({script!r})
if os.path.exists({channel!r}):
    loader = {{"__name__": "_langdebug_loader", "__file__": {loader!r}}}
    with open({loader!r}, "rb") as source:
        exec(compile(source.read(), {loader!r}, "exec"), loader)
    loader["start"]("attach", {settings!r})
"""


def can_inject(pid: int) -> bool:
    """False only for a process that is known to be something other than CPython 3.14 or later."""
    try:
        version = re.search(
            r"/(?:libpython|python|Python\.framework/Versions/)3\.(\d+)", "\n".join(PLATFORM.mapped_files(pid))
        )
    except OSError:  # This engine explains why.
        return True
    return version is not None and int(version[1]) >= 14


class AttachedEngine(LiveEngine):
    def __init__(self, request: Attach, surroundings: Surroundings, events: Events) -> None:
        if request.pid is None:
            raise ProtocolError("bad_request", "The python engine attaches by `pid`.", "Leave `engine` out.")
        self._pid = request.pid
        self._python, folder = _inspect_process(request.pid)
        super().__init__(surroundings.folder_of(request) if request.cwd else folder, events)
        self.processes.budget = request.budget
        # Breakpoints that wait for a blocked process to wake and take the probe.
        self._early: dict[int, Break] = {}
        self._is_ready = False

    @property
    def capabilities(self) -> Capabilities:
        return live_capabilities("detach")

    async def start(self, nursery: trio.Nursery) -> None:
        self._nursery = nursery
        await self.processes.listen(self.channel, nursery)
        summaries = summaries_of(self.folder)
        settings = json.dumps(
            {"folder": self.folder, "channel": self.channel, "attached": True, "summaries": summaries}
        )
        # Python reads the script when the process wakes, and complains in its output if the file has gone by then.
        self._script = f"{self.group.scratch}.py"
        text = _BOOTSTRAP.format(
            script=self._script,
            channel=self.channel,
            loader=os.path.join(PROBE_FOLDER, "boot", "loader.py"),
            settings=settings,
        )
        with open(os.open(self._script, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as script:
            script.write(text)
        user, group = PLATFORM.owner_of(self._pid)
        if user != os.geteuid() == 0:  # The process must be able to reach what root has made for it.
            for path in (self._script, self.group.scratch, self.channel):
                os.chown(path, user, group)
        failure = (await self._outside_helper("inject", self._script)).stderr.decode(errors="replace").strip()
        if failure:
            os.unlink(self._script)
            if "PermissionError" in failure:
                raise ProtocolError(
                    "permission_denied", f"Process {self._pid} may not be traced.", PLATFORM.tracing_advice
                )
            hint = "It must be CPython 3.14 or later, with remote debugging on. For an older one, leave `engine` out."
            raise ProtocolError("attach_failed", failure.splitlines()[-1], hint)
        nursery.start_soon(self._watch)
        with trio.move_on_after(_WAKING_SECONDS):
            await self.processes.root_connected.wait()
        self._is_ready = self.processes.root is not None

    async def begin(self, stop_on_entry: bool) -> None:
        if self.processes.root is not None and self._is_ready:
            await self.processes.root.tell("start", budget=self.processes.budget, pause=stop_on_entry)
            return
        self._nursery.start_soon(self._begin_on_waking)
        message = "The process is inside a C call. The debugger loads, and takes commands, when the call returns."
        self.events.warn(RunWarning("attach_pending", message))
        if stop_on_entry:
            await self.interrupt("pause")

    async def _begin_on_waking(self) -> None:
        await self.processes.root_connected.wait()
        root = self.processes.root
        assert root is not None
        self._is_ready = True
        await self.processes.broadcast(catch=self.stop_settings.catch)
        for number, request in list(self._early.items()):
            try:
                await self.add_breakpoint(number, request)
            except ProtocolError as error:
                message = f"Breakpoint {number} is not set: {error.message}"
                self.events.warn(RunWarning("breakpoint_lost", message, number))
        was_paused, self.processes.is_paused = self.processes.is_paused, False
        await root.tell("start", budget=self.processes.budget, pause=was_paused)

    async def add_breakpoint(self, number: int, request: Break | Watch) -> Binding:
        if self._is_ready or isinstance(request, Watch):
            return await super().add_breakpoint(number, request)
        self._early[number] = request
        return unbound("It will be set when the process wakes.")

    async def remove_breakpoint(self, number: int) -> None:
        self._early.pop(number, None)
        await super().remove_breakpoint(number)

    async def look_from_outside(self) -> OutsideView:
        text = (await self._outside_helper("stacks")).stdout.decode(errors="replace")
        view = view_of(parse_stacks(text, self.folder, self._pid), self.folder)
        view.state.pid = self._pid
        return view

    async def on_detach(self, request: Detach) -> Detached:
        await self._let_go()
        return Detached(self._pid)

    async def close(self) -> None:
        await self._let_go()
        self.processes.close()
        await self.group.close()

    async def _let_go(self) -> None:
        self.processes.is_over = True
        for peer in list(self.processes.peers.values()):
            await (await peer.put("detach")).wait(_DETACH_SECONDS)
            with trio.move_on_after(_DETACH_SECONDS):
                await peer.gone.wait()

    async def _outside_helper(self, *arguments: str) -> subprocess.CompletedProcess[bytes]:
        """Only an interpreter of the process's own version knows its memory, so that one runs the helper."""
        command = [self._python, "-I", "-S", _OUTSIDE_SCRIPT, str(self._pid), *arguments]
        with trio.move_on_after(_HELPER_SECONDS), suppress(OSError):
            return await trio.run_process(command, capture_stdout=True, capture_stderr=True, check=False)
        return subprocess.CompletedProcess(command, 1, b"", f"{self._python} could not be run.".encode())

    async def _watch(self) -> None:
        while PLATFORM.is_running(self._pid):
            await trio.sleep(_WATCH_SECONDS)
        with suppress(OSError):
            os.unlink(self._script)
        for peer in [peer for peer in self.processes.peers.values() if peer.pid == self._pid]:
            peer.lose()
        # Only a process's parent learns its status.
        self.root_exited(ProgramState(pid=self._pid, exit_code=None))


def _inspect_process(pid: int) -> tuple[str, str]:
    """Its interpreter and its folder."""
    if pid == os.getpid():
        raise ProtocolError("attach_failed", f"Process {pid} is the debugger itself.", "Give the program's id.")
    try:
        python, folder = PLATFORM.executable_of(pid), PLATFORM.folder_of(pid)
    except PermissionError:
        raise ProtocolError("permission_denied", f"Process {pid} may not be traced.", PLATFORM.tracing_advice) from None
    except OSError:
        raise ProtocolError("no_such_process", f"There is no process {pid}.", "`pgrep -a python` lists some.") from None
    if not os.path.basename(python).lower().startswith("python"):
        hint = "Leave `engine` out, to have it chosen from the process."
        raise ProtocolError("attach_failed", f"Process {pid} runs {python}, which is not Python.", hint)
    return python, folder
