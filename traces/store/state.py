"""What the records up to a position add up to: the frames, the globals and the objects."""

from collections.abc import Iterator
from typing import Any

from langdebug.traces.format.reader import Record
from langdebug.traces.store.catalogue import EVENTS, Catalogue, Code

ENTRIES = frozenset(("call", "resume", "running"))
EXITS = frozenset(("return", "yield", "unwind"))


class Frame:
    """`entry` is the record that began it, at `start`. `place` and `earlier` are its last two places."""

    __slots__ = ("code", "earlier", "entry", "error", "number", "parent", "place", "start", "thread", "variables")

    def __init__(
        self, entry: Record, start: int, code: Code, parent: "Frame | None", variables: dict[str, Any]
    ) -> None:
        self.number: int = entry["frame"]
        self.entry = entry
        self.start = start
        self.code = code
        self.parent = parent
        self.thread: str = entry["thread"] if parent is None else parent.thread
        self.variables = variables
        self.place = self.earlier = (start, entry)
        # The last exception raised in it.
        self.error: Record | None = None

    def line_of(self, place: tuple[int, Record]) -> int:
        record = place[1]
        return record.get("line") or (self.code.line_at(record["ip"]) if "ip" in record else self.code.line)

    def is_inside(self, number: int) -> bool:
        frame = self.parent
        while frame is not None and frame.number != number:
            frame = frame.parent
        return frame is not None


