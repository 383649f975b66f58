"""What a run adds to a document: values in hovers and hints, lenses, dimmed lines, and failures."""

import re
from dataclasses import dataclass

from langdebug.debugger.reports.kept_runs import KeptRun
from langdebug.lsp.documents import Document, Documents
from langdebug.lsp.runs import Fault, Run
from langdebug.protocol.replies.origins import Step
from langdebug.protocol.replies.overviews import Annotations
from langdebug.protocol.rules.value_text import clip
from langdebug.protocol.text.parts import count, words
from langdebug.protocol.text.results.overviews import effects_of, exceptions_of, values_seen
from langdebug.protocol.text.safety import printable
from langdebug.protocol.wire import Json

OPEN_CALL = "langdebug.openCall"
_ERROR, _WARNING, _INFORMATION, _HINT = 1, 2, 3, 4
_UNNECESSARY = 1
_LONGEST_HINT = 100
_LONGEST_MESSAGE = 600
_SOURCE = "lang run"


@dataclass
class _Placed:
    """A run's file in one version of a document. `lines` leads from the run's lines to the document's."""

    document: Document
    file: str
    lines: dict[int, int]
    annotations: Annotations


class Marks:
    def __init__(self, run: Run, documents: Documents) -> None:
        self.run = run
        self._documents = documents
        self._placed: dict[str, _Placed] = {}

    async def hover(self, document: Document, position: Json) -> str | None:
        placed, word = await self._place(document), document.word_at(position)
        line = next((old for old, new in placed.lines.items() if new == position["line"]), None) if placed else None
        if placed is None or word is None or line is None:
            return None
        before = document.plain(position["line"])[: word.start()]
        path = re.sub(r".*?((?:[^\W\d]\w*\.)*)$", r"\1", before, count=1)
        if before.removesuffix(path).endswith("."):  # It belongs to the result of a call or an index.
            return None
        reply = await self.run.seen(placed.file, line, path + word[0])
        if reply is None or not (reply.before or reply.after):
            return None
        runs, *values = values_seen(reply)
        is_partial = reply.incomplete and placed.annotations.not_run is None
        ending = ["Only a part of the run was recorded."] if is_partial else []
        return printable("\n".join([f"{path}{word[0]}, in {runs}", *values, *ending]))

    async def hints(self, document: Document, first: int, last: int) -> list[Json]:
        placed = await self._place(document)
        return [
            {
                "position": document.position(line),
                "label": clip(f"# {printable(effects_of(row))}", _LONGEST_HINT),
                "paddingLeft": True,
                "tooltip": "From the last time that this line ran to its end.",
            }
            for row in (placed.annotations.lines if placed else ())
            if placed and first <= (line := placed.lines.get(row.line, -1)) <= last
        ]

    async def lenses(self, document: Document) -> list[Json]:
        placed, lenses = await self._place(document), []
        for row in placed.annotations.functions if placed else ():
            if placed and (line := placed.lines.get(row.line)) is not None:
                for title, position in ((count(row.calls, "call"), row.position), (exceptions_of(row), row.raised_at)):
                    if title and position is not None:
                        # VS Code would draw `$(name)` as an icon.
                        title, arguments = printable(title).replace("$(", "$ ("), [str(self.run.trace), position]
                        command = {"title": title, "command": OPEN_CALL, "arguments": arguments}
                        lenses.append({"range": document.whole_lines(line, line), "command": command})
        return lenses

    async def diagnostics(self, document: Document) -> list[Json]:
        placed, found = await self._place(document), []
        if placed is None:
            return []
        for fault in self.run.faults:
            failure = fault.failure
            if failure.file == placed.file and (line := placed.lines.get(failure.line)) is not None:
                what = clip(": ".join(filter(None, (failure.type, fault.message))), _LONGEST_MESSAGE)
                message = f"{failure.test} failed: {what}" if failure.test else f"The run crashed: {what}"
                found.append(_diagnostic(document, line, line, _ERROR, message, await self._related(fault)))
            for rank, suspect in enumerate(failure.suspects, 1):
                if suspect.file == placed.file and (line := placed.lines.get(suspect.line)) is not None:
                    message = f"Suspect {rank} of {len(failure.suspects)} for {failure.test}: {suspect.evidence}"
                    related = await self._remark(failure.file, failure.line, "The test failed here.")
                    severity = _WARNING if rank == 1 else _INFORMATION
                    found.append(
                        _diagnostic(document, line, line, severity, message, related + await self._related(fault))
                    )
        for first, last in placed.annotations.not_run or ():
            if first in placed.lines and placed.lines.get(last) == placed.lines[first] + last - first:
                dimmed = _diagnostic(document, placed.lines[first], placed.lines[last], _HINT, "Did not run.", [])
                found.append(dimmed | {"tags": [_UNNECESSARY]})
        return found

    def failing_documents(self) -> list[Document]:
        """Those with a failure or a suspect, which are worth listing even if they are not open."""
        files = KeptRun("", [each.failure for each in self.run.faults]).failing_files()
        return [self._documents.at(self.run.path_of(file)) for file in sorted(files)]

    async def _related(self, fault: Fault) -> list[Json]:
        return [each for step in fault.chain for each in await self._remark(step.file, step.line, _step_text(step))]

    async def _remark(self, file: str, line: int, text: str) -> list[Json]:
        """Nothing if the place has been edited since."""
        placed = await self._place(self._documents.at(self.run.path_of(file)))
        if placed is None or (moved := placed.lines.get(line)) is None:
            return []
        location = {"uri": placed.document.uri, "range": placed.document.whole_lines(moved, moved)}
        return [{"location": location, "message": printable(text)}]

    async def _place(self, document: Document) -> _Placed | None:
        file = self.run.file_at(document.path)
        if file is None:
            return None
        marks, known = await self.run.marks(file), self._placed.get(file)
        lines = (
            known.lines if known and known.document.text == document.text else marks.anchors.moved_to(document.lines)
        )
        self._placed[file] = _Placed(document, file, lines, marks.annotations or Annotations(folder=""))
        return self._placed[file]


def _step_text(step: Step) -> str:
    value = words(step.expr, step.value, between=" = ")
    return words(value or step.source, step.when, step.note, between="; ")


def _diagnostic(document: Document, first: int, last: int, severity: int, message: str, related: list[Json]) -> Json:
    fields = {"range": document.whole_lines(first, last), "severity": severity, "source": _SOURCE}
    return fields | {"message": printable(message)} | ({"relatedInformation": related} if related else {})
