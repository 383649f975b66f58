"""The Python recorder's memory of code, frames and globals."""

from __future__ import annotations

import sys

from ...cpython import layout
from ...cpython.layout import EMPTY
from ...cpython.variables import variables_of
from .codes import CLASS_BODY, slot_names
from .shadows import Seen

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

    from .host import CodeFacts, Host

# Before 3.11 the slots end where the operand stack begins, and this word of the frame points there.
_OLD_STACK_BASE = 8


class Global(Seen):
    def __init__(self, name: str, label: tuple[bytes, bool] | None) -> None:
        self.name = name
        self.label = label
        self.item: Any = EMPTY


class Module:
    def __init__(self, namespace: dict[str, Any], host: Host) -> None:
        self.namespace = namespace
        self._host = host
        self._globals: dict[str, Global] = {}

    def named(self, name: str) -> Global:
        if name not in self._globals:
            self._globals[name] = Global(name, self._host.global_label(self.namespace, name))
        return self._globals[name]

    def everything(self) -> list[Global]:
        for name in list(dict.keys(self.namespace)):
            if type(name) is str and name not in self._globals:
                self.named(name)
        return list(self._globals.values())


class Code:
    def __init__(self, code: CodeType, facts: CodeFacts, module: Module) -> None:
        self.code = code
        self.label, self.kind, self.keys, self.marks, _, used = facts
        self.names = slot_names(code)
        self.module = module
        self.globals = [module.named(name) for name in used]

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
