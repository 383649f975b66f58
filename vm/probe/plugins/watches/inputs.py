"""Follows a watched expression through what objects store, and guards each step.

An expression such as `cart.items[0]` has the same value for as long as `cart` is the same object, has the same `items`,
and those have the same first item. Guarding these steps is far cheaper than evaluating it, and runs none of the
program's code. Arithmetic and comparisons of such values, and `len`, are covered too. Any other call, a property or a
class's own `__getitem__` could depend on anything, so such an expression has to be evaluated at every line.
"""

from __future__ import annotations

import _ast
import sys
from _collections import defaultdict, deque  # type: ignore[import-not-found]
from gc import get_referents
from types import GetSetDescriptorType, MemberDescriptorType, ModuleType, WrapperDescriptorType

from ...values.arrays import base_named
from ...values.attributes import (
    MISSING,
    class_attribute,
    class_dict,
    class_flags,
    class_mro,
    full_class_name,
    is_a,
    type_name,
)
from ...values.containers import container_base, is_plain
from ...values.contents import LEAVES
from ...values.formatting import describe
from .guard import Guard

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FunctionType
    from typing import Any

    from .variables import Variables

# The guards cover the expression, but its value has to be worked out by evaluating it.
DERIVED: Any = object()
_IMMUTABLE_CLASS = 1 << 8
_OPERATIONS = (_ast.BinOp, _ast.UnaryOp, _ast.BoolOp, _ast.Compare, _ast.IfExp)
_SEQUENCES = (list, tuple, str, bytes)


class _Computed(Exception):
    """The program's code would have to run."""


