"""The `reload` command: makes the project's edited files take effect in the paused program.

Running a module again would repeat its side effects and make new classes, which the old instances do not belong to.
So the edit is applied in two parts. `statements.py` compares the old text with the new, and runs only the definitions,
imports and constants that differ. `functions.py` then gives every existing function its new code, which reaches
whoever holds it: instances, bound methods, decorators and other modules.
"""

from __future__ import annotations

import gc
import sys

from ...control.stacks import line_of, stack_from
from ...program.files import compile_quietly
from ...program.places import syntax_error
from ...program.sources import read_source, split_lines
from ...program.tasks import find_tasks, task_frames
from ...values.attributes import stored_attribute
from .functions import Swapper
from .report import Report
from .statements import ModuleEdit
from .syntax import parse_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

    from ...control.breakpoints import Breakpoints
    from ...control.run_state import RunState
    from ...control.stops import Entry
    from ...message_types import Json
    from ...program.files import File


def reload(run: RunState, breakpoints: Breakpoints) -> Json:
    files, report = run.files, Report()
    modules: dict[File, list[Any]] = {}
    for module in files.project_modules().values():
        file = files.of_module(module)
        if file is not None and file.path.endswith(".py"):
            file.loaded_at = file.loaded_at or files.started_at
            modules.setdefault(file, []).append(module)
    # All are compiled before any is applied, so that a syntax error changes nothing.
    edits = [(file, *_compiled(file, modules[file][0])) for file in modules if file.is_edited()]
    entries = _running_entries(run)
    changes = []
    for file, source, code in edits:
        old_source, old_lines = None if file.is_stale else file.source(), file.lines()
        file.take_edit(code, source)
        with run.lock:
            breakpoints.follow_edit(file, old_lines)
        for module in modules[file]:
            line = next((line_of(each) for each in entries if _is_body_of(module, each[0])), None)
            changes.append(ModuleEdit(file, module, old_source, line, report))
    _apply(changes, [module for same in modules.values() for module in same])
    swapper = Swapper(files, report)
    swapper.swap_all(gc.get_objects())
    old_frames = {
        (entry[0].f_code, line_of(entry)): files.of_frame(entry[0])
        for entry in entries
        if swapper.is_outdated(entry[0])
    }
    return {
        "files": [file.shown for file, _, _ in edits],
        **report.fields(),
        "old_frames": [
            {"file": file.shown, "line": line, "function": code.co_name} for (code, line), file in old_frames.items()
        ],
    }


def _apply(changes: list[ModuleEdit], modules: list[Any]) -> None:
    """A new import may need a name that another edited file has yet to define, so what fails is tried once more."""
    for is_last_try in (False, True):
        for change in changes:
            change.apply(modules, is_last_try)


def _compiled(file: File, module: Any) -> tuple[bytes, CodeType]:
    source = read_source(file.path)
    name = stored_attribute(module, "__file__")
    try:
        tree = parse_module(source, name)
        rewrite = sys.modules.get("_pytest.assertion.rewrite")
        if rewrite is not None and "@pytest_ar" in vars(module):  # Its `assert`s must go on explaining themselves.
            rewrite.rewrite_asserts(tree, source, name, stored_attribute(module.__loader__, "config", None))
        return source, compile_quietly(tree, name, "exec")
    except (SyntaxError, ValueError) as error:
        raise syntax_error(file.shown, split_lines(source), error) from None


def _running_entries(run: RunState) -> list[Entry]:
    """The frames that have yet to finish, in every thread and task."""
    entries = [entry for frame in run.program_threads().values() for entry in stack_from(frame, run.files)]
    return entries + [(frame, frame.f_lasti, None) for _, task in find_tasks() for frame in task_frames(task)]


def _is_body_of(module: Any, frame: FrameType) -> bool:
    return frame.f_code.co_name == "<module>" and frame.f_globals is vars(module)
