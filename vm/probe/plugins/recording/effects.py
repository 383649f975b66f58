"""What functions written in C do to their operands. The write log compares only what a call can have changed."""

from __future__ import annotations

from types import MethodDescriptorType, ModuleType

from ...values.attributes import class_mro, full_class_name, is_a, stored_attribute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# native/recorder/stores.c has the same names. CHANGES_FIRST is about the receiver, or else the first argument.
READS, APPENDS, CHANGES_FIRST, ANYTHING = range(1, 5)

_READING_MODULES = frozenset(("builtins", "math", "cmath", "time", "_abc", "unicodedata", "_weakref", "binascii"))
_UNCHANGING_TYPES = frozenset(
    (
        *("str", "bytes", "int", "float", "complex", "tuple", "frozenset", "range", "slice", "type", "mappingproxy"),
        *("re.Pattern", "re.Match", "decimal.Decimal", "datetime.date", "datetime.datetime", "datetime.timedelta"),
    )
)
_CONTAINERS = frozenset(
    ("list", "dict", "set", "bytearray", "collections.deque", "collections.defaultdict", "collections.OrderedDict")
)
_READING_METHODS = frozenset(
    (
        *("get", "keys", "values", "items", "copy", "index", "count", "union", "intersection", "difference"),
        *("symmetric_difference", "issubset", "issuperset", "isdisjoint", "decode", "find", "__contains__"),
    )
)
# By module and name. These are the exceptions among the reading modules, and the changing functions that are common.
_FUNCTIONS = {
    **dict.fromkeys(("builtins.setattr", "builtins.delattr", "builtins.vars"), CHANGES_FIRST),
    **dict.fromkeys((f"builtins.{name}" for name in ("exec", "eval", "print", "input", "__import__")), ANYTHING),
    **dict.fromkeys((f"_heapq.heap{name}" for name in ("push", "pop", "ify", "replace", "pushpop")), CHANGES_FIRST),
    **dict.fromkeys(("_bisect.insort_left", "_bisect.insort_right"), CHANGES_FIRST),
    **dict.fromkeys(("_bisect.bisect_left", "_bisect.bisect_right", "sys.intern", "_thread.get_ident"), READS),
    "time.sleep": ANYTHING,  # Other threads run meanwhile.
}


def effect_of(function: Any) -> int:
    """For a built-in function, a built-in method, or the descriptor of one."""
    name = function.__name__
    if type(function) is MethodDescriptorType:
        owners = [function.__objclass__]
    elif function.__self__ is None or is_a(function.__self__, ModuleType):
        module = stored_attribute(function.__self__, "__name__", "")
        return _FUNCTIONS.get(f"{module}.{name}", READS if module in _READING_MODULES else ANYTHING)
    elif is_a(function.__self__, type):
        return READS  # A class method, or `__new__`.
    else:
        owners = list(class_mro(type(function.__self__)))
    owner = next((full_class_name(each) for each in owners if name in vars(type)["__dict__"].__get__(each)), "")
    if owner in _UNCHANGING_TYPES or (owner in _CONTAINERS and name in _READING_METHODS):
        return READS
    return APPENDS if (owner, name) == ("list", "append") else CHANGES_FIRST if owner in _CONTAINERS else ANYTHING