class State:
    """An object's entry is never changed, only replaced, so whoever holds one keeps that moment's value."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self.position = -1
        self.process_start = 0
        self.frames: dict[int, Frame] = {}
        self.globals: dict[str, dict[str, Any]] = {}
        self.objects: dict[int, Record] = {}
        # The frame of the latest event. It may have left since.
        self.frame: Frame | None = None
        # From a `debugger` record to the next sweep, changes are the debugger's.
        self.is_debugger_at_work = False
        # For the indexer: the objects and globals that changed, the changes found late, and the rare records.
        self.touched: set[int | str] = set()
        self.late: list[tuple[int | str, int, int]] = []
        self.rare: list[tuple[int, Record]] = []

    def walk(self, records: list[Record], is_indexing: bool = False) -> Iterator[Record]:
        """Applies each record and then yields it. This is the indexer's inner loop, so the common cases are inline."""
        frames, position = self.frames, self.position
        process = self._catalogue.processes.get(self.process_start)
        codes = process.codes if process else {}
        for record in records:
            self.position = position = position + 1
            event = record["event"]
            if event == "line":
                self.frame = frame = frames[record["frame"]]
                frame.earlier = frame.place
                frame.place = (position, record)
                frame.code.lines_run.add(record["line"])
                if len(record) == 4:
                    yield record
                    continue
            elif event == "call":
                code = codes[record["code"]]
                code.calls += 1
                parent = frames[record["parent"]] if "parent" in record else None
                frame = Frame(record, position, code, parent, record["args"].copy() if "args" in record else {})
                self.frame = frames[record["frame"]] = frame
            elif event in EXITS:
                self.frame = frame = frames.pop(record["frame"])
                frame.code.crossings += 1
            else:
                if is_indexing and event not in ("update", "op"):
                    self.rare.append((position, record))
                other = self._apply_other(event, record, is_indexing)
                if other is None:
                    codes = self._catalogue.processes[self.process_start].codes
                    self._apply_shared(record, is_indexing)
                    yield record
                    continue
                frame = other
            if "set" in record:
                frame.variables.update(record["set"])
                frame.code.names_set.update(record["set"])
            if "unset" in record:
                frame.code.names_set.update(record["unset"])
                for name in record["unset"]:
                    frame.variables.pop(name, None)
            if "objects" in record or "globals" in record:
                self._apply_shared(record, is_indexing)
            yield record

    def _apply_other(self, event: str, record: Record, is_indexing: bool) -> Frame | None:
        """Gives the frame whose variables the record may change. An unknown event is passed over."""
        frames = self.frames
        if event == "update":
            return frames[record["frame"]] if "frame" in record else None
        if event in ("op", "raise"):
            self.frame = frame = frames[record["frame"]]
            frame.earlier, frame.place = frame.place, (self.position, record)
            frame.error = record.get("exception", frame.error)
            return frame
        if event in ENTRIES:
            code = self._catalogue.processes[self.process_start].codes[record["code"]]
            code.crossings += 1
            parent = frames[record["parent"]] if "parent" in record else None
            self.frame = frames[record["frame"]] = Frame(record, self.position, code, parent, {})
            return self.frame
        if event == "drop":
            del frames[record["frame"]]
        elif event == "uncaught":
            self.frame = self.top(record["thread"])
        elif event in ("debugger", "sweep"):
            self.is_debugger_at_work = event == "debugger"
            for number in record.get("dropped", ()):
                self.objects.pop(number, None)
        elif event in ("header", "process", "lost"):
            frames.clear()
            self.globals, self.objects, self.frame = {}, {}, None
            self.process_start = self.process_start if event == "lost" else self.position
        if is_indexing and event in EVENTS:
            self._catalogue.add(self.position, record)
        return None

    def _apply_shared(self, record: Record, is_indexing: bool) -> None:
        for change in record.get("globals", ()):
            names = self.globals.setdefault(change["module"], {})
            if "value" in change:
                names[change["name"]] = change["value"]
            else:
                names.pop(change["name"], None)
            if is_indexing:
                self._note(global_key(change["module"], change["name"]), change)
        objects = self.objects
        for change in record.get("objects", ()):
            number = change["id"]
            if "at" in change:
                entry, at = objects[number].copy(), change["at"]
                items = entry["items"]
                entry["items"] = items[:at] + change["items"] + items[at + change["drop"] :]
                entry["length"] = change["length"]
                objects[number] = entry
            else:
                objects[number] = change
            if is_indexing:
                self._note(number, change)

    def _note(self, key: int | str, change: Record) -> None:
        self.touched.add(key)
        if "age" in change:
            self.late.append((key, self.position, self.position - change["age"]))

    def top(self, thread: str) -> Frame | None:
        return next((frame for frame in reversed(self.frames.values()) if frame.thread == thread), None)

    def checkpoint(self) -> Record:
        frames = [
            [each.entry, each.start, each.variables, each.place, each.earlier, each.error]
            for each in self.frames.values()
        ]
        return {
            "position": self.position,
            "process": self.process_start,
            "frames": frames,
            "frame": self.frame and self.frame.number,
            "debugger": self.is_debugger_at_work,
            "globals": self.globals,
            "objects": list(self.objects.values()),
        }

    def restore(self, checkpoint: Record) -> None:
        self.position, self.process_start = checkpoint["position"], checkpoint["process"]
        self.globals, self.is_debugger_at_work = checkpoint["globals"], checkpoint["debugger"]
        self.objects = {entry["id"]: entry for entry in checkpoint["objects"]}
        for entry, start, variables, place, earlier, error in checkpoint["frames"]:
            code = self._catalogue.processes[self.process_start].codes[entry["code"]]
            frame = Frame(entry, start, code, self.frames.get(entry.get("parent")), variables)
            frame.place, frame.earlier, frame.error = tuple(place), tuple(earlier), error
            self.frames[frame.number] = frame
        self.frame = self.frames.get(checkpoint["frame"])


def global_key(module: str, name: str) -> str:
    return f"global {module} {name}"


def line_key(code: Code, line: int) -> str:
    return f"line {code.key} {line}"


def variable_key(code: Code, name: str) -> str:
    return f"variable {code.key} {name}"


def entry_key(code: Code) -> str:
    """A frame of this code begins, resumes or leaves."""
    return f"entry {code.key}"
