"""Who holds an object: the shortest path to it from a named root, such as `app._CACHE['k'].request`."""

from __future__ import annotations

from _operator import is_
from gc import get_referents
from itertools import compress, count, islice, repeat
from types import AsyncGeneratorType, CoroutineType, FrameType, FunctionType, GeneratorType

from ...cpython.variables import variables_of
from ...values.arrays import plain_array
from ...values.attributes import instance_dict, is_a, stored_attribute, stored_attributes, type_name
from ...values.containers import container_base, is_mapping, mapping_of
from ...values.formatting import describe
from .heap_walk import CHUNK, can_hold, referents
from .native_memory import array_class, base_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from .heap_walk import Heap, Level

_KEY_LIMIT = 40
_KEPT_STEPS = 6
_NATIVE_FIELDS = (
    *("__self__", "__func__", "__defaults__", "__kwdefaults__", "__class__", "func", "args", "keywords"),
    *("__traceback__", "__cause__", "__context__", "tb_frame", "tb_next", "f_back", "cell_contents"),
)
_FRAME_FIELDS = {id(GeneratorType): "gi_frame", id(CoroutineType): "cr_frame", id(AsyncGeneratorType): "ag_frame"}


def chains_to(heap: Heap, targets: list[tuple[Level, Any]]) -> list[list[Any]]:
    """For each target, the objects from a root down to it. Each level is searched once, for all of them."""
    chains = [[value] for _, value in targets]
    waiting: dict[int, list[list[Any]]] = {}
    for chain, (level, _) in zip(chains, targets):
        waiting.setdefault(id(level), []).append(chain)
    for level in reversed(heap.levels):
        here = waiting.pop(id(level), None)
        if here and level.parent is not None:
            wanted, holders = {id(chain[-1]) for chain in here}, {}
            for holder, held in holders_in(level.parent, wanted):
                holders.update(dict.fromkeys(held, holder))
                wanted -= held
                if not wanted:
                    break
            for chain in here:
                if id(chain[-1]) in holders:  # Else a thread that is not held has moved it.
                    chain.append(holders[id(chain[-1])])
                    waiting.setdefault(id(level.parent), []).append(chain)
    return [chain[::-1] for chain in chains]


def holders_in(level: Level, wanted: set[int]) -> Iterator[tuple[Any, set[int]]]:
    """The level's objects that refer to any of the wanted ids, each with those ids."""
    for group in level.groups.values():
        pending = [group[start : start + CHUNK] for start in range(0, len(group) if can_hold(group[0]) else 0, CHUNK)]
        pending.reverse()
        while pending:
            part = pending.pop()
            held = wanted.intersection(map(id, referents(part)))
            if held and len(part) == 1:
                yield part[0], held
            elif held:
                pending += [part[len(part) // 2 :], part[: len(part) // 2]]


def path_steps(heap: Heap, chain: list[Any]) -> list[str] | None:
    """The root's name, then the text of each step."""
    names = heap.root_names.get(id(chain[0]))
    if names is None:
        return None
    steps, index = [names[0]], 0
    while index < len(chain) - 1:
        if len(chain) > 4 * _KEPT_STEPS and index in range(_KEPT_STEPS, _KEPT_STEPS + 3):
            steps.append(f".<{len(chain) - index - 1 - _KEPT_STEPS} more steps>")
            index = len(chain) - 1 - _KEPT_STEPS
        text, length = _step(chain[index : index + 4])
        steps.append(text)
        index += length
    return steps


def _step(links: list[Any]) -> tuple[str, int]:
    """How the first leads on, and how many links that covers."""
    holder, held = links[:2]
    if type(holder) is FunctionType and held is holder.__closure__ and len(links) > 2:
        name = next(name for name, cell in zip(holder.__code__.co_freevars, links[1]) if cell is links[2])
        return f".<closure {name}>", len(links) - 1
    if type_name(holder) == "_lru_cache_wrapper" and held is not instance_dict(holder):
        return ".<lru_cache>", 1
    if array_class(holder) and held is base_of(holder):
        return ".base", 1
    if type(holder) is memoryview and len(links) > 2:  # A hidden object stands between a view and its buffer.
        return ".obj", 2
    frame = getattr(holder, _FRAME_FIELDS[id(type(holder))]) if id(type(holder)) in _FRAME_FIELDS else holder
    if held is frame:  # Before 3.11 a generator's variables are in its frame object.
        return "", 1
    variables = variables_of(frame, is_settled=False) if type(frame) is FrameType else {}
    for name, value in variables.items():
        if value is held:
            return f".<local {name}>", 1
    attributes = stored_attributes(holder)
    namespace = get_referents(instance_dict(holder))[0] if is_a(holder, type) else instance_dict(holder)
    target, length = (links[2], 2) if held is namespace and len(links) > 2 else (held, 1)
    for name, value in attributes.items():
        if value is target:
            return f".{name}", length
    if held is namespace:
        return ".__dict__", 1
    item = _item_step(holder, held)
    if item is None:
        item = next((f".{name}" for name in _NATIVE_FIELDS if stored_attribute(holder, name) is held), None)
    return item or f".<{type_name(held)}>", 1


def _item_step(holder: Any, held: Any) -> str | None:
    if array_class(holder):
        index = _position(plain_array(holder).flat, held)
        return None if index is None else f".flat[{index}]"
    base: Any = container_base(holder)
    if base is None:
        return None
    if not is_mapping(base):
        index = _position(base.__iter__(holder), held)
        return None if index is None else f"[{index}]" if hasattr(base, "__getitem__") else ".<member>"
    mapping = mapping_of(holder)
    index = _position(dict.values(mapping), held)
    if index is None:
        return None if _position(dict.keys(mapping), held) is None else ".<key>"
    return f"[{describe(next(islice(dict.keys(mapping), index, None)), _KEY_LIMIT)}]"


def _position(items: Any, wanted: object) -> int | None:
    return next(compress(count(), map(is_, items, repeat(wanted))), None)
