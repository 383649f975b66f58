"""The Python recorder's memory of code, frames and globals."""

from __future__ import annotations

import sys

from ...boot.json_text import encode
from ...cpython import layout
from ...cpython.layout import EMPTY
from ...cpython.variables import variables_of
from ...values.attributes import instance_dict
from .codes import CLASS_BODY, MODULE, global_names, instruction_fields, marks, slot_names
from .kinds import fields
from .shadows import Seen

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

    from .interfaces import CodeFacts
    from .kinds import Kinds

# Before 3.11 the slots end where the operand stack begins, and this word of the frame points there.
_OLD_STACK_BASE = 8
# The interpreter's other names, such as `__builtins__`, are left out.
_SHOWN_DUNDERS = ("__name__", "__file__", "__version__", "__all__")


class Global(Seen):
    """`label` is the start of its row and whether it is secret, or None for a name that is not shown."""

    def __init__(self, name: str, label: tuple[bytes, bool] | None) -> None:
        self.name = name
        self.label = label
        self.item: Any = EMPTY


class Module:
    """One dict of globals. It is not kept, so that a module that the program drops can die."""

    def __init__(self, namespace: dict[str, Any], label: bytes, kinds: Kinds) -> None:
        self.label = label
        self._address = id(namespace)
        self._name = _name_in(namespace)
        self._kinds = kinds
        self._globals: dict[str, Global] = {}

    def is_for(self, namespace: object) -> bool:
        return id(namespace) == self._address and _name_in(namespace) == self._name

    def loaded_namespace(self) -> dict[str, Any] | None:
        """Its dict, if that is still a loaded module's."""
        namespace: Any = instance_dict(sys.modules.get(self._name or ""))
        return namespace if self.is_for(namespace) else None

    def named(self, name: str) -> Global:
        if name not in self._globals:
            is_hidden = name.startswith("__") and name.endswith("__") and name not in _SHOWN_DUNDERS
            label = b'%s,"name":%s' % (self.label, encode(name)), self._kinds.is_secret(name)
            self._globals[name] = Global(name, None if is_hidden else label)
        return self._globals[name]

    def everything(self, namespace: dict[str, Any]) -> list[Global]:
        for name in list(dict.keys(namespace)):
            if type(name) is str and name not in self._globals:
                self.named(name)
        return list(self._globals.values())


def _name_in(namespace: Any) -> str | None:
    name = dict.get(namespace, "__name__")
    return name if type(name) is str else None


class Code:
    def __init__(self, code: CodeType, facts: CodeFacts, module: Module, kinds: Kinds) -> None:
        self.code = code
        names, head, self.label, self.kind = facts[:4]
        self.names = slot_names(code)
        self.keys = [(encode(name), kinds.is_secret(name)) if name else None for name in names]
        self.marks = marks(code)
        self.module = module
        used = [] if self.kind == MODULE else global_names(code)
        self.globals = [module.named(name) for name in used]
        self.record = b"%s%s,%s}\n" % (head, module.label, fields(uses=used, **instruction_fields(code)))

    def mark(self, offset: int) -> int:
        return self.marks[offset // 2 + 1]


class Frame:
    """It holds the program's frame only while that runs."""

    def __init__(self, frame: FrameType, code: Code, number: int) -> None:
        self.frame = frame
        self.code = code
        self.number = number
        self.items: list[Any] = [EMPTY] * len(code.keys)
        # The offset of an exception that no line has followed yet.
        self.raising: int | None = None
        self._extra = [frame.f_locals] if code.kind == CLASS_BODY else []

    def values(self) -> list[Any]:
        names = self.code.names
        if not layout.READABLE:
            found = variables_of(self.frame)
            return [found.get(name or "", EMPTY) for name in names] + self._extra
        if sys.version_info >= (3, 11):
            first = layout.first_slot(self.frame)
        else:
            first = (layout.words[(id(self.frame) >> 3) + _OLD_STACK_BASE - 1] >> 3) - 1 - len(names)
        words, value_of = layout.words, layout.value_of
        return [value_of(words[index]) for index in range(first, first + len(names))] + self._extra
