"""Reads what objects store, without running any of their code.

Even `isinstance(value, …)`, `type(value).__name__` and hashing a class can run the program's code, through
`__class__` or a metaclass. So classes are asked through `type`'s own descriptors, and keyed by identity.
"""

from __future__ import annotations

from types import GetSetDescriptorType, MemberDescriptorType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

MISSING: Any = object()

class_name: Callable[[type], str] = vars(type)["__name__"].__get__
class_qualname: Callable[[type], str] = vars(type)["__qualname__"].__get__
class_dict: Callable[[type], Mapping[str, Any]] = vars(type)["__dict__"].__get__
class_mro: Callable[[type], tuple[type, ...]] = vars(type)["__mro__"].__get__
_class_module = vars(type)["__module__"].__get__
class_flags: Callable[[type], int] = vars(type)["__flags__"].__get__
HEAP_TYPE = 1 << 9
HAS_COLLECTOR_HEADER = 1 << 14


def is_a(value: object, kinds: type | tuple[type, ...]) -> bool:
    return issubclass(type(value), kinds)


def type_name(value: object) -> str:
    return class_name(type(value))


def class_module(kind: type) -> str:
    try:
        module = _class_module(kind)
    except AttributeError:
        return ""
    return module if type(module) is str else ""


def full_class_name(kind: type) -> str:
    module = class_module(kind)
    return class_qualname(kind) if module in ("builtins", "") else f"{module}.{class_qualname(kind)}"


def class_attribute(kind: type, name: str, default: Any = MISSING) -> Any:
    for base in class_mro(kind):
        found = class_dict(base).get(name, MISSING)
        if found is not MISSING:
            return found
    return default


def instance_dict(value: object) -> Mapping[str, Any] | None:
    if is_a(value, type):
        return class_dict(value)  # type: ignore[arg-type]
    for base in class_mro(type(value)):
        descriptor = class_dict(base).get("__dict__")
        if type(descriptor) is GetSetDescriptorType or type(descriptor) is MemberDescriptorType:
            try:
                found = descriptor.__get__(value)
            except (AttributeError, TypeError):
                continue
            if is_a(found, dict):
                return found if type(found) is dict else dict(dict.items(found))
    return None


def stored_attributes(value: object) -> dict[str, Any]:
    """The object's own attributes: its slots and its `__dict__`."""
    found = {}
    if not is_a(value, type):
        for base in reversed(class_mro(type(value))):
            if class_flags(base) & HEAP_TYPE and "__slots__" in class_dict(base):
                for name, member in list(class_dict(base).items()):
                    if type(member) is MemberDescriptorType:
                        try:
                            found[name] = member.__get__(value)
                        except (AttributeError, TypeError):
                            pass
    found.update(item for item in list((instance_dict(value) or {}).items()) if type(item[0]) is str)
    return found


def stored_attribute(value: object, name: str, default: Any = MISSING) -> Any:
    """An attribute that the object or its class stores. A property is not one."""
    inherited = class_attribute(type(value), name)
    is_native = type(inherited) is GetSetDescriptorType and class_module(inherited.__objclass__) in _NATIVE_MODULES
    if type(inherited) is MemberDescriptorType or is_native or name == "__dict__":
        try:
            return (instance_dict(value) or {}) if name == "__dict__" else inherited.__get__(value)
        except (AttributeError, TypeError, ValueError):
            return default
    if is_a(value, type):
        return class_attribute(value, name, default)  # type: ignore[arg-type]
    own = (instance_dict(value) or {}).get(name, MISSING)
    if own is not MISSING:
        return own
    is_computed = inherited is MISSING or class_attribute(type(inherited), "__get__") is not MISSING
    return default if is_computed else inherited


# The C types of these modules only read a field in their getters.
_NATIVE_MODULES = ("builtins", "_asyncio", "datetime", "collections", "functools", "_io", "re")
