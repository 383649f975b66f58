"""Code that stands for lines of another text: Jinja and Django templates, doctests, and the text of `python -c`.

Jinja compiles a template to Python, and keeps a table from its own lines to the template's. A doctest's example is
compiled alone, so its lines count from the example's start. Both are an `Embedding`. Django compiles nothing: it walks
a tree, and the frames of one method of its own each stand for a tag.
"""

from __future__ import annotations

import sys

from langdebug.protocol.rules.command_lines import PythonCommand

from ..cpython.bytecode import all_codes
from ..cpython.variables import shown_variables, variables_of
from ..system import python_arguments
from ..values.attributes import class_name, instance_dict, is_a, stored_attribute
from .files import compile_quietly

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from .files import File, Files

DJANGO_METHOD = "render_annotated"
_DOCTEST = "<doctest "
# Each template has these names, and they say nothing.
_TEMPLATE_BUILTINS = ("True", "False", "None", "range", "dict", "lipsum", "cycler", "joiner", "namespace")


class Embedding:
    """`starts` maps each line of the code at which a line of `file` begins to that line."""

    def __init__(self, file: File, starts: dict[int, int]) -> None:
        self.file = file
        self.starts = starts

    def line_for(self, code_line: int) -> int:
        return self.starts.get(max((each for each in self.starts if each <= code_line), default=0), 1)


class Spot:
    """Where a frame is, as a reader would name it."""

    def __init__(self, file: File, line: int | None, function: str, lines: list[str] | None = None) -> None:
        self.file = file
        self.line = line
        self.function = function
        self._lines = lines

    def lines(self) -> list[str]:
        """The text that the frame runs, which after a reload may no longer be the file's."""
        return self.file.lines() if self._lines is None else self._lines

    @property
    def source(self) -> str | None:
        lines = self.lines()
        return lines[self.line - 1].strip() if self.line and self.line <= len(lines) else None


def spot_of(frame: FrameType, line: int | None, files: Files) -> Spot:
    """`line` is the line of the frame's own code."""
    code = frame.f_code
    tag = django_tag(frame)
    if tag is not None:
        return Spot(files.at(tag[0]), tag[1], "<template>")
    embedding = embedding_of(frame, files)
    if embedding is not None:
        name = "<doctest>" if code.co_name == "<module>" else "<template>" if code.co_name == "root" else code.co_name
        return Spot(embedding.file, line and embedding.line_for(line), name)
    file = _command_file(frame, files) or files.of_frame(frame)
    return Spot(file, line, code.co_name, file.older_lines(code))


def may_be_embedded(file: File) -> bool:
    """For code that is compiled under another name than that of the file which it stands in."""
    return file.path.startswith(_DOCTEST)


def embedding_of(frame: FrameType, files: Files) -> Embedding | None:
    """This is asked of all code that runs, so it is quick to say no."""
    if frame.f_code.co_filename.startswith(_DOCTEST):
        return _doctest_embedding(frame, files)
    table = jinja_table(frame)
    return None if table is None else Embedding(files.of_frame(frame), table)


def jinja_table(frame: FrameType) -> dict[int, int] | None:
    """The `starts` of a Jinja template's frame. Jinja writes them as `TEMPLATE_LINE=CODE_LINE&…`."""
    text = dict.get(frame.f_globals, "debug_info")
    if type(text) is not str or not dict.__contains__(frame.f_globals, "__jinja_template__"):
        return None
    pairs = (pair.split("=") for pair in text.split("&") if pair)
    return {int(code_line): int(line) for line, code_line in pairs}


def _doctest_embedding(frame: FrameType, files: Files) -> Embedding | None:
    """The runner's frame has the test, and the code's name has the example's number."""
    name, runner = frame.f_code.co_filename, frame.f_back
    while runner is not None and runner.f_code.co_name != "__run":
        runner = runner.f_back
    test = runner and variables_of(runner, is_settled=False).get("test")
    try:
        example = stored_attribute(test, "examples")[int(name.rpartition("[")[2][:-2])]
        file, first = files.at(stored_attribute(test, "filename")), stored_attribute(test, "lineno") + example.lineno
        texts = example.source.splitlines()
    except (TypeError, ValueError, LookupError, AttributeError):
        return None
    # doctest's own idea of the line is wrong for some docstrings.
    is_right = texts[0].strip() in (file.line(first + 1) or "")
    return Embedding(file, {line: first + line for line in range(1, len(texts) + 1)}) if is_right else None


def _command_file(frame: FrameType, files: Files) -> File | None:
    """Much code is called `<string>`, so that of `python -c` is told by comparing it. In a child it is a library's."""
    if frame.f_code.co_filename != "<string>" or frame.f_globals is not instance_dict(sys.modules.get("__main__")):
        return None
    text = None if files.is_in_child else PythonCommand(python_arguments()).code
    if text is None or frame.f_code not in all_codes(compile_quietly(text, "<string>", "exec")):
        return None
    return files.of_text("<string>", text)


def django_tag(frame: FrameType) -> tuple[str, int, str] | None:
    """The template, the line and the inner text of the tag that the frame renders, if it is one of Django's."""
    if frame.f_code.co_name != DJANGO_METHOD or dict.get(frame.f_globals, "__name__") != "django.template.base":
        return None
    node = variables_of(frame, is_settled=False).get("self")
    path, token = stored_attribute(stored_attribute(node, "origin"), "name"), stored_attribute(node, "token")
    line, text = stored_attribute(token, "lineno"), stored_attribute(token, "contents")
    is_known = type(path) is str and not path.startswith("<") and type(line) is int and type(text) is str
    return (path, line, text) if is_known and class_name(type(node)) != "TextNode" else None


def first_tag(line: str) -> str | None:
    """The inner text of the first tag on a template's line that does anything when it is rendered."""
    for part in line.replace("{%", "{{").replace("%}", "}}").split("{{")[1:]:
        text = part.partition("}}")[0].strip()
        if not text.lstrip("-+ ").startswith(("end", "else", "empty")):
            return text
    return None


def template_variables(frame: FrameType) -> dict[str, Any] | None:
    """The names that a template can use, the innermost scope's first. None for any other frame."""
    is_django = django_tag(frame) is not None
    if not is_django and jinja_table(frame) is None:
        return None
    own = variables_of(frame, is_settled=False)
    context = own.get("context")
    if is_django:
        scopes = stored_attribute(context, "dicts", [])
    else:
        # Jinja calls a variable `l_DEPTH_NAME`, and marks one that is unset.
        named = [(name.split("_", 2), own[name]) for name in sorted(own) if name.startswith("l_")]
        unset = dict.get(frame.f_globals, "missing")
        local = {parts[2]: value for parts, value in named if len(parts) == 3 and value is not unset}
        scopes = [stored_attribute(context, "parent"), stored_attribute(context, "vars"), local]
    found: dict[str, Any] = {}
    for scope in reversed(scopes):
        for name, value in list(dict.items(scope)) if is_a(scope, dict) else ():
            if type(name) is str and name not in _TEMPLATE_BUILTINS:
                found.setdefault(name, value)
    return found


def visible_variables(frame: FrameType, is_settled: bool = True) -> dict[str, Any]:
    """What is shown as the frame's locals."""
    found = template_variables(frame)
    return shown_variables(frame, is_settled) if found is None else found
