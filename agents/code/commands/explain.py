"""`explain`: what one of the names in an answer means."""

import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

import msgspec

from langdebug.agents.code import diagnostics
from langdebug.agents.code.arguments import Explain
from langdebug.agents.code.backends import programs
from langdebug.agents.code.documents import Explanation
from langdebug.agents.code.project import Project
from langdebug.protocol.errors import ERROR_CODES, ProtocolError, suggest
from langdebug.protocol.warning_kinds import WARNING_KINDS


class _ExceptionClass(msgspec.Struct):
    text: str
    bases: list[str]
    subclasses: list[str]


class _BuiltInNames(msgspec.Struct):
    exceptions: dict[str, _ExceptionClass]
    instructions: list[str]


class _Rule(msgspec.Struct):
    """One of ruff's, which has `code` and `explanation`, or of ty's, which has `documentation`."""

    name: str
    code: str | None = None
    explanation: str | None = None
    documentation: str = ""


def explain(arguments: Explain, project: Project) -> Explanation:
    """Looks the name up among ours, then Python's, then ruff's and ty's rules."""
    wanted = _plain(arguments.name)
    known = []
    # Each later source costs a process, and the last needs the `code` extra.
    for source in (_our_names, _python_names, _rules):
        entries = list(source(project))
        matches = [entry for entry in entries if wanted in (_plain(entry.name), _plain(entry.title))]
        if wanted and matches:
            return next((entry for entry in matches if entry.name == arguments.name), matches[0])
        known += [entry.name for entry in entries]
    hint = suggest(arguments.name, known, "For a function, class or module, use `doc`.")
    message = f"`{arguments.name[:80]}` is no diagnostic, error code, warning kind, exception or instruction."
    raise ProtocolError("no_such_name", message, hint)


def _plain(name: str) -> str:
    return name.strip().lower().replace("-", "_")


def _our_names(project: Project) -> Iterator[Explanation]:
    yield from (Explanation(name, "error", text) for name, text in ERROR_CODES.items())
    yield from (Explanation(name, "warning", text) for name, text in WARNING_KINDS.items())
    yield from (Explanation(name, "diagnostic", text) for name, text in diagnostics.CODES.items())


def _python_names(project: Project) -> Iterator[Explanation]:
    notes = tomllib.loads(Path(__file__).with_name("explanations.toml").read_text(encoding="utf-8"))
    built_in = project.ask_interpreter("built_in_names", _BuiltInNames)
    for name, facts in built_in.exceptions.items():
        text = "\n".join(filter(None, [facts.text.strip(), notes["exceptions"].get(name)]))
        yield Explanation(name, "exception", text, bases=facts.bases, subclasses=facts.subclasses)
    instructions = {name: text for names, text in notes["instructions"].items() for name in names.split()}
    for name in built_in.instructions:
        if plain := instructions.get(name.removeprefix("INSTRUMENTED_")):
            instructions.setdefault(name, f"{plain} This form also reports to `sys.monitoring`.")
    for name, text in instructions.items():
        yield Explanation(name, "instruction", text, in_interpreter=name in built_in.instructions)


def _rules(project: Project) -> Iterator[Explanation]:
    for rule in _catalogue(project, "ruff", "rule", "--all"):
        yield Explanation(rule.code or rule.name, "lint", _brief(rule.explanation or ""), title=rule.name)
    for rule in _catalogue(project, "ty", "explain", "rule"):
        yield Explanation(rule.name, "type", _brief(rule.documentation))


def _catalogue(project: Project, name: str, *arguments: str) -> list[_Rule]:
    done = programs.run([programs.find_program(name), *arguments, "--output-format=json"], project.folder)
    if done.returncode:
        raise programs.failure(name, done.stderr)
    return programs.read(name, json.loads(done.stdout), list[_Rule])


def _brief(markdown: str) -> str:
    """Without the sections that are only links or history."""
    markdown = re.sub(r"(?ms)^## (?:References|Rule history|Options)\n.*?(?=^## |\Z)", "", markdown)
    return re.sub(r"\n{3,}", "\n\n", re.sub(r"(?m)^\[[^]]+\]: \S+$", "", markdown)).strip()
