"""A trace file's life outside the program: it is claimed before the launch, and completed after the exit."""

import glob
import os
import secrets
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from langdebug.debugger.system.platform import PLATFORM
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.requests.recordings import RecordOptions
from langdebug.protocol.rules.command_lines import PythonCommand
from langdebug.vm.launch.invocation import Invocation

# `seal` in traces/format/sealing.py, which this folder may not import.
Sealer = Callable[[str, int | None, int, Mapping[str, bool]], bool]

TRACE_VARIABLE = "LANG_VM_TRACE_FILE"
_RECORDER_VARIABLE = "LANG_VM_RECORDER"
_SMALLEST_CAP = 4096


class Recording:
    """Creates the file, private to the user, and adds the recorder to the invocation."""

    def __init__(self, options: RecordOptions, invocation: Invocation) -> None:
        self.shown = options.path
        self.path = os.path.normpath(os.path.join(invocation.folder, options.path))
        self._cap = options.max_bytes
        self._run = secrets.token_hex(4)
        self._is_finished = False
        if self._cap < _SMALLEST_CAP:
            raise ProtocolError("bad_request", f"The size cap is under {_SMALLEST_CAP} bytes.", "Raise `max_bytes`.")
        recorder = _chosen_recorder(invocation.env)
        self._create(options.overwrite)
        # A `lang` that the program starts must not write to the same file.
        invocation.env.pop(TRACE_VARIABLE, None)
        program = invocation.arguments[invocation.arguments[0] == "--" :]
        named = 1 if invocation.is_wrapper else len(program) - len(PythonCommand(invocation.arguments).args)
        if notebook := invocation.settings.get("notebook"):
            program, named = [os.path.relpath(notebook, invocation.folder)], 1
        # Under a wrapper the trace belongs to the first process that removes this file. The others count as children.
        self._claim = f"{self.path}.{self._run}.unclaimed"
        if invocation.is_wrapper:
            os.close(os.open(self._claim, os.O_WRONLY | os.O_CREAT, 0o600))
        invocation.settings["plugins"]["recording.plugin"] = {
            "path": self.path,
            "claim": self._claim if invocation.is_wrapper else None,
            "run": self._run,
            "epoch": time.monotonic_ns(),
            "recorder": recorder,
            "level": options.level,
            "include": options.include,
            "exclude": options.exclude,
            "from": options.from_function,
            "max_bytes": self._cap,
            "keep": options.keep,
            "redact": options.redact,
            # Arguments often carry secrets.
            "program": program[:named] if options.redact else program,
        }

    def _create(self, overwrite: bool) -> None:
        try:
            if overwrite and os.path.isfile(self.path):
                os.unlink(self.path)
            os.close(os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
        except FileExistsError:
            hint = "Choose another path, or replace it with `--overwrite` (`overwrite` in `record`)."
            raise ProtocolError("file_exists", f"{self.shown} exists.", hint) from None
        except (OSError, ValueError) as error:
            code = "permission_denied" if isinstance(error, PermissionError) else "no_such_file"
            message = f"{self.shown[:300]} cannot be written: {getattr(error, 'strerror', error)}."
            raise ProtocolError(code, message, "Choose a path in a folder that you can write to.") from None

    def reopen(self) -> None:
        """After a rewind the trace is written again, and has to be completed again."""
        self._is_finished = False

    def discard(self) -> None:
        """For a program that never started."""
        self._is_finished = True
        for path in (self.path, self._claim):
            with suppress(OSError):
                os.unlink(path)

    def finish(self, exit_code: int | None, seal: Sealer) -> str | None:
        """Completes the trace, once. Gives what went wrong, if anything did."""
        if self._is_finished:
            return None
        self._is_finished = True
        with suppress(OSError):
            os.unlink(self._claim)
        # The oldest child comes first, as far as process ids tell.
        children = sorted(glob.glob(f"{glob.escape(self.path)}.{self._run}-*.child"), key=_pid_of)
        try:
            if seal(self.path, exit_code, self._cap, {each: PLATFORM.is_running(_pid_of(each)) for each in children}):
                return None
        except OSError as error:
            return f"{self.shown} could not be finished: {error.strerror}."
        self.discard()
        return f"Nothing could be recorded in {self.shown}."


def _chosen_recorder(env: Mapping[str, str]) -> str:
    choice = env.get(_RECORDER_VARIABLE) or "auto"
    if choice not in ("auto", "python"):
        message = f"{_RECORDER_VARIABLE} is `{choice[:40]}`."
        raise ProtocolError("bad_environment", message, "Set it to `python` or `auto`, or unset it.")
    return choice


def _pid_of(part: str) -> int:
    digits = part.rsplit("-", 2)[1]
    return int(digits) if digits.isdigit() else 0
