"""Breakpoints: which instructions have them, and whether a hit stops. All is decided here, with no round trip."""

from __future__ import annotations

import sys

from langdebug.protocol.rules.hits import Hits, LogText

from ..cpython.bytecode import CO_OPTIMIZED, line_ranges, listing_of
from ..errors import Refused
from ..program.evaluation import compile_reader, parse
from ..program.exceptions import exception_line
from ..program.places import entry_of
from ..values.attributes import stored_attribute
from .signals import is_from_handler

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType
    from typing import Any

    from ..probe import Probe
    from ..program.files import File

# How far the program has come towards a breakpoint, which explains one that never fires.
_STAGES = ("set", "loaded", "entered", "reached")


def _log_source(log: LogText) -> str:
    """An expression for the list of a logpoint's values."""
    fields = log.python_fields(lambda field: parse(field, "eval"))
    return f"[{', '.join(fields)}]"


def check_expressions(condition: str | None, log: str | None) -> None:
    for what, text in (("condition", condition), ("log text", log)):
        try:
            if text is not None:
                parse(text if what == "condition" else _log_source(LogText(text)), "eval")
        except SyntaxError as error:
            hint = "A condition is a Python expression, such as `n == 0`. Log text holds them in braces: `n is {n}`."
            raise Refused("bad_condition", f"The {what} `{text!s:.120}` does not compile: {error.msg}.", hint) from None


class Breakpoint:
    def __init__(self, spec: dict[str, Any]) -> None:
        self.number: int = spec["id"]
        self.locations: list[dict[str, Any]] = spec["locations"]
        # A function's name that no known file defines.
        self.name: str | None = spec.get("name")
        self.condition: str | None = spec.get("if")
        self.hits = Hits(spec.get("hit"), spec.get("once", False))
        self.log = LogText(spec["log"]) if spec.get("log") else None
        self.stage = 0
        self.is_deleted = False


class Site:
    """The breakpoints on one instruction. `filter`, if there is one, is false for a hit that needs nothing more."""

    def __init__(self) -> None:
        self.breakpoints: list[Breakpoint] = []
        self.filter: Callable[[FrameType], Any] | None = None
        self.readers: dict[str, Callable[[FrameType], Any]] = {}

    def read(self, frame: FrameType, source: str) -> Any:
        if source not in self.readers:
            self.readers[source] = compile_reader(frame, source)
        return self.readers[source](frame)


class Breakpoints:
    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self.by_number: dict[int, Breakpoint] = {}
        # By the id of a code object, then by offset.
        self.sites: dict[int, dict[int, Site]] = {}
        # The code objects in `sites`, held so that their ids stay theirs.
        self.codes: dict[int, CodeType] = {}
        self.paths: set[str] = set()
        self.names: set[str] = set()
        self.lines: set[int] = set()

    def add(self, spec: dict[str, Any]) -> None:
        added = Breakpoint(spec)
        self.by_number = {**self.by_number, added.number: added}
        self._reindex()
        files = self._probe.files
        for location in added.locations:
            file = files.at(location["path"])
            modules = () if file.is_project and file.loaded_at else list(sys.modules.values())
            if file.loaded_at or any(self._is_from(module, file) for module in modules):
                self._advance(added, "loaded")

    def _is_from(self, module: object, file: File) -> bool:
        path = stored_attribute(module, "__file__", None)
        is_alike = type(path) is str and path.rpartition("/")[2] == file.path.rpartition("/")[2]
        return is_alike and self._probe.files.named(path) is file

    def remove(self, number: int) -> None:
        if number in self.by_number:
            self.by_number[number].is_deleted = True
            self.by_number = {key: each for key, each in self.by_number.items() if key != number}
            self._reindex()

    def _reindex(self) -> None:
        """Forgets all sites. The event source binds the code again."""
        locations = [location for each in self.by_number.values() for location in each.locations]
        self.paths = {location["path"] for location in locations}
        self.lines = {location["line"] for location in locations}
        self.names = {each.name.rpartition(".")[2] for each in self.by_number.values() if each.name}
        self.sites, self.codes = {}, {}

    def bind(self, code: CodeType, file: File, is_starting: bool) -> bool:
        """Finds the sites in a code object, and says whether it has any."""
        if file.path not in self.paths and code.co_name not in self.names:
            return False
        sites: dict[int, Site] = {}
        own_lines = {line for _, _, line in line_ranges(code)}
        for each in self.by_number.values():
            for location in self._locations_in(each, code, file):
                self._advance(each, "loaded")
                function = location.get("function")
                if location["line"] in own_lines and function in (None, [code.co_name, code.co_firstlineno]):
                    for offset in listing_of(code).beginnings(location["line"], first_only=function is not None):
                        sites.setdefault(offset, Site()).breakpoints.append(each)
                        self.lines.add(location["line"])
                        if is_starting:
                            self._advance(each, "entered", function=code.co_name)
        if sites:
            self.codes[id(code)] = code
            self.sites[id(code)] = sites
        return bool(sites)

    def _locations_in(self, each: Breakpoint, code: CodeType, file: File) -> list[dict[str, Any]]:
        if each.name is None:
            return [location for location in each.locations if location["path"] == file.path]
        dotted = "." + getattr(code, "co_qualname", each.name).replace(".<locals>", "")
        if code.co_flags & CO_OPTIMIZED and dotted.endswith(f".{each.name}") and dotted.endswith(f".{code.co_name}"):
            return [entry_of(file, code)]
        return []

    def hit(self, frame: FrameType, site: Site, filtered: bool | BaseException | None) -> list[int]:
        """The breakpoints that stop here. `filtered` is what the site's filter gave or raised, if it ran."""
        stopping = []
        for each in site.breakpoints:
            self._advance(each, "reached", file=self._probe.files.of_frame(frame).shown, line=frame.f_lineno)
            try:
                if isinstance(filtered, BaseException):
                    raise filtered
                if each.is_deleted or (each.condition and not (filtered or site.read(frame, each.condition))):
                    continue
            except (Exception, SystemExit) as error:
                if is_from_handler(error):
                    self._probe.tracer.source.survive_exception(frame)
                    raise
                message = f"The condition of breakpoint {each.number} raised {exception_line(error)}"
                self._probe.warn({"kind": "condition_error", "message": message, "breakpoint": each.number})
                stopping.append(each.number)
                continue
            finally:
                if each.condition and len(site.breakpoints) == 1:
                    site.filter = site.readers.get(each.condition)
            if not each.hits.fires():
                continue
            if each.log is None:
                stopping.append(each.number)
            else:
                self._probe.send({"event": "log", "text": self._log_text(frame, site, each.log), "id": each.number})
            each.is_deleted = each.hits.is_spent
        return stopping

    def _log_text(self, frame: FrameType, site: Site, log: LogText) -> str:
        try:
            return log.filled([str(value) for value in site.read(frame, _log_source(log))])
        except (Exception, SystemExit) as error:
            if is_from_handler(error):
                raise
            return log.failed(exception_line(error))

    def _advance(self, each: Breakpoint, stage: str, **details: Any) -> None:
        if _STAGES.index(stage) > each.stage:
            each.stage = _STAGES.index(stage)
            self._probe.send({"event": "progress", "id": each.number, "stage": stage, **details})

    def hit_counts(self) -> list[list[int]]:
        return [[number, each.hits.count] for number, each in self.by_number.items() if each.hits.count]
