"""Any protocol line as compact text that is safe on a terminal.

A result's renderer is a function under `@shows(ItsType)` in any module of `results`. A result that has none is shown
field by field. See `parts` for how to write one.
"""

import functools
import importlib
import pkgutil
from typing import Any

from langdebug.protocol.commands import COMMANDS
from langdebug.protocol.replies.base import Reply
from langdebug.protocol.text import results, states
from langdebug.protocol.text.renderer import Renderer
from langdebug.protocol.wire import Json

_FIELD_BY_FIELD = Renderer(Reply, lambda reply: ())


def render(line: Json) -> str:
    """With no newline at the end."""
    if line.get("type") == "state":
        return (states.state_with_instruction if line.get("cmd") == "step_op" else states.state).text(line)
    if line.get("type") == "error":
        return states.error.text(line)
    command = COMMANDS.get(line.get("cmd", ""))
    return _result_renderers().get(command.reply if command else Reply, _FIELD_BY_FIELD).text(line) or "ok"


@functools.cache
def _result_renderers() -> dict[type[Reply], Renderer[Any]]:
    names = [module.name for module in pkgutil.iter_modules(results.__path__, f"{results.__name__}.")]
    members = [member for name in names for member in vars(importlib.import_module(name)).values()]
    return {member.shape: member for member in members if isinstance(member, Renderer)}
