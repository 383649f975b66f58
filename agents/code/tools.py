"""The table of code tools, from which both the command line and the MCP server work."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from langdebug.agents.code import arguments, text
from langdebug.agents.code.backends import inference
from langdebug.agents.code.commands import check, describe, explain, fix_and_fmt, lookups
from langdebug.agents.code.documents import Document, NameDoc
from langdebug.agents.code.project import Project
from langdebug.protocol.budget import whole_rows
from langdebug.protocol.text.safety import printable
from langdebug.protocol.wire import DEFAULT_BUDGET, Json, encode, without_surrogates

# A name's documentation is for a glance, and `budget` gives more.
_DOC_BUDGET = 990
# The fields that may lose their ends to the budget. A row is never shortened, because half an edit would damage a file.
_CUTTABLE = (
    *("diagnostics", "fixed", "changed", "unwritten", "diff", "definitions", "references", "completions", "results"),
    *("packages", "commands", "subclasses", "type", "signature", "section", "also_named_in"),
)
# Prose counts double, so that it gives way to a signature.
_WEIGHTS = dict.fromkeys(_CUTTABLE, 1) | {"text": 2}


class Answer(NamedTuple):
    """`report` is the text without the new `sources`, which `text` ends with."""

    document: Json
    report: str
    failed: bool

    @property
    def text(self) -> str:
        sources = self.document.get("sources", {})
        return "\n".join([self.report, *(f"--- {printable(name)}\n{new}" for name, new in sources.items())])


class Tool(NamedTuple):
    name: str
    description: str
    arguments: type[arguments.Arguments]
    work: Callable[[Any, Project], Document]
    renderer: text.Renderer
    writes_files: bool = False

    def run(self, given: Any, folder: str, is_lasting: bool = False) -> Answer:
        """Blocks, may be called from any thread, and raises ProtocolError. The answer fits in `given.format`."""
        folder = os.path.join(folder, given.cwd or "")
        document = self.work(given, Project(folder, given.python, getattr(given, "sources", {}), is_lasting))
        budget = given.budget or (_DOC_BUDGET if isinstance(document, NameDoc) else DEFAULT_BUDGET)

        def report(fields: Json) -> str:
            return text.render(msgspec.convert(fields, type(document)), self.renderer)

        def size(fields: Json) -> int:
            # The new text of the caller's sources is given whole, and does not count.
            fields = {name: value for name, value in fields.items() if name != "sources"}
            return len(encode(fields) if given.format == "json" else report(fields).encode())

        shown = without_surrogates(whole_rows(msgspec.to_builtins(document), budget, size, _WEIGHTS))
        return Answer(shown, report(shown), document.is_failure)


TOOLS = {
    tool.name: tool
    for tool in (
        Tool(
            "check",
            "Syntax, lint and type errors in paths, sources or the whole project.",
            arguments.Files,
            check.check,
            text.check,
        ),
        Tool(
            "fix",
            "Apply the safe fixes, and report what remains.",
            arguments.Fix,
            fix_and_fmt.fix,
            text.fix,
            writes_files=True,
        ),
        Tool(
            "fmt",
            "Format the code.",
            arguments.Fmt,
            fix_and_fmt.fmt,
            text.fmt,
            writes_files=True,
        ),
        Tool(
            "explain",
            "Explain a diagnostic or error code, warning kind, exception or bytecode instruction.",
            arguments.Explain,
            explain.explain,
            text.explain,
        ),
        Tool(
            "symbol",
            "Type, definition and references at FILE:LINE:COL or of a dotted name.",
            arguments.At,
            lookups.symbol,
            text.symbol,
        ),
        Tool(
            "doc",
            "Signature and docstring of a dotted name, or search the guide and language reference.",
            arguments.Doc,
            lookups.doc,
            text.doc,
        ),
        Tool("complete", "Completions at FILE:LINE:COL.", arguments.At, inference.complete, text.complete),
        Tool(
            "describe",
            "The project's interpreter and packages, and what langdebug can do here.",
            arguments.Arguments,
            describe.describe,
            text.describe,
        ),
    )
}
