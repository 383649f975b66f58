"""Paths through stored values, such as `cart.items[0]`: following them, and listing where they lead. No code runs."""

from __future__ import annotations

import _ast
import sys
from keyword import iskeyword
from types import MemberDescriptorType

from ..errors import Refused
from ..values.attributes import (
    HEAP_TYPE,
    MISSING,
    class_attribute,
    class_dict,
    class_flags,
    class_mro,
    class_name,
    is_a,
    stored_attribute,
    stored_attributes,
    type_name,
)
from ..values.containers import container_base, entries, is_mapping, is_plain, mapping_of, size
from ..values.formatting import describe
from ..values.parts import parts_of
from .evaluation import parse

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from ..values.parts import Parts

_PATH_HINT = "A path is names, attributes and constant indexes, such as `cart.items[0]`. `eval` runs any expression."
_EVAL_HINT = "A property or `__getattr__` would have to run: use `eval`."
_LONGEST_KEY = 80
_LONGEST_PATH_KEY = 1000
_NOT_COMPUTED = (classmethod, staticmethod, MemberDescriptorType)


class Scope:
    """What the first name of a path can mean. A loaded module's name comes last."""

    def __init__(self, variables: dict[str, Any], module: dict[str, Any], builtins: Mapping[str, Any]) -> None:
        self.variables = variables
        self.module = module
        self.spaces: tuple[Mapping[str, Any], ...] = (variables, module, builtins, sys.modules)

    def follow(self, path: str) -> Any:
        try:
            return self.value_of(parse(path, "eval").body)
        except (SyntaxError, RecursionError):
            raise Refused("bad_path", f"`{path[:120]}` is not a path.", _PATH_HINT) from None

    def value_of(self, node: Any) -> Any:
        """Follows a path that has been parsed. It raises SyntaxError for an expression that is none."""
        if isinstance(node, _ast.Name):
            for space in self.spaces:
                if node.id in space:
                    return space[node.id]
            names = [*self.variables, *self.module]
            hint = "`inspect` with no `expr` lists the frame's variables."
            raise Refused("no_such_name", f"There is no `{node.id}` in this frame.", hint, node.id, names)
        if isinstance(node, _ast.Attribute):
            return _attribute(self.value_of(node.value), node.attr)
        if isinstance(node, _ast.Subscript):
            return self._subscript(node)
        if _is_call(node, "globals", 0):
            return self.module
        if _is_call(node, "locals", 0):
            return self.variables
        if _is_call(node, "vars", 1):
            return stored_attributes(self.value_of(node.args[0]))
        return self._constant(node)

    def _constant(self, node: Any) -> Any:
        if isinstance(node, _ast.Constant):
            return node.value
        if isinstance(node, _ast.Tuple):
            return tuple(map(self.value_of, node.elts))
        if isinstance(node, _ast.UnaryOp) and isinstance(node.op, _ast.USub):
            number = self.value_of(node.operand)
            if type(number) is int or type(number) is float:
                return -number
        raise SyntaxError

    def _subscript(self, node: Any) -> Any:
        key, source = self.value_of(node.slice), node.value
        if not _is_call(source, "list", 1):
            return _item(self.value_of(source), key)
        # `list(things)[2]` and `list(table.values())[2]` reach what has no key that can be written.
        source = source.args[0]
        method = source.func.attr if isinstance(source, _ast.Call) and isinstance(source.func, _ast.Attribute) else None
        if method not in (None, "keys", "values") or type(key) is not int or key < 0:
            raise SyntaxError
        value = self.value_of(source.func.value if method else source)
        base = container_base(value)
        found = entries(value, base, key, 1) if base else []
        if not found:
            raise Refused(
                "no_such_name", f"The {type_name(value)} has no item {key}.", "`inspect` it to see its length."
            )
        return found[0][0] if found[0][0] is not MISSING and method != "values" else found[0][1]


def _is_call(node: Any, name: str, arguments: int) -> bool:
    return isinstance(node, _ast.Call) and getattr(node.func, "id", None) == name and len(node.args) == arguments


def _attribute(value: Any, name: str) -> Any:
    found = stored_attribute(value, name)
    if found is MISSING and name.startswith("__"):
        mangled = (f"_{class_name(base).lstrip('_')}{name}" for base in class_mro(type(value)))
        found = next((each for each in (stored_attribute(value, n) for n in mangled) if each is not MISSING), MISSING)
    if found is MISSING and name in _field_names(value):
        found = tuple.__getitem__(value, _field_names(value).index(name))
    if found is MISSING and (parts := parts_of(value)) is not None:
        found = parts.attribute(name)
    if found is MISSING:
        is_computed = class_attribute(type(value), name) is not MISSING
        message = f"The {type_name(value)} stores no `{name}`."
        raise Refused("no_such_name", message, _EVAL_HINT, "" if is_computed else name, stored_attributes(value))
    return found


def _field_names(value: object) -> tuple[str, ...]:
    fields = class_attribute(type(value), "_fields", ()) if is_a(value, tuple) else ()
    return fields if type(fields) is tuple and all(type(each) is str for each in fields) else ()


