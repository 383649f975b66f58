"""`explain`: what one of the names in an answer means."""

import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

from langdebug.agents.code import diagnostics
from langdebug.agents.code.arguments import Explain
from langdebug.agents.code.backends import programs
from langdebug.agents.code.project import Project
from langdebug.protocol.errors import ERROR_CODES, ProtocolError, suggest
from langdebug.protocol.warning_kinds import WARNING_KINDS
from langdebug.protocol.wire import Json

_OURS = {"error": ERROR_CODES, "warning": WARNING_KINDS, "diagnostic": diagnostics.CODES}


def explain(arguments: Explain, project: Project) -> Json:
    wanted = _plain(arguments.name)
    known = []
    # Each later source costs a process, and the last needs the `code` extra.
    for source in (_our_names, _python_names, _rules):
        entries = list(source(project))
        matches = [entry for entry in entries if wanted in (_plain(entry["name"]), _plain(entry.get("title", "")))]
        if wanted and matches:
            return next((entry for entry in matches if entry["name"] == arguments.name), matches[0])
        known += [entry["name"] for entry in entries]
    hint = suggest(arguments.name, known, "For a function, class or module, use `doc`.")
    message = f"`{arguments.name[:80]}` is no diagnostic, error code, warning kind, exception or instruction."
    raise ProtocolError("no_such_name", message, hint)


def _plain(name: str) -> str:
    return name.strip().lower().replace("-", "_")


def _our_names(project: Project) -> Iterator[Json]:
    for kind, table in _OURS.items():
        yield from ({"name": name, "kind": kind, "text": text} for name, text in table.items())


def _python_names(project: Project) -> Iterator[Json]:
    notes = tomllib.loads(Path(__file__).with_name("explanations.toml").read_text(encoding="utf-8"))
    built_in = project.ask_interpreter("built_in_names")
    for name, facts in built_in["exceptions"].items():
        text = "\n".join(filter(None, [facts["text"].strip(), notes["exceptions"].get(name)]))
        yield {"name": name, "kind": "exception", **facts, "text": text}
    instructions = {name: text for names, text in notes["instructions"].items() for name in names.split()}
    for name in built_in["instructions"]:
        if plain := instructions.get(name.removeprefix("INSTRUMENTED_")):
            instructions.setdefault(name, f"{plain} This form also reports to `sys.monitoring`.")
    for name, text in instructions.items():
        yield {"name": name, "kind": "instruction", "text": text, "in_interpreter": name in built_in["instructions"]}


def _rules(project: Project) -> Iterator[Json]:
    for rule in _catalogue(project, "ruff", "rule", "--all"):
        name = rule["code"] or rule["name"]
        yield {"name": name, "kind": "lint", "title": rule["name"], "text": _brief(rule["explanation"] or "")}
    for rule in _catalogue(project, "ty", "explain", "rule"):
        yield {"name": rule["name"], "kind": "type", "text": _brief(rule["documentation"])}


def _catalogue(project: Project, name: str, *arguments: str) -> list[Json]:
    done = programs.run([programs.find_program(name), *arguments, "--output-format=json"], project.folder)
    if done.returncode:
        raise programs.failure(name, done.stderr)
    return list(json.loads(done.stdout))


def _brief(markdown: str) -> str:
    """Without the sections that are only links or history."""
    markdown = re.sub(r"(?ms)^## (?:References|Rule history|Options)\n.*?(?=^## |\Z)", "", markdown)
    return re.sub(r"\n{3,}", "\n\n", re.sub(r"(?m)^\[[^]]+\]: \S+$", "", markdown)).strip()
