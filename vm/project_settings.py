"""The project's own settings for the debugger, from `[tool.langdebug]` in its pyproject.toml."""

from pathlib import Path

import msgspec

from langdebug.debugger.system.interpreter import project_folders
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.rules.command_lines import read_start
from langdebug.protocol.rules.hits import LogText

_HINT = 'Under [tool.langdebug.summaries], write such as `"shop.Money" = "{amount} {currency.code}"`.'


class _Settings(msgspec.Struct, forbid_unknown_fields=True):
    summaries: dict[str, str] = {}


def summaries_of(folder: str) -> dict[str, str]:
    """By a class's name, the text to show its objects as. They come from the nearest file that has any settings."""
    for path in (str(Path(each, "pyproject.toml")) for each in project_folders(folder)):
        data = read_start(path, -1)
        if b"tool.langdebug" in data:
            try:
                table = msgspec.toml.decode(data.decode("utf-8-sig")).get("tool", {}).get("langdebug", {})
                summaries = msgspec.convert(table, _Settings).summaries
            except (msgspec.MsgspecError, ValueError) as error:
                raise ProtocolError("bad_environment", f"{path}: {error}.", _HINT) from None
            for name, text in summaries.items():
                _check(path, name, LogText(text))
            return summaries
    return {}


def _check(path: str, name: str, text: LogText) -> None:
    wrong = [field for field in text.fields if not all(part.isidentifier() for part in field.split("."))]
    if problem := text.problem or (wrong and f"`{{{wrong[0]}}}` is not an attribute's name"):
        raise ProtocolError("bad_environment", f"{path}: in the summary of `{name}`, {problem}.", _HINT)