class Inputs:
    """`value` is the expression's value, DERIVED, or else MISSING, with the reason in `absence`."""

    def __init__(self, tree: Any, function: FunctionType, variables: Variables) -> None:
        """`function` is the expression as it was compiled in its frame."""
        self.guard = Guard()
        self.absence: str | None = None
        self._function = function
        self._variables = variables
        try:
            self.value, self.is_computed = self._follow(tree), False
        except _Computed:
            self.value, self.is_computed = DERIVED, True

    def _follow(self, node: Any) -> Any:
        if isinstance(node, _ast.Constant):
            return node.value
        if isinstance(node, _ast.Name):
            return self._name(self._mangled(node.id))
        if isinstance(node, _ast.Attribute):
            holder = self._stored(node.value)
            return holder if holder is MISSING else self._attribute(holder, self._mangled(node.attr))
        if isinstance(node, _ast.Subscript):
            holder, key = self._stored(node.value), self._stored(node.slice)
            return MISSING if holder is MISSING or key is MISSING else self._item(holder, key)
        if isinstance(node, _ast.Tuple):
            items = tuple(map(self._stored, node.elts))
            return MISSING if any(item is MISSING for item in items) else items
        if (
            isinstance(node, _ast.UnaryOp)
            and isinstance(node.op, _ast.USub)
            and isinstance(node.operand, _ast.Constant)
        ):
            return -node.operand.value if type(node.operand.value) is int else DERIVED
        if isinstance(node, _ast.Call) and len(node.args) == 1 and not node.keywords and self._follow(node.func) is len:
            return self._length(self._stored(node.args[0]))
        if isinstance(node, _OPERATIONS):
            return self._operation(node)
        raise _Computed

    def _stored(self, node: Any) -> Any:
        value = self._follow(node)
        if value is DERIVED:
            raise _Computed
        return value

    def _mangled(self, name: str) -> str:
        """Inside a class, the compiler has put the class's name before a private one."""
        is_private = name.startswith("__") and not name.endswith("__")
        known = self._function.__code__.co_names if is_private else ()
        return name if name in known else next((each for each in known if each.endswith(name)), name)

    def _absent(self, reason: str) -> Any:
        self.absence = self.absence or reason
        return MISSING

    def _name(self, name: str) -> Any:
        if name in self._variables.names:
            value = self._variables.guard(name, self.guard)
            return self._absent("it is unbound") if value is MISSING else value
        module = self._function.__globals__
        builtins = dict.get(module, "__builtins__")
        for space in (module, vars(builtins) if type(builtins) is ModuleType else builtins):
            if type(space) is not dict:
                raise _Computed
            value = self._entry(space, name)
            if value is not MISSING:
                return value
        return self._absent(f"there is no `{name}`")

    def _entry(self, mapping: Any, key: object) -> Any:
        self.guard.add_entry(mapping, key)
        return dict.get(mapping, key, MISSING)

    def _inherited(self, kind: type, name: str) -> Any:
        for base in class_mro(kind):
            if class_flags(base) & _IMMUTABLE_CLASS:
                found = class_dict(base).get(name, MISSING)
            else:
                found = self._entry(get_referents(class_dict(base))[0], name)
            if found is not MISSING:
                return found
        return MISSING

    def _attribute(self, holder: Any, name: str) -> Any:
        kind = type(holder)
        look_up = class_attribute(kind, "__getattribute__")
        if type(look_up) is not WrapperDescriptorType or full_class_name(look_up.__objclass__) not in _PLAIN_LOOKUPS:
            raise _Computed
        is_class = is_a(holder, type)
        inherited = self._inherited(kind, name)
        own: Any = None
        if type(inherited) is MemberDescriptorType and not is_class:
            value = self._slot(holder, inherited)
        elif class_attribute(type(inherited), "__set__") is not MISSING:
            raise _Computed
        else:
            own = None if is_class else self._own_dict(holder)
            value = self._inherited(holder, name) if is_class else MISSING if own is None else self._entry(own, name)
            if value is MISSING or is_class:
                value = inherited if value is MISSING else value
                if class_attribute(type(value), "__get__") is not MISSING:
                    raise _Computed
        if value is not MISSING:
            return value
        if class_attribute(kind, "__getattr__") is not MISSING or (is_a(holder, ModuleType) and "__getattr__" in own):
            raise _Computed
        return self._absent(f"the {type_name(holder)} has no `{name}`")

    def _slot(self, holder: object, member: Any) -> Any:
        # The members of C types may be numbers, which are made anew at each reading.
        if "__slots__" not in class_dict(member.__objclass__):
            raise _Computed
        self.guard.add_getter(holder, member)
        try:
            return member.__get__(holder)
        except AttributeError:
            return MISSING

    def _own_dict(self, holder: object) -> Any:
        getter = class_attribute(type(holder), "__dict__")
        if getter is MISSING:
            return None
        if type(getter) is not GetSetDescriptorType and type(getter) is not MemberDescriptorType:
            raise _Computed
        getter.__get__(holder)  # An instance has no dict until one is asked for, and the guard should see it.
        self.guard.add_getter(holder, getter)
        own = getter.__get__(holder)
        if not is_a(own, dict):
            raise _Computed
        return own

    def _item(self, holder: Any, key: Any) -> Any:
        method = class_attribute(type(holder), "__getitem__")
        if method is dict.__getitem__ and is_plain(key):
            value = self._entry(holder, key)
            # Asking a `defaultdict` would add the key, and so change the program.
            filler = class_attribute(type(holder), "__missing__")
            if value is MISSING and filler is not MISSING and filler is not _ADD_DEFAULT:
                raise _Computed
            return self._absent(f"there is no key {describe(key)}") if value is MISSING else value
        if type(key) is int and abs(key) < sys.maxsize and any(method is base.__getitem__ for base in _SEQUENCES):
            if is_a(holder, list):
                self.guard.add_index(holder, key)
            try:
                return method(holder, key)
            except IndexError:
                return self._absent(f"there is no item {key}")
        index = key if type(key) is tuple else (key,)
        if type(holder) is base_named(holder, "ndarray") and all(type(each) is int for each in index):
            return self._cell(holder, index)
        raise _Computed

    def _cell(self, array: Any, index: tuple[int, ...]) -> Any:
        if array.dtype.kind == "T":  # Such a string lives elsewhere, and is overwritten there.
            raise _Computed
        try:
            cell = array[(*index, ...)]
        except IndexError:
            raise _Computed from None
        if not self.guard.add_bytes(cell, cell.tobytes()):
            raise _Computed
        return array[index]

    def _length(self, value: Any) -> Any:
        if value is MISSING:
            return MISSING
        base: Any = container_base(value)
        if (
            (base in (list, dict) and class_attribute(type(value), "__len__") is base.__len__)
            or type(value) is set
            or type(value) is deque
        ):
            self.guard.add_size(value)
        elif not any(type(value) is each for each in (str, bytes, tuple, frozenset)):
            raise _Computed
        return len(value)

    def _operation(self, node: Any) -> Any:
        for field in node._fields:
            found = getattr(node, field)
            for operand in found if type(found) is list else [found]:
                value = self._follow(operand) if isinstance(operand, _ast.expr) else None
                if value is MISSING and isinstance(operand, _ast.Subscript):
                    return MISSING
                if value is not DERIVED and value is not MISSING and id(type(value)) not in LEAVES:
                    raise _Computed
        return DERIVED


_ADD_DEFAULT = class_dict(defaultdict)["__missing__"]
# The C types whose way of finding an attribute is the usual one.
_PLAIN_LOOKUPS = ("object", "type", "module", "dict", "list", "tuple", "set", "BaseException", "types.SimpleNamespace")
