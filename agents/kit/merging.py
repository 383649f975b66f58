"""Adds our part to a user's file by inserting text, so that the rest, comments and layout included, stays as it is."""

import json
import re
import tomllib
from collections.abc import Iterator

from langdebug.protocol.wire import Json

SERVER_NAME = "langdebug"
BEGIN = "<!-- langdebug:begin -->"
END = "<!-- langdebug:end -->"

# The clients' JSON may have comments and trailing commas.
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"?|//[^\r\n]*|/\*.*?(?:\*/|\Z)|[^\s\ufeff]', re.S)


class CannotMerge(Exception):
    """The message completes a sentence about the file."""


def servers_in(text: str, key: str, *, is_toml: bool) -> Json:
    """The MCP servers that a configuration has."""
    try:
        settings = tomllib.loads(text.removeprefix("\ufeff")) if is_toml else _load_json(text)
    except (ValueError, RecursionError) as error:
        raise CannotMerge(f"is not valid {'TOML' if is_toml else 'JSON'} ({str(error)[:120]})") from None
    if not isinstance(settings, dict):
        raise CannotMerge("is not a JSON object")
    if not isinstance(servers := settings.get(key, {}), dict):
        raise CannotMerge(f"has a `{key}` that is not {'a table' if is_toml else 'an object'}")
    return servers


def add_to_toml(text: str, key: str, server: Json) -> str:
    """Appends our server as a table of its own under `key`."""
    merged = _append(text, "\n".join([f"[{key}.{SERVER_NAME}]", *_toml_lines(server)]))
    try:
        tomllib.loads(merged.removeprefix("\ufeff"))
    except tomllib.TOMLDecodeError:
        raise CannotMerge(f"has `{key}` as an inline table, to which a section cannot be added") from None
    return merged


def set_in_toml(text: str, key: str, fields: Json) -> str:
    """Adds fields to our server's table, or replaces them."""
    table = re.search(
        rf'(?ms)^\ufeff?[ \t]*\[ *"?{key}"? *\. *"?{SERVER_NAME}"? *\][^\r\n]*(.*?)(?=\s*^\s*\[|\s*\Z)', text
    )
    if table is None:
        raise CannotMerge(f"has `{SERVER_NAME}` as an inline table, to which fields cannot be added")
    body = re.sub(rf"\r?\n[ \t]*(?:{'|'.join(fields)})[ \t]*=(?:\s*\[[^\]]*\])?[^\r\n]*", "", table[1])
    merged = text[: table.start(1)] + _line_end(text).join([body, *_toml_lines(fields)]) + text[table.end(1) :]
    servers_in(merged, key, is_toml=True)
    return merged


def _toml_lines(fields: Json) -> list[str]:
    """JSON's strings, numbers, booleans and lists are also TOML."""
    return [f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in fields.items()]


def set_in_json(text: str, key: str, fields: Json) -> str:
    """Adds our server, or sets these fields in its entry if there is one. `servers_in` must have accepted the text."""
    entry = servers_in(text, key, is_toml=False).get(SERVER_NAME, {})
    for name in fields.keys() & entry.keys():
        text = _replace_in_json(text, (key, SERVER_NAME, name), fields[name])
    new = {name: value for name, value in fields.items() if name not in entry}
    return _add_to_json(text, key, new) if new else text


def _replace_in_json(text: str, path: tuple[str, ...], value: object) -> str:
    """The old value is a string or a flat list."""
    tokens, first = list(_tokens(text)), 0
    for name in path:
        first = _member_start(tokens, first, name) or 0
    last = next(each for each in tokens[first:] if each[0] == "]") if tokens[first][0] == "[" else tokens[first]
    return text[: tokens[first].start()] + json.dumps(value, ensure_ascii=False) + text[last.end() :]


def _add_to_json(text: str, key: str, server: Json) -> str:
    if not any(_tokens(text)):
        text = _append(text, "{}")
    tokens, member, opening, level = list(_tokens(text)), {key: {SERVER_NAME: server}}, 0, 0
    for name in (key, SERVER_NAME):
        inner = _member_start(tokens, opening, name)
        if inner is None:
            break
        opening, member, level = inner, member[name], level + 1
    step = min(re.findall(r'(?m)^[ \t]+(?=["}])', text), key=len, default="  ")
    margin = "\n" + step * level
    added = json.dumps(member, indent=step, ensure_ascii=False)[1:-2].replace("\n", margin)
    # As the first member, it needs no comma after somebody else's, where a comment may stand.
    start, following = tokens[opening].end(), tokens[opening + 1]
    added += "," if following[0] != "}" else margin if following.start() == start else ""
    if remark := re.compile(r"[ \t]*//[^\r\n]*").match(text, start):
        start = remark.end()
    return text[:start] + added.replace("\n", _line_end(text)) + text[start:]


def _member_start(tokens: list[re.Match[str]], opening: int, name: str) -> int | None:
    """The index of the token that begins this member of an object. Of two members with one name, the last counts."""
    found, depth = None, 0
    for index in range(opening, len(tokens)):
        if depth == 1 and tokens[index][0] == ":" and json.loads(tokens[index - 1][0]) == name:
            found = index + 1
        depth += (tokens[index][0] in "{[") - (tokens[index][0] in "}]")
        if not depth:
            break
    return found


def marked_block(text: str) -> str:
    """Our block in the text, markers included."""
    return text[text.index(BEGIN) : text.index(END) + len(END)]


def with_block(text: str, block: str) -> str:
    """Replaces what is between the markers, or adds the block at the end."""
    if "\0" in text:
        raise CannotMerge("is not UTF-8 text")
    begins, ends = (list(re.finditer(rf"(?m)^\ufeff?({mark})[ \t]*\r?$", text)) for mark in (BEGIN, END))
    if not begins and not ends:
        return _append(text, block)
    if len(begins) != 1 or len(ends) != 1 or ends[0].start() < begins[0].start():
        raise CannotMerge(f"does not have one `{BEGIN}` and then one `{END}`")
    return text[: begins[0].start(1)] + block.replace("\n", _line_end(text)) + text[ends[0].end(1) :]


def _append(text: str, addition: str) -> str:
    last_line_ends = len(text.replace("\r", "")) - len(text.replace("\r", "").rstrip("\n"))
    gap = "\n" * max(2 - last_line_ends, 0) if text else ""
    return text + f"{gap}{addition}\n".replace("\n", _line_end(text))


def _line_end(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _tokens(text: str) -> Iterator[re.Match[str]]:
    for token in _TOKEN.finditer(text):
        if token[0].startswith("/*") and not token[0][2:].endswith("*/"):
            raise ValueError("a comment is not closed")
        if not token[0].startswith(("//", "/*")):
            yield token


def _load_json(text: str) -> object:
    tokens = list(_tokens(text))
    # What is left out becomes blank, so that an error has the right line and column.
    plain = list(re.sub(r"[^\n]", " ", text))
    for before, token, after in zip([None, *tokens], tokens, [*tokens[1:], None], strict=False):
        if not (token[0] == "," and after and after[0] in "}]" and before and before[0] not in "{["):
            plain[token.start() : token.end()] = token[0]
    return json.loads("".join(plain)) if tokens else {}