def _item(value: Any, key: Any) -> Any:
    base: Any = container_base(value)
    parts = None if base else parts_of(value)
    if parts is not None and (part := parts.item(key)) is not MISSING:
        return part
    if base is not None and is_mapping(base):
        mapping = mapping_of(value)
        if is_plain(key):
            found = dict.get(mapping, key, MISSING)
        else:
            found = next((item for each, item in list(dict.items(mapping)) if each is key), MISSING)
        if found is not MISSING:
            return found
        keys = [each for each, _ in entries(value, base, 0, 2000) if type(each) is str]
        message = f"The {type_name(value)} has no key {describe(key)}."
        raise Refused("no_such_name", message, "`inspect` it to see its keys.", key if type(key) is str else "", keys)
    base = base or next((each for each in (str, bytes, bytearray) if is_a(value, each)), None)
    if base is None or not hasattr(base, "__getitem__") or type(key) is not int:
        raise Refused("no_such_name", f"The {type_name(value)} stores no item {describe(key)}.", "Use `eval`.")
    length = base.__len__(value)
    if not -length <= key < length:
        raise Refused("no_such_name", f"Index {key} is out of range.", f"The {type_name(value)} has {length} items.")
    return base.__getitem__(value, key)


def attribute_path(path: str, name: str) -> str:
    return f"{path}.{name}" if name.isidentifier() and not iskeyword(name) else f"vars({path})[{name!r}]"


def item_path(path: str, base: type, index: int, key: object) -> str:
    if not is_mapping(base):
        return f"{path}[{index}]" if hasattr(base, "__getitem__") else f"list({path})[{index}]"
    text = describe(key, _LONGEST_KEY)
    is_literal = (
        is_plain(key) and "…" not in text and not text.startswith("<") and "nan" not in text and "inf" not in text
    )
    return (
        f"{path}[{text}]" if is_literal or (type(key) is str and "…" not in text) else f"list({path}.values())[{index}]"
    )


def _own_attributes(value: Any) -> dict[str, Any]:
    found = stored_attributes(value)
    if is_a(value, BaseException):
        special = {name: stored_attribute(value, name, None) for name in ("args", "__cause__", "__context__")}
        found = {**{name: item for name, item in special.items() if item is not None}, **found}
    return found


def child_count(value: object) -> int:
    base, parts = container_base(value), parts_of(value)
    if parts is not None:
        return parts.count
    return len(_own_attributes(value)) + (size(value, base) if base else 0)


def children(value: object, path: str, start: int, count: int) -> list[tuple[str, str, Any]]:
    """Rows of name, path and value: attributes, then items."""
    parts = parts_of(value)
    if parts is not None:
        return _rows_of_parts(parts, path, start, count)
    attributes = list(_own_attributes(value).items())
    rows = [(name, attribute_path(path, name), item) for name, item in attributes[start : start + count]]
    base, fields = container_base(value), _field_names(value)
    if base is not None:
        first = max(start - len(attributes), 0)
        for index, (key, item) in enumerate(entries(value, base, first, count - len(rows)), first):
            name = (
                fields[index] if index < len(fields) else str(index) if key is MISSING else describe(key, _LONGEST_KEY)
            )
            rows.append((name, item_path(path, base, index, key), item))
    return rows


def _rows_of_parts(parts: Parts, path: str, start: int, count: int) -> list[tuple[str, str, Any]]:
    rows = [
        (name, attribute_path(path, name), item) for name, item in list(parts.fields.items())[start : start + count]
    ]
    first = max(start - len(parts.fields), 0)
    names = [key for key, _ in parts.keyed if is_plain(key)] if parts.by_position else []
    for place, (key, item) in enumerate(parts.keyed[first : first + count - len(rows)], first):
        # Two columns of a table may have one name.
        is_shared = is_plain(key) and names.count(key) > 1
        step = f"{parts.by_position}[..., {place}]" if is_shared else f"[{describe(key, _LONGEST_PATH_KEY)}]"
        rows.append((describe(key, _LONGEST_KEY), path + step, item))
    first, left = max(first - len(parts.keyed), 0), count - len(rows)
    items = parts.items(first, left) if first < parts.length and left > 0 else []
    labels = [describe(each, _LONGEST_KEY) for each in parts.labels.items(first, len(items))] if parts.labels else []
    for place, item in enumerate(items):
        rows.append(
            (labels[place] if labels else str(first + place), f"{path}{parts.by_position}[{first + place}]", item)
        )
    return rows


def class_members(value: object) -> tuple[dict[str, Any], list[str]]:
    """The public data that an object gets from its classes, and the names of the properties that it would compute."""
    data, properties, own = {}, [], stored_attributes(value)
    is_plain_object = not is_a(value, type) and container_base(value) is None and parts_of(value) is None
    for base in class_mro(type(value)) if is_plain_object else ():
        for name, member in list(class_dict(base).items()) if class_flags(base) & HEAP_TYPE else ():
            if type(name) is not str or name[:1] == "_" or name in own or name in data or name in properties:
                continue
            if class_attribute(type(member), "__get__") is MISSING:
                data[name] = member
            elif not callable(member) and not is_a(member, _NOT_COMPUTED):
                properties.append(name)
            else:
                own[name] = member
    return data, properties
