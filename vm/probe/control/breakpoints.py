"""Breakpoints: which instructions have them, and whether a hit stops. All is decided here, with no round trip.

A breakpoint comes as a file and a line, often before that file is imported. It is bound to a code object when the event
source first sees that code run, or at once if the code has run before. Binding gives each instruction at which the line
begins a `Site`. Breakpoints are indexed by line, and so is the code that has run, so the cost of adding, removing or
binding one does not depend on how many others there are.

A line is a line of one text of the file. When a module starts to run from another text, as after `importlib.reload` or
in a reloader's new process, each of its breakpoints is looked up again. Code of the old text keeps the old lines.
"""

from __future__ import annotations

import sys
from _weakref import ref

from langdebug.protocol.rules.hits import Hits, LogText
from langdebug.protocol.rules.places import moved_line

from ..cpython.bytecode import CO_OPTIMIZED, line_ranges, listing_of
from ..errors import Refused
from ..events.shelter import Shelter
from ..program.embedded import DJANGO_METHOD, django_tag, embedding_of, may_be_embedded, spot_of
from ..program.evaluation import compile_reader, parse
from ..program.exceptions import exception_line
from ..program.places import entry_of
from ..program.sources import read_source
from ..values.attributes import stored_attribute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType
    from typing import Any

    from ..outbox import Outbox
    from ..program.embedded import Embedding
    from ..program.files import File, Files
    from ..program.places import Location, Places

# How far the program has come towards a breakpoint, which explains one that never fires.
_STAGES = ("set", "loaded", "entered", "reached")


def _log_source(log: LogText) -> str:
    """An expression for the list of a logpoint's values."""
    fields = log.python_fields(lambda field: parse(field, "eval"))
    return f"[{', '.join(fields)}]"


def check_expressions(condition: str | None, log: str | None) -> None:
    """Refuses a condition or a logpoint's text that does not compile."""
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
        self.locations: list[Location] = spec["locations"]
        # The place as the user gave it, to look it up again after an edit.
        self.place: dict[str, Any] = spec["place"]
        # A function's name that no known file defines.
        self.name: str | None = spec.get("name")
        self.condition: str | None = spec.get("if")
        self.hits = Hits(spec.get("hit"), spec.get("once", False))
        self.log = LogText(spec["log"]) if spec.get("log") else None
        # Where it was in earlier texts of its files, each with the lines of that text.
        self.earlier: list[tuple[Location, list[str]]] = []
        self.stage = 0
        self.is_deleted = False
        # The code objects and offsets that it is bound to.
        self.bindings: list[tuple[CodeType, int]] = []


class Site:
    """The breakpoints on one instruction. `filter`, if there is one, is false for a hit that needs nothing more."""

    def __init__(self, breakpoints: list[Breakpoint]) -> None:
        self.breakpoints = breakpoints
        self.filter: Callable[[FrameType], Any] | None = None
        self.readers: dict[str, Callable[[FrameType], Any]] = {}

    def read(self, frame: FrameType, source: str) -> Any:
        """Evaluates an expression in a frame that stands at this site."""
        if source not in self.readers:
            self.readers[source] = compile_reader(frame, source)
        return self.readers[source](frame)


class _SeenCode:
    """The code objects of one file that have run, held weakly. They are indexed only once a breakpoint needs that."""

    def __init__(self) -> None:
        self.by_id: dict[int, ref[CodeType]] = {}
        # The ids of those that have been bound, and so get each new breakpoint as it is added.
        self.bound: set[int] = set()
        self._unindexed: dict[int, ref[CodeType]] = {}
        self._by_line: dict[int | None, list[ref[CodeType]]] = {}
        # The code of templates and doctests that stands for lines of the file.
        self.embedded: dict[int, tuple[ref[CodeType], Embedding]] = {}

    def add(self, code: CodeType) -> None:
        known = self.by_id.get(id(code))
        if known is None or known() is not code:
            self.bound.discard(id(code))
            self.by_id[id(code)] = self._unindexed[id(code)] = ref(code)

    def with_line(self, line: int) -> list[CodeType]:
        while self._unindexed:
            _, reference = self._unindexed.popitem()
            for code in _alive([reference]):
                for each in _lines_of(code):
                    self._by_line.setdefault(each, []).append(reference)
        return _alive(self._by_line.get(line, []))


def _alive(references: list[ref[CodeType]]) -> list[CodeType]:
    return [code for code in (each() for each in references) if code is not None]


