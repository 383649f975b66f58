"""Runs a program under the recorder with this process's own streams, and ends as the program did."""

import os
import resource
import signal
import subprocess
import sys
from contextlib import suppress
from functools import partial
from typing import NoReturn

from langdebug.debugger.engine import Surroundings
from langdebug.debugger.system.watchdog import Watchdog
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.requests.recordings import RecordOptions
from langdebug.protocol.requests.sessions import Launch
from langdebug.vm.launch.invocation import prepare
from langdebug.vm.recording import Recording, Sealer

_PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)
_FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)


def run_recorded(request: Launch, seal: Sealer) -> NoReturn:
    """This process stays, so that the trace gets its footer however the program ends."""
    assert isinstance(request.record, RecordOptions)
    invocation = prepare(request, Surroundings())
    recording = Recording(request.record, invocation)
    watchdog = Watchdog("record")
    if invocation.is_wrapper:
        invocation.add_shims(watchdog.folder)
    # Until the handlers below are in place, a signal would end this process and leave the trace unfinished.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _PASSED_ON)
    in_child = partial(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
    try:
        command = invocation.command()
        process = subprocess.Popen(command, env=invocation.environment(), close_fds=False, preexec_fn=in_child)
    except OSError as error:
        watchdog.close()
        recording.discard()
        message = f"{invocation.command()[0]} could not be run: {error.strerror}."
        raise ProtocolError("launch_failed", message, "Choose another interpreter with --python.") from None

    def pass_on(number: int, frame: object) -> None:
        if number not in _FROM_KEYBOARD or not _is_in_foreground():
            process.send_signal(number)

    for number in _PASSED_ON:
        signal.signal(number, pass_on)
    watchdog.guard(process.pid)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    code = process.wait()
    watchdog.close()
    if problem := recording.finish(code, seal):
        with suppress(OSError):
            print(f"lang: recording_stopped: {problem}", file=sys.stderr, flush=True)
    if code < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # The program's core is the one to keep.
        with suppress(OSError):
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    sys.exit(code if code >= 0 else 128 - code)


def _is_in_foreground() -> bool:
    """Then the terminal sends the keyboard's signals to the program itself."""
    for descriptor in range(3):
        with suppress(OSError):
            return os.tcgetpgrp(descriptor) == os.getpgrp()
    return False
