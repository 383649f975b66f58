"""The examples that the playground offers."""

import ast
from pathlib import Path

from langdebug.web.messages import Example

# The folder is beside this one, in a checkout and in an installation alike.
_FOLDER = Path(__file__).resolve().parent.parent / "examples"
# The others need a child process, a socket or a test runner.
_NAMES = (
    *("average", "shrinking_cart", "missed_refund", "logged_error", "binary_search", "clashing_names"),
    *("slow_unique", "endless_loop", "stuck_queue", "async_deadlock"),
)


def examples() -> list[Example]:
    texts = {f"{name}.py": (_FOLDER / f"{name}.py").read_text(encoding="utf-8") for name in _NAMES}
    return [Example(name, ast.get_docstring(ast.parse(text)) or "", text) for name, text in texts.items()]