def _lines_of(code: CodeType) -> set[int | None]:
    return {line for _, _, line in line_ranges(code)}


class Breakpoints:
    """`add` and `remove` are called under the run's lock. `bind` and `hit` are not, so lists are only replaced."""

    def __init__(self, files: Files, places: Places, outbox: Outbox) -> None:
        self._files = files
        self._places = places
        self._outbox = outbox
        self.by_number: dict[int, Breakpoint] = {}
        # By the id of a code object, then by offset. The breakpoints hold that code, so that its id stays its own.
        self.sites: dict[int, dict[int, Site]] = {}
        # The breakpoints that have locations, by path and line.
        self._paths: dict[str, dict[int | None, list[tuple[Breakpoint, Location]]]] = {}
        # The breakpoints that have only a function's name, by the last part of that.
        self._names: dict[str, list[Breakpoint]] = {}
        # A line that is not among these has no site in any file.
        self.lines: set[int] = set()
        self._seen: dict[File, _SeenCode] = {}
        # By path, the breakpoints whose file has not been loaded yet.
        self._unloaded: dict[str, list[Breakpoint]] = {}

    def may_be_in(self, file: File) -> bool:
        """False for a file none of whose code needs to be bound."""
        return bool(self._names) or file.path in self._paths or (bool(self._paths) and may_be_embedded(file))

    def add(self, spec: dict[str, Any]) -> list[CodeType]:
        """Gives the code objects that it has been bound to."""
        added = self.by_number[spec["id"]] = Breakpoint(spec)
        for name in _names_of(added):
            self._names[name] = [*self._names.get(name, ()), added]
            for file, seen in list(self._seen.items()):
                for code in _alive(list(seen.by_id.values())):
                    self._bind_by_name(added, code, file, is_starting=False)
        for location in added.locations:
            file = self._index(added, location)
            if file.loaded_at or (file.path not in self._unloaded and self._is_imported(file)):
                self._advance(added, "loaded")
            else:
                self._unloaded.setdefault(file.path, []).append(added)
            self._bind_to_seen(added, location, file)
        return [code for code, _ in added.bindings]

    def _index(self, each: Breakpoint, location: Location) -> File:
        file = self._files.shown_as(location["file"])
        by_line = self._paths.setdefault(file.path, {})
        by_line[location["line"]] = [*by_line.get(location["line"], ()), (each, location)]
        return file

    def _unindex(self, each: Breakpoint, location: Location) -> None:
        path = self._files.shown_as(location["file"]).path
        by_line = self._paths.get(path, {})
        others = [pair for pair in by_line.get(location["line"], ()) if pair[0] is not each]
        _set_or_drop(by_line, location["line"], others)
        _set_or_drop(self._paths, path, by_line)

    def _bind_to_seen(self, each: Breakpoint, location: Location, file: File) -> None:
        seen, line = self._seen.get(file) or _SeenCode(), location["line"]
        for code in seen.with_line(line):
            if file.older_lines(code) is None:
                self._bind_location(each, location, code, is_starting=False)
        for older in file.earlier_texts():  # A call that was under way at a reload still runs one of these.
            there = moved_line(file.lines(), older, line)
            if older[there - 1 : there] == file.lines()[line - 1 : line] and "function" not in location:
                each.earlier.append(({**location, "line": there}, older))
                for code in seen.with_line(there):
                    if file.older_lines(code) is older:
                        self._bind_line(each, code, there, is_starting=False, first_only=False)
        for reference, embedding in list(seen.embedded.values()):
            for code in _alive([reference]):
                self._bind_embedded(each, line, code, embedding, is_starting=False)

    def _is_imported(self, file: File) -> bool:
        """For a file none of whose code has been seen to run."""
        name = file.path.rpartition("/")[2]
        paths = (stored_attribute(module, "__file__", None) for module in list(sys.modules.values()))
        return any(type(path) is str and path.endswith(name) and self._files.named(path) is file for path in paths)

    def remove(self, number: int) -> list[CodeType]:
        """Gives the code objects that it was bound to."""
        removed = self.by_number.pop(number, None)
        if removed is None:
            return []
        removed.is_deleted = True
        for name in _names_of(removed):
            _set_or_drop(self._names, name, [each for each in self._names[name] if each is not removed])
        for location in removed.locations:
            self._unindex(removed, location)
        for code, offset in removed.bindings:
            sites = self.sites.get(id(code), {})
            staying = [each for each in sites[offset].breakpoints if each is not removed] if offset in sites else []
            _set_or_drop(sites, offset, staying and Site(staying))
            _set_or_drop(self.sites, id(code), sites)
        if not self.by_number:
            self.lines.clear()
        return [code for code, _ in removed.bindings]

    def bind(self, frame: FrameType, file: File, is_starting: bool) -> bool:
        """Takes note of the code of a frame that runs, finds the sites in it, and says whether it has any."""
        code, embedding = frame.f_code, embedding_of(frame, self._files)
        if embedding is not None:
            self._seen.setdefault(embedding.file, _SeenCode()).embedded[id(code)] = ref(code), embedding
            for line in set(embedding.starts.values()):
                for each, _ in self._paths.get(embedding.file.path, {}).get(line, ()):
                    self._bind_embedded(each, line, code, embedding, is_starting)
            return id(code) in self.sites
        if code.co_name == "<module>" and is_starting and (file.path in self._paths or file.stamp):
            with Shelter(self._outbox.warn):
                self._notice_edit(file, code)
        is_named = file.is_project or not file.path.startswith("<")
        seen = self._seen.get(file) or self._seen.setdefault(file, _SeenCode()) if is_named else None
        if seen is not None:
            seen.add(code)
            if id(code) in seen.bound and not is_starting:
                return id(code) in self.sites
        for each in self._unloaded.pop(file.path, ()):
            self._advance(each, "loaded")
        by_line, older = self._paths.get(file.path), file.older_lines(code)
        if older is not None:
            for each in list(self.by_number.values()):
                for location in [location for location, lines in each.earlier if lines is older]:
                    self._bind_location(each, location, code, is_starting)
        elif by_line:
            for own_line in _lines_of(code):
                for each, location in by_line.get(own_line, ()):
                    self._bind_location(each, location, code, is_starting)
        for each in self._names.get(code.co_name, ()):
            self._bind_by_name(each, code, file, is_starting)
        if seen is not None:
            seen.bound.add(id(code))
        return id(code) in self.sites

    def _notice_edit(self, file: File, module: CodeType) -> None:
        lines = file.lines()
        if file.is_edited():
            file.take_edit(module, read_source(file.path))
        else:
            file.adopt(module)
        self.follow_edit(file, lines)

    def follow_edit(self, file: File, old_lines: list[str]) -> None:
        """Looks up again each breakpoint that was found in another text of the file than the one that now runs."""
        pairs = [pair for pairs in list(self._paths.get(file.path, {}).values()) for pair in pairs]
        for each in dict.fromkeys(each for each, location in pairs if location.get("stamp") != file.stamp):
            old = [location for location in each.locations if location["file"] == file.shown]
            try:
                new = self._locate_again({**each.place, "file": file.path}, old[0], file, old_lines)
            except Refused as refusal:
                new, message = [], f"Breakpoint {each.number} is not set: {refusal}"
                self._outbox.warn({"kind": "breakpoint_lost", "message": message, "breakpoint": each.number})
            for location in old:
                self._unindex(each, location)
                each.earlier.append((location, old_lines))
            each.locations = [location for location in each.locations if location not in old] + new
            for location in new:
                self._index(each, location)
            self._outbox.send({"event": "moved", "id": each.number, "locations": each.locations})

    def _locate_again(self, place: dict[str, Any], old: Location, file: File, old_lines: list[str]) -> list[Location]:
        """A line's number follows the line, unless it was given after the edit. So does a text that was edited away."""
        is_text_gone = "text" in place and not any(place["text"] in line for line in file.lines())
        is_by_number = "line" in place and not old.get("is_for_edit")
        if old_lines is not file.lines() and (is_by_number or is_text_gone):
            place = {"file": file.path, "line": moved_line(old_lines, file.lines(), old["line"])}
        return self._places.locate(place)

    def _bind_by_name(self, each: Breakpoint, code: CodeType, file: File, is_starting: bool) -> None:
        if each.name is None:  # It is in a template, which may be one of Django's.
            if code.co_name == DJANGO_METHOD and file.path.endswith("/django/template/base.py"):
                self._bind_line(each, code, entry_of(file, code)["line"], is_starting=False, first_only=True)
            return
        dotted = "." + getattr(code, "co_qualname", each.name).replace(".<locals>", "")
        if code.co_flags & CO_OPTIMIZED and dotted.endswith(f".{each.name}") and dotted.endswith(f".{code.co_name}"):
            self._advance(each, "loaded")
            self._bind_location(each, entry_of(file, code), code, is_starting)

    def _bind_location(self, each: Breakpoint, location: Location, code: CodeType, is_starting: bool) -> None:
        function = location.get("function")
        if function in (None, [code.co_name, code.co_firstlineno]) and not location.get("is_embedded"):
            self._bind_line(each, code, location["line"], is_starting, first_only=function is not None)

    def _bind_embedded(
        self, each: Breakpoint, line: int, code: CodeType, embedding: Embedding, is_starting: bool
    ) -> None:
        # A template's line may come up again, as when a loop's end is laid at its start.
        own = [start for start in _lines_of(code) if start and embedding.starts.get(start) == line]
        if own:
            self._bind_line(each, code, min(own), is_starting, first_only=False)

    def _bind_line(self, each: Breakpoint, code: CodeType, line: int, is_starting: bool, first_only: bool) -> None:
        for offset in () if each.is_deleted else listing_of(code).beginnings(line, first_only):
            sites = self.sites.setdefault(id(code), {})
            there = sites[offset].breakpoints if offset in sites else []
            if each not in there:
                each.bindings.append((code, offset))
                self.lines.add(line)
                # The site is a new one, because the old one's filter would pass over this breakpoint.
                sites[offset] = Site(sorted([*there, each], key=lambda breakpoint: breakpoint.number))
            if is_starting:
                self._advance(each, "entered", function=code.co_name)

    def _is_at_other_tag(self, each: Breakpoint, frame: FrameType) -> bool:
        """One site serves every tag of every Django template."""
        if frame.f_code.co_name != DJANGO_METHOD or not _is_in_template(each):
            return False
        tag = django_tag(frame)
        here = tag and (self._files.at(tag[0]).shown, tag[1], tag[2])
        return not any((one["file"], one["line"], one.get("tag")) == here for one in each.locations)

    def hit(self, frame: FrameType, site: Site, filtered: bool | BaseException | None) -> list[int]:
        """The breakpoints that stop here. `filtered` is what the site's filter gave or raised, if it ran."""
        stopping = []
        for each in site.breakpoints:
            if self._is_at_other_tag(each, frame):
                continue
            if each.stage < _STAGES.index("reached"):
                spot = spot_of(frame, frame.f_lineno, self._files)
                self._advance(each, "reached", file=spot.file.shown, line=spot.line)
            try:
                if isinstance(filtered, BaseException):
                    raise filtered
                if each.is_deleted or (each.condition and not (filtered or site.read(frame, each.condition))):
                    continue
            except (Exception, SystemExit) as error:
                message = f"The condition of breakpoint {each.number} raised {exception_line(error)}"
                self._outbox.warn({"kind": "condition_error", "message": message, "breakpoint": each.number})
                stopping.append(each.number)
                continue
            finally:
                if each.condition and len(site.breakpoints) == 1 and not _is_in_template(each):
                    site.filter = site.readers.get(each.condition)
            if not each.hits.fires():
                continue
            if each.log is None:
                stopping.append(each.number)
            else:
                self._outbox.send({"event": "log", "text": self._log_text(frame, site, each.log), "id": each.number})
            each.is_deleted = each.hits.is_spent
        return stopping

    def _log_text(self, frame: FrameType, site: Site, log: LogText) -> str:
        try:
            return log.filled([str(value) for value in site.read(frame, _log_source(log))])
        except (Exception, SystemExit) as error:
            return log.failed(exception_line(error))

    def _advance(self, each: Breakpoint, stage: str, **details: object) -> None:
        if _STAGES.index(stage) > each.stage:
            each.stage = _STAGES.index(stage)
            self._outbox.send({"event": "progress", "id": each.number, "stage": stage, **details})

    def hit_counts(self) -> list[list[int]]:
        """The number and the hits of each breakpoint that has had any."""
        return [[number, each.hits.count] for number, each in list(self.by_number.items()) if each.hits.count]


def _is_in_template(each: Breakpoint) -> bool:
    return any("tag" in location for location in each.locations)


def _names_of(each: Breakpoint) -> list[str]:
    """The name of the code, in whatever file, that the breakpoint may have to be bound to."""
    return [DJANGO_METHOD] if _is_in_template(each) else [] if each.name is None else [each.name.rpartition(".")[2]]


def _set_or_drop(table: dict[Any, Any], key: object, value: object) -> None:
    """Keeps a table free of empty entries, so that a key in it means something."""
    if value:
        table[key] = value
    else:
        table.pop(key, None)
