"""Errors that a client can be given, each with a stable code."""

from collections.abc import Iterable
from typing import Any

from langdebug.protocol.wire import Json

ERROR_CODES = {
    "bad_json": "The line starts with `{` but is not one JSON object in UTF-8.",
    "bad_request": "A field is missing, has the wrong type or value, or does not go with another.",
    "too_large": "The request is over 1 MiB, or a playground's program is over its limits.",
    "too_deep": "The request is nested more than 64 levels deep.",
    "unknown_command": "No command has this name.",
    "unknown_field": "The command has no such field.",
    "no_session": "There is no session, or none with the given name.",
    "ambiguous_session": "Several sessions are open and the request names none.",
    "session_exists": "A session already has the name given to a new one.",
    "wrong_state": "The command does not apply while the program is running, or after it has exited.",
    "unsupported": "The session's engine cannot do this; the hint says how to get it.",
    "no_such_file": "The file or folder does not exist, or cannot be read.",
    "no_such_module": "The program's interpreter cannot find the module, or has not imported it.",
    "no_such_line": "The line is past the end of the file, or no code is on or after it.",
    "no_such_text": "No line of the file contains the text.",
    "no_such_function": "The file or module defines no such function.",
    "no_such_breakpoint": "No breakpoint or watch has this id.",
    "no_such_checkpoint": "The run has no checkpoint with this id, or none at all.",
    "too_many_checkpoints": "The session has as many checkpoints as it may keep.",
    "other_threads": "A checkpoint would lose the program's other threads, and `force` was not given.",
    "no_such_frame": "The stack is not that deep.",
    "no_such_thread": "The process has no such thread or task.",
    "no_such_process": "The process does not exist or is not part of the session.",
    "no_such_name": "A name, attribute, key or index in a path is not stored there.",
    "ambiguous_place": "The place matches several files or lines.",
    "bad_place": "The text is none of the forms of a place.",
    "bad_condition": "A condition or a logpoint's field is not a Python expression.",
    "bad_path": "The expression is not a path through stored values, such as `cart.items[0]`.",
    "bad_jump": "The interpreter cannot move execution to that line.",
    "bad_environment": "One of the debugger's environment variables has a bad value.",
    "syntax_error": "The program does not compile.",
    "bad_notebook": "The notebook is damaged, of an old format, or for another language.",
    "no_model": "No model has been chosen for `%%ai`, or the chosen one failed to answer.",
    "no_interface": "The program has no Tk or Qt interface, or has not made it yet.",
    "no_such_widget": "Nothing in the interface matches the target, or `ui wait` ran out of time.",
    "ambiguous_widget": "The target matches several widgets; the hint lists them.",
    "unusable_widget": "The widget is hidden, disabled or behind a modal dialog, or is of the wrong kind.",
    "no_interpreter": "The interpreter was not found, or is not CPython 3.9 or later.",
    "launch_failed": "The program or its debug adapter could not be started.",
    "attach_failed": "The process could not be attached to.",
    "permission_denied": "The operating system refused; the hint says what would allow it.",
    "eval_error": "The expression did not compile, or raised an exception.",
    "eval_timeout": "The expression was interrupted, at its timeout or by `cancel`.",
    "eval_stuck": "The expression is in a C call that cannot be interrupted. `restart` and `quit` still work.",
    "blocked": "The program is inside a C call that keeps the debugger from doing this.",
    "input_closed": "The program's standard input is closed.",
    "input_full": "The program has not read the input that it was already given.",
    "no_adapter": "The debug adapter is not installed, or no engine has this name.",
    "adapter_failed": "The debug adapter refused, ended or did not answer.",
    "file_exists": "The output file exists, and overwriting was not asked for.",
    "bad_trace": "The file is not a trace, or one of its lines is damaged.",
    "newer_trace": "The trace was written by a later release.",
    "not_recorded": "The recording does not hold this value or position.",
    "missing_tool": "An optional tool is not installed; the hint says how to install it.",
    "tool_failed": "An outside tool, such as the linter, failed.",
    "no_sandbox": "The sandbox cannot be set up at the level that was asked for.",
    "too_many_runs": "The playground is running as many programs as it may.",
    "no_daemon": "The shared daemon could not be started or reached.",
    "version_mismatch": "The shared daemon and the client are of different versions.",
    "internal_error": "A fault in the debugger itself. Please report it.",
}


class ProtocolError(Exception):
    """Becomes one `error` line. `details` are further fields of that line."""

    def __init__(self, code: str, message: str, hint: str, **details: Any) -> None:
        if code not in ERROR_CODES:
            raise ValueError(f"{code!r} is not in ERROR_CODES")
        super().__init__(message)
        self.code = code
        self.message = message
        self.hint = hint
        self.details = details

    def to_json(self) -> Json:
        """The fields of its line, without `type`."""
        return {"code": self.code, "message": self.message, "hint": self.hint, **self.details}

    @classmethod
    def from_json(cls, error: Json) -> "ProtocolError":
        return cls(**{key: value for key, value in error.items() if key not in ("type", "id", "cmd", "session")})


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` is most likely a misspelling of, if any is close."""
    import difflib  # Only errors pay for this import.

    matches = difflib.get_close_matches(word[:200], list(choices), n=1)
    return matches[0] if matches else None


def suggest(word: str, choices: Iterable[str], otherwise: str) -> str:
    """A hint that names the nearest choice, if one is near."""
    match = nearest(word, choices)
    return f"Did you mean `{match}`?" if match else otherwise
