"""The breakpoints and `catch` setting that every process of a run is given, and how far each breakpoint has got."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from langdebug.protocol.errors import nearest
from langdebug.protocol.places import Place
from langdebug.protocol.requests.stopping import Break, Catch
from langdebug.protocol.wire import Json

_STAGES = ("set", "loaded", "entered", "reached")


@dataclass
class _Standing:
    request: Break
    spec: Json
    binding: Json
    stage: str = "set"
    has_fired: bool = False


@dataclass
class Standing:
    catch: Json = field(default_factory=lambda: catch_spec(Catch()))
    _breakpoints: dict[int, _Standing] = field(default_factory=dict)
    _ended: set[int] = field(default_factory=set)
    # The hits of processes that have ended.
    _banked: Counter[int] = field(default_factory=Counter)

    def add(self, number: int, request: Break, place: Place, located: Json) -> tuple[Json, Json]:
        """Gives what the probes need, and what the client is told."""
        spec = {"id": number, **location_spec(place, located), "if": request.condition}
        spec |= {"hit": request.hit, "log": request.log, "once": request.once}
        shown = [{"file": each["file"], "line": each["line"]} for each in located["locations"]]
        if shown:
            binding = {**shown[0], "verified": True, **({"locations": shown} if len(shown) > 1 else {})}
        else:
            near = nearest(str(place.function), located["names"])
            advice = f"Did you mean `{near}`?" if near else "For a library's, use `module:function`."
            message = f"No known file defines `{place.function}`; it binds if such a function runs. {advice}"
            binding = {"file": None, "line": None, "verified": False, "message": message}
        self._breakpoints[number] = _Standing(request, spec, binding)
        return spec, dict(binding)

    def remove(self, number: int) -> None:
        self._breakpoints.pop(number, None)

    def has_any(self, numbers: Iterable[int]) -> bool:
        return any(number in self._breakpoints for number in numbers)

    def end(self, number: int) -> None:
        self.remove(number)
        self._ended.add(number)

    def fire(self, numbers: Iterable[int]) -> list[int]:
        """Gives those that were for once only, and have now ended."""
        fired = [number for number in numbers if number in self._breakpoints]
        for number in fired:
            self._breakpoints[number].has_fired = True
        spent = [number for number in fired if self._breakpoints[number].request.once]
        for number in spent:
            self.end(number)
        return spent

    def advance(self, progress: Json) -> None:
        standing = self._breakpoints.get(progress["id"])
        if standing is not None:
            standing.stage = max(standing.stage, progress["stage"], key=_STAGES.index)
            if not standing.binding["verified"] and "line" in progress:
                standing.binding = {
                    "file": progress["file"],
                    "line": progress["line"],
                    "verified": True,
                    "message": None,
                }

    def bank(self, hits: dict[int, int]) -> None:
        self._banked.update(hits)

    def for_new_process(self) -> Json:
        return {"add": [each.spec for each in self._breakpoints.values()], "catch": self.catch}

    def status(self, live_hits: Iterable[dict[int, int]]) -> dict[int, Json]:
        hits = sum(map(Counter, live_hits), self._banked)
        status: dict[int, Json] = {number: {"hits": count} for number, count in hits.items()}
        status |= {number: {**each.binding, "hits": hits[number]} for number, each in self._breakpoints.items()}
        return status | {number: {"ended": True} for number in self._ended}

    def unhit(self) -> list[Json]:
        """Why each breakpoint that never fired did not."""
        rows = []
        for number, each in self._breakpoints.items():
            if not each.has_fired:
                kind, message = self._explain(number, each)
                place = {name: each.binding[name] for name in ("file", "line") if each.binding[name]}
                rows.append({"id": number, "at": each.request.at, **place, "kind": kind, "message": message})
        return rows

    def _explain(self, number: int, standing: _Standing) -> tuple[str, str]:
        request, file = standing.request, standing.binding["file"]
        if standing.stage == "reached":
            hits = self._banked[number]
            if request.condition and not hits and not request.hit:
                return "condition_false", f"The line ran, but `{request.condition}` was never true."
            # A process that was killed has not said how many hits it had.
            count = f"{hits} time{'s' * (hits > 1)}, " if hits else ""
            counted = f" with `{request.condition}` true" if request.condition else ""
            return "too_few_hits", f"The line ran{counted} {count}fewer than {request.hit or 1} times."
        if not standing.spec["locations"]:
            return "not_defined", standing.binding["message"].replace(
                "; it binds if such a function runs", ", and none ran"
            )
        if standing.stage == "set":
            return "not_loaded", f"{file} was never imported or run."
        if "function" in standing.spec["locations"][0]:
            return "not_called", f"`{request.at}` was not called while the breakpoint was set."
        if standing.stage == "entered":
            return "not_reached", "The code around the line ran, but never reached it."
        return "not_reached", f"{file} was loaded, but the line did not run while the breakpoint was set."


def location_spec(place: Place, located: Json) -> Json:
    return {"locations": located["locations"], "name": None if located["locations"] else place.function}


def catch_spec(request: Catch) -> Json:
    return {"when": request.when, "types": request.types, "libraries": request.libraries}
