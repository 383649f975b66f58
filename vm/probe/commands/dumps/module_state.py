"""`dump globals`: the state that modules keep, and how it has changed since the last look."""

from __future__ import annotations

from types import FunctionType

from langdebug.protocol.rules.matching import is_match

from ...cpython.variables import is_noise
from ...values.attributes import MISSING, class_attribute, class_dict, class_module, is_a, stored_attributes
from ...values.containers import is_plain
from ...values.fingerprint import Fingerprint
from ...values.formatting import describe
from ..state import value_limit
from .selection import chosen_modules, page

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from ...control.run_state import RunState
    from .shapes import Dumped, DumpRequest

# Beside the differences, the unchanged rest is shown only while it is this short.
_SHORT_LIST = 20
_MUTABLE = (list, dict, set, bytearray)

# By module, then name: the value's id, its fingerprint and its text. No value is kept alive.
_previous: dict[str, dict[str, tuple[int, int, str]]] = {}
_seen_whole_project: list[bool] = []


def dump_globals(run: RunState, request: DumpRequest) -> Dumped:
    """Each dump is the baseline for the next one's `since`."""
    modules, limit = chosen_modules(run.files, request.get("module")), value_limit(request["budget"])
    is_whole = request.get("module") is None
    has_baseline = bool(_seen_whole_project) if is_whole else all(name in _previous for name in modules)
    shown: dict[str, str] = {}
    diff: dict[str, list[str]] = {"added": [], "changed": [], "removed": [], "in_place": [], "partly_compared": []}
    before: dict[str, str] = {}
    for module_name, module in modules.items():
        prefix = f"{module_name}." if is_whole and module_name != "__main__" else ""
        old, new = _previous.get(module_name, {}), {}
        for name, value, is_listed in _state_of(module_name, module):
            # A class or module counts by identity here: what it holds has rows of its own.
            fingerprint, label = Fingerprint((value,)), prefix + name
            new[name] = id(value), fingerprint.digest, describe(value, limit)
            if not is_match(label, request.get("match")):
                continue
            is_same_object = name in old and old[name][0] == id(value) and not is_plain(value)
            is_changed = name in old and (old[name][1] != fingerprint.digest or not (is_same_object or is_plain(value)))
            if is_changed and request.get("since"):
                diff["changed"].append(label)
                diff["in_place"] += [label] * is_same_object
                before[label] = old[name][2]
            elif name not in old and (is_listed or request["all"]):
                diff["added"].append(label)
            elif (fingerprint.is_partial or fingerprint.is_hidden) and is_listed:
                diff["partly_compared"].append(label)
            if is_listed or request["all"] or label in before:
                shown[label] = new[name][2]
        diff["removed"] += [
            prefix + name for name in old if name not in new and is_match(prefix + name, request.get("match"))
        ]
        if not request["start"]:  # Fetching a later page must not move the baseline.
            _previous[module_name] = new
    if is_whole:
        _seen_whole_project[:] = [True]
    return _reply(request, shown, diff if has_baseline else None, before)


def _reply(
    request: DumpRequest, shown: dict[str, str], diff: dict[str, list[str]] | None, before: dict[str, str]
) -> Dumped:
    names = list(shown)
    extra: Dumped = {}
    if request.get("since") and diff is None:
        extra = {"message": "There is no earlier dump to compare with. This one is the baseline."}
    elif request.get("since") and diff is not None:
        differing = dict.fromkeys(diff["changed"] + diff["added"])
        rest = [name for name in names if name not in differing]
        names = [*differing, *rest] if len(rest) <= _SHORT_LIST else list(differing)
        extra = {"before": before, "unchanged": len(shown) - len(names), "partly_compared": diff["partly_compared"]}
        extra |= {"added": diff["added"], "changed": diff["changed"], "removed": diff["removed"]}
        extra["in_place"] = diff["in_place"]
    rows, cut = page(request, len(names), "globals")
    return {**extra, "globals": {name: shown[name] for name in names[rows]}, **cut}


def _state_of(module_name: str, module: object) -> Iterator[tuple[str, Any, bool]]:
    """Name, value, and whether it is listed unasked. State also hides in class attributes and default arguments."""
    for name, value in stored_attributes(module).items():
        if name in ("__builtins__", "__warningregistry__", "__spec__", "__loader__") or not name.isidentifier():
            continue
        is_own_class = is_a(value, type) and class_module(value) == module_name
        yield name, value, not is_noise(name, value)
        members = list(class_dict(value).items()) if is_own_class else []
        for label, member in [(name, value), *((f"{name}.{key}", each) for key, each in members if type(key) is str)]:
            if type(member) is FunctionType:
                if member.__module__ == module_name and any(is_a(each, _MUTABLE) for each in member.__defaults__ or ()):
                    yield f"{label}.__defaults__", member.__defaults__, True
            elif member is not value and type(member) is not value and _is_class_data(label, member):
                yield label, member, is_a(member, _MUTABLE)


def _is_class_data(label: str, member: object) -> bool:
    is_machinery = label.endswith(("_", "._abc_impl", "._class_cleanups")) or is_a(member, type)
    return not is_machinery and class_attribute(type(member), "__get__") is MISSING
