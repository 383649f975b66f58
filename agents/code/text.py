"""Each tool's document as compact text."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from langdebug.agents.code.documents import (
    Checked,
    Completions,
    Description,
    Document,
    Explanation,
    Fixed,
    Formatted,
    Mended,
    Mention,
    NameDoc,
    Rewritten,
    SearchResults,
    Section,
    Symbol,
)
from langdebug.protocol.text.parts import count
from langdebug.protocol.text.safety import printable

Renderer = Callable[[Any], Iterable[str]]

_LONGEST_LINE = 400
_NOTES_SHOWN = 3
_FILES_SHOWN = 5


def render(document: Document, renderer: Renderer) -> str:
    return printable("\n".join(renderer(document)))


def check(document: Checked) -> Iterator[str]:
    yield from _diagnostics(document)
    yield _totals(document)


def fix(document: Fixed) -> Iterator[str]:
    yield from _rewritten(document)
    for file, code in _grouped(document.fixed).items():
        yield f"{file}: {code}"
    yield from _more(document, "fixed", "fixes")
    verb = "Would fix" if document.dry_run else "Fixed"
    yield f"{verb} {count(document.fixed_count, 'finding')} in {count(document.changed_count, 'file')}."
    yield from _diagnostics(document)
    yield f"Remaining: {_totals(document)}" if document.errors or document.warnings else "Nothing remains."


def fmt(document: Formatted) -> Iterator[str]:
    yield from _rewritten(document)
    yield from _diagnostics(document)
    verb = "Would format" if document.dry_run else "Formatted"
    names = "".join([", ".join(document.changed), *_more(document, "changed", "files", " ")])
    yield f"{verb} {document.changed_count} of {count(document.files, 'file')}{f': {names}' if names else '.'}"


def explain(document: Explanation) -> Iterator[str]:
    kinds = {"error": "langdebug error code", "warning": "langdebug warning", "lint": "ruff rule", "type": "ty rule"}
    yield f"{document.name}: {kinds.get(document.kind, document.kind)} {document.title}".strip()
    yield _text(document, "text", document.text)
    for field, names in (("bases", document.bases), ("subclasses", document.subclasses)):
        if names:
            yield f"{field}: {', '.join([*names, *_more(document, field, field)])}"
    if document.in_interpreter is False:
        yield "The project's interpreter does not have this instruction."


def symbol(document: Symbol) -> Iterator[str]:
    yield f"{document.name}: {'unknown type' if document.type is None else _text(document, 'type', document.type)}"
    yield from (f"defined at {_mention(row)}" for row in document.definitions)
    yield from _more(document, "definitions", "definitions")
    yield count(document.reference_count, "reference")
    yield from (f"  {_mention(row)}" for row in document.references)
    yield from _more(document, "references", "references")
    if others := document.also_named_in:
        more = len(others[_FILES_SHOWN:]) + document.cut.get("also_named_in", 0)
        names = ", ".join(others[:_FILES_SHOWN]) + (f", … {more} more files" if more else "")
        yield f"The word is also in {names}, perhaps for something else."


def doc(document: NameDoc | Section | SearchResults) -> Iterator[str]:
    if isinstance(document, SearchResults):
        for row in document.results:
            yield f"{row.name}  {_place(row.file, row.line) if row.excerpt is None else row.excerpt}"
        yield from _more(document, "results", "results")
        yield "`doc NAME` gives one in full." if document.results else "Nothing was found."
    elif isinstance(document, Section):
        yield _text(document, "section", document.section)
    else:
        yield f"{document.name}  {_place(document.file, document.line)}" if document.file else document.name
        texts = _text(document, "signature", document.signature), _text(document, "text", document.text)
        yield from filter(None, texts)


def complete(document: Completions) -> Iterator[str]:
    yield from (row.signature or f"{row.name}  {row.kind}" for row in document.completions)
    yield from _more(document, "completions", "completions")
    if not document.completions and not document.cut:
        yield "No completions."


def describe(document: Description) -> Iterator[str]:
    yield f"langdebug {document.langdebug}, protocol {document.protocol}, in {document.folder}"
    yield f"Python {document.python.version} at {document.python.path}"
    yield f"session commands: {' '.join([*document.commands, *_more(document, 'commands', 'commands')])}"
    extra = ", ".join(f"{name} {version or 'missing'}" for name, version in document.code_extra.items())
    yield f"code tools: {' '.join(document.code_tools)} ({extra})"
    if document.hint:
        yield document.hint
    packages = [f"{row.name} {row.version}" for row in document.packages]
    listed = ", ".join([*packages, *_more(document, "packages", "packages")])
    yield count(document.package_count, "package") + (f": {listed}" if listed else "")


def _diagnostics(document: Checked | Fixed | Formatted) -> Iterator[str]:
    for found in document.diagnostics:
        place, mark = _place(found.file, found.line, found.column), " [fix]" if found.has_safe_fix else ""
        yield f"{place}: {found.severity} {found.code}: {_line(found.message)}{mark}"
        yield from (f"  {_line(note)}" for note in found.notes[:_NOTES_SHOWN])
        if len(found.notes) > _NOTES_SHOWN:
            yield f"  … {len(found.notes) - _NOTES_SHOWN} more notes"
    yield from _more(document, "diagnostics", "diagnostics")


def _totals(document: Checked | Fixed) -> str:
    counts = [
        count(number, noun) for number, noun in ((document.errors, "error"), (document.warnings, "warning")) if number
    ]
    fixable = f" `fix` mends {document.fixable}." if document.fixable else ""
    return f"{' and '.join(counts) or 'No errors'} in {count(document.files, 'file')}.{fixable}"


def _rewritten(document: Rewritten) -> Iterator[str]:
    if diff := _text(document, "diff", document.diff):
        yield diff.removesuffix("\n")
    yield from (f"Not written: {row.message}" for row in document.unwritten)
    yield from _more(document, "unwritten", "files not written")


def _grouped(fixed: list[Mended]) -> dict[str, str]:
    files: dict[str, Counter[str]] = {}
    for found in fixed:
        files.setdefault(found.file, Counter())[found.code] += 1
    return {file: ", ".join(f"{times} {code}" for code, times in codes.items()) for file, codes in files.items()}


def _mention(row: Mention) -> str:
    return f"{_place(row.file, row.line, row.column)}  {row.source}"


def _place(*parts: object) -> str:
    return ":".join(map(str, parts)).replace("\n", "\\n")


def _line(text: str) -> str:
    return (text if len(text) <= _LONGEST_LINE else text[:_LONGEST_LINE] + "…").replace("\n", "\\n")


def _text(document: Document, field: str, text: str | None) -> str:
    return "".join([text or "", *_more(document, field, "characters")])


def _more(document: Document, field: str, things: str, before: str = "") -> Iterator[str]:
    if missing := document.cut.get(field):
        yield f"{before}… {missing} more {things}"
