"""The changes to the objects inside a value: which of them alter anything, and where in the value they lie."""

from collections import deque
from typing import Any, cast

from langdebug.traces.format.records import Encoded, ObjectChange, Value
from langdebug.traces.store.objects import STORE
from langdebug.traces.store.state import State
from langdebug.traces.values.access import children
from langdebug.traces.values.comparison import differs, is_only_summarised
from langdebug.traces.values.formatting import show
from langdebug.traces.values.model import MISSING, PAIRED, Object, Opaque, View

_MOST_SEARCHED = 10_000


def real_changes(state: State, changes: list[ObjectChange]) -> list[ObjectChange]:
    """Leaves out the changes of the latest record that put back what was there."""
    before, after = View(state, position=state.position - 1), View(state)
    rewritten = [each.id for each in changes if each.at != STORE]

    def is_settled(one: Object, other: Object) -> bool:
        return one.number == other.number and one.number not in rewritten

    def is_unlike(old: Any, new: Any) -> bool:
        """A long or masked string counts as new when it is stored, though what the trace shows of it may be alike."""
        in_part: list[Object | Opaque] = []
        return differs(old, new, False, is_settled, in_part) or any(isinstance(each, Opaque) for each in in_part)

    def is_real(change: ObjectChange) -> bool:
        old, is_only_splice = before.object(change.id), change.at is not None and rewritten.count(change.id) == 1
        if old.shape == "unknown":
            return False
        if change.at == STORE:
            if old.shape == "text":  # The store says more than the new description does, if there is one.
                return is_only_summarised(old) or (change.id in rewritten and differs(old, after.object(change.id)))
            if old.recorded == old.length:
                return False
            if len(change.items) < 2 or isinstance(key := change.items[0], Encoded | tuple):
                return True
            held = old.lookup(key) if old.shape in PAIRED else old.some_items(key, key + 1) if type(key) is int else []
            stored = after.value(cast("Value", change.items[1]))
            return is_unlike(held, stored if old.shape in PAIRED else [stored])
        if is_only_splice and change.at is not None:
            if old.length != change.length or change.drop != len(change.items):
                return True
            dropped = old.some_items(change.at, change.at + change.drop)
            return is_unlike(dropped, after.object(change.id).some_items(change.at, change.at + change.drop))
        if is_only_summarised(old):
            return change.shape != "unknown"
        return differs(old, after.object(change.id), is_settled=is_settled)

    return list(filter(is_real, changes))


def changed_part(value: Object, path: str, changes: list[ObjectChange]) -> tuple[str, Any] | None:
    """The path and new value of the one item that was stored, or else of the one object inside that changed."""
    change = changes[-1]
    found = _find(value, path, change.id) if all(each.id == change.id for each in changes) else None
    if found is None:
        return None
    path, owner = found
    if change.at == STORE and change.items:
        key, *stored = (owner.view.value(each) for each in cast("list[Value]", change.items))
        # A data frame is stored into through several indexers, and the trace does not say which one it was.
        path = f"{path} at {show(key)}" if owner.type in ("DataFrame", "Series") else f"{path}[{show(key)}]"
        return path, stored[0] if stored else MISSING
    if change.at is not None and len(change.items) == len(changes) == 1:
        for _, item_path, item in children(owner, path, change.at, change.at + 1):
            return item_path, item
    return None if owner is value else found


def _find(value: Object, path: str, number: int) -> tuple[str, Object] | None:
    """The shortest path from a value to an object that it holds."""
    pending, seen = deque([(path, value)]), {value.number}
    while pending and len(seen) <= _MOST_SEARCHED:
        path, value = pending.popleft()
        if value.number == number:
            return path, value
        for _, inner_path, part in children(value, path, 0, _MOST_SEARCHED):
            if isinstance(part, Object) and part.number not in seen:
                seen.add(part.number)
                pending.append((inner_path, part))
    return None
