"""jedi, which follows values through code that has no annotations, where ty knows nothing."""

import contextlib
import re
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from langdebug.agents.code.arguments import At
from langdebug.agents.code.backends import programs
from langdebug.agents.code.backends.names import Position, parse_position, source_lines
from langdebug.agents.code.documents import Completion, Completions
from langdebug.agents.code.project import Project
from langdebug.protocol.errors import ProtocolError

# jedi's caches are global, and a server calls from several threads.
_LOCK = threading.Lock()
# By interpreter, those whose helper processes are kept.
_environments: dict[str, Any] = {}
# Each costs an inference.
_SIGNATURES_SHOWN = 20


def complete(arguments: At, project: Project) -> Completions:
    """The names that could follow the cursor. Private ones are left out unless the word starts with `_`."""
    position = parse_position(project, arguments.at)
    if position is None:
        raise ProtocolError("bad_place", f"`{arguments.at[:120]}` is not a position.", "Use FILE:LINE:COLUMN.")
    before = source_lines(project, position.path)[position.line - 1][: position.column - 1]
    wants_private = re.split(r"\W", before)[-1].startswith("_")
    with _script(project, position.path) as script:
        found = script.complete(position.line, position.column - 1)
        found = [each for each in found if wants_private or not each.name.startswith("_")] or found
        rows = [_completion(each, index < _SIGNATURES_SHOWN) for index, each in enumerate(found)]
    return Completions(rows)


def goto(project: Project, position: Position) -> list[Position]:
    """Where the name at this position is defined, through any imports."""
    with _script(project, position.path) as script:
        return _positions(script.goto(position.line, position.column - 1, follow_imports=True))


def types_at(project: Project, position: Position) -> list[str]:
    with _script(project, position.path) as script:
        return _types(script.infer(position.line, position.column - 1))


def _types(names: list[Any]) -> list[str]:
    return sorted({each.name if each.type == "instance" else each.description for each in names})


def infer(project: Project, position: Position) -> tuple[list[str], list[Position], list[Position]]:
    """The types, definitions and references of the name there."""
    at = (position.line, position.column - 1)
    with _script(project, position.path) as script:
        return (
            _types(script.infer(*at)),
            _positions(script.goto(*at, follow_imports=True)),
            _positions(script.get_references(*at, include_builtins=False)),
        )


def _completion(found: Any, with_signature: bool) -> Completion:
    row = Completion(found.name, "variable" if found.type in ("statement", "instance") else found.type)
    if with_signature and found.type == "function" and (signatures := found.get_signatures()):
        # An alias has the signature of a function of another name.
        row.signature = found.name + "".join(signatures[0].to_string().partition("(")[1:])
    return row


def _positions(names: list[Any]) -> list[Position]:
    return [
        Position(Path(each.module_path), each.line, each.column + 1) for each in names if each.module_path and each.line
    ]


@contextlib.contextmanager
def _script(project: Project, path: Path) -> Iterator[Any]:
    jedi = programs.require("jedi")
    text, interpreter = project.source(path).text, project.interpreter
    with _LOCK:
        try:
            environment = _environments.pop(interpreter.path, None) or jedi.create_environment(
                interpreter.path, safe=False
            )
        except jedi.InvalidPythonEnvironment:  # Its helper process does not run on 3.9.
            environment = jedi.create_environment(sys.executable, safe=False)
        root = project.root_of(path)
        search_path = [*([str(root / "src")] if (root / "src").is_dir() else []), *interpreter.search_path]
        try:
            yield jedi.Script(
                text, path=path, project=jedi.Project(root, sys_path=search_path), environment=environment
            )
        except Exception as error:  # It has no base class for its failures on odd code.
            message = f"jedi failed. {type(error).__name__}: {str(error)[:300]}"
            raise ProtocolError("tool_failed", message, "Try another position.") from None
        finally:
            if project.is_lasting:
                _environments[interpreter.path] = environment
            else:  # Left alone, the helper process would last until some later collection of garbage.
                environment._get_subprocess()._kill()
