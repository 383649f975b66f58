"""The short form of a request: `COMMAND [ARGUMENT]... [if CONDITION] [FIELD=VALUE]...`.

The arguments may be Python source, which can hold spaces, quotes and `=`, so the line is not split into words. It is
taken apart from its end instead: first each `field=value` that names a field of the command, then any clauses such as
`if`. What is left is dealt to the positional fields, and the last of them gets the whole rest.
"""

import re
import shlex

import msgspec

from langdebug.protocol.commands import Field, fields_of, usage
from langdebug.protocol.errors import ProtocolError, suggest
from langdebug.protocol.requests.base import Request
from langdebug.protocol.requests.ui import EXPECTED_FIELDS

# All that the short form can say. It has no objects and no null.
Argument = str | bool | int | float | list[str]
Arguments = dict[str, Argument]

_MAX_OPTION = 4096
# `shlex` takes quadratic time over a long word.
_MAX_COMMAND_LINE = 1 << 16
_FLAG = re.compile(r"(?:once|hit\s+(\d{1,18}))(?:\s+|$)")
_OPTION = re.compile(r"""(?:^|\s)(?P<name>[a-z_]+)=(?P<value>"[^"]*"|'[^']*'|[^\s"'=]+)$""")
_TEXT_PLACE = re.compile(r"[^\s:]*:/.*?/(?=\s+(?:if|log|hit|once)\b|$)")
_ASSIGNMENT = re.compile(r"(?<![=!<>])=(?!=)")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_FIRST_ARGUMENT = re.compile(r"""("[^"]*"|'[^']*'|\S+)\s*(.*)""", re.S)
_EXPECTATION = re.compile(
    rf"(.*?\S)\s+((?:not\s+)?(?:{'|'.join(EXPECTED_FIELDS)})(?:\s*[=!]=.*|\s+contains\s.*)?)", re.S
)
_LAST_ARGUMENT = {
    "toggle": re.compile(r"(.*\S)\s+(on|off)", re.S),
    "scroll": re.compile(r"(.*\S)\s+(-?\d+)", re.S),
    "key": re.compile(r"(?:(.*\S)\s+)?(\S+)", re.S),
}
# These take source or free text, in which `name=value` may be meant as it stands.
_FREE_TEXT = ("expr", "text", "name")


def parse_arguments(command: type[Request], text: str) -> Arguments:
    """The fields that `text`, the line after the command's name, gives."""
    fields = fields_of(command)
    found: Arguments = {}
    text = _take_options(command, text.strip(), found)
    if command.cmd == "break":
        text = _take_break_clauses(text, found)
    elif "if" in fields:
        text, *condition = re.split(r"\sif\s", text, maxsplit=1)
        if condition:
            found["if"] = condition[0].strip()
    if command.cmd == "launch":
        return found | _program(text)
    if command.cmd == "ui":
        return _interface_arguments(text) | found
    if command.cmd == "set" and (equals := _ASSIGNMENT.search(text)):
        return found | {"name": text[: equals.start()].strip(), "expr": text[equals.end() :].strip()}
    words = text.strip().split(None, max(len(command.positional) - 1, 0))
    for name, word in zip(command.positional, words, strict=False):
        if name in found:
            hint = f"Give it by position or as `{name}=`, not both."
            raise ProtocolError("bad_request", f"`{name}` is given twice.", hint)
        found[name] = _typed(fields[name], word)
    if words and (not command.positional or command.positional[-1] not in _FREE_TEXT):
        _refuse_leftovers(command, words[-1])
    return found


def _take_options(command: type[Request], text: str, found: Arguments) -> str:
    fields = fields_of(command)
    free_text = bool(command.positional) and command.positional[0] in _FREE_TEXT
    while match := _OPTION.search(text, max(len(text) - _MAX_OPTION, 0)):
        name, value, before = match["name"], match["value"], text[: match.start()].rstrip()
        if name not in fields or name in found or value.startswith("{"):
            break
        value = _typed(fields[name], value[1:-1] if value[0] in "\"'" else value)
        if free_text:
            is_whole_text = not before and fields[command.positional[0]].required
            is_mistyped = isinstance(value, str) and "string" not in fields[name].kinds
            if is_whole_text or is_mistyped or before.endswith((",", ";", ":", "(", "=")) or match["value"][-1] == ")":
                break
        found[name] = value
        text = before
    return text


def _take_break_clauses(text: str, found: Arguments) -> str:
    place = _TEXT_PLACE.match(text)
    clause = re.compile(r"\s(?=(?:if|log)\s|hit\s+\d|once(?:\s|$))").search(text, place.end() if place else 0)
    if clause is None:
        return text
    position = clause.end()
    while flag := _FLAG.match(text, position):
        found.update({"hit": int(flag[1])} if flag[1] else {"once": True})
        position = flag.end()
    rest = text[position:]
    if condition := re.match(r"if\s(.*?)(?:\s(?=log\s++(?![-+*/%<>=!&|^]|(?:is|in|not|and|or)\b))|$)", rest, re.S):
        found["if"] = condition[1].strip()
        rest = rest[condition.end() :]
    if re.match(r"log\s", rest):
        found["log"] = rest[3:].strip()
    elif rest:
        hint = "The form is `break AT [hit N] [once] [if CONDITION] [log TEXT]`."
        raise ProtocolError("bad_request", f"`{rest[:80]}` is not part of a breakpoint.", hint)
    return text[: clause.start()]


def _program(text: str) -> Arguments:
    if len(text) > _MAX_COMMAND_LINE:
        message = f"The short form takes a command line of at most {_MAX_COMMAND_LINE:,} characters."
        raise ProtocolError("bad_request", message, "Send it as JSON, with `program` and `args`.")
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise ProtocolError("bad_request", f"Bad quoting: {error}.", "Quote arguments as a shell would.") from None
    if words[:1] == ["-m"] and len(words) > 1:
        return {"module": words[1], "args": words[2:]}
    return {"program": words[0], "args": words[1:]} if words else {}


def _interface_arguments(text: str) -> Arguments:
    """A target may have spaces. It needs quotes for them only where text follows it."""
    verb, rest = [*text.split(None, 1), "", ""][:2]
    verb, target, given = verb.lower(), rest, None
    first = _FIRST_ARGUMENT.fullmatch(rest)
    if verb in ("check", "wait") and (expecting := _EXPECTATION.fullmatch(rest)):
        target, given = expecting.groups()
    elif verb in ("toggle", "scroll", "key") and (ending := _LAST_ARGUMENT[verb].fullmatch(rest)):
        target, given = ending.groups()
    elif verb in ("type", "select") and first and first[2]:
        target, given = first.groups()
    found: Arguments = {"do": verb, "target": unquoted(target or "")}
    return {name: value for name, value in found.items() if value} | (
        {} if given is None else {"text": unquoted(given)}
    )


def unquoted(text: str) -> str:
    is_quoted = len(text) > 1 and text[0] in "\"'" and text[-1] == text[0] and text[0] not in text[1:-1]
    return text[1:-1] if is_quoted else text


def _refuse_leftovers(command: type[Request], last: str) -> None:
    option = re.search(r"(?:^|\s)([a-z_]+)=\S*$", last[-_MAX_OPTION:])
    if option and option[1] not in fields_of(command) and not last.endswith("/"):
        hint = suggest(option[1], fields_of(command), f"`help {command.cmd}` lists its fields.")
        raise ProtocolError("unknown_field", f"`{command.cmd}` has no field `{option[1]}`.", hint)
    if not command.positional:
        message = f"`{command.cmd}` takes no `{last[:80]}`."
        raise ProtocolError("bad_request", message, f"The form is `{usage(command)} [FIELD=VALUE]...`.")


def _typed(field: Field, word: str) -> Argument:
    """The word as the field's type. If it is none of them it stays text, for validation to name."""
    if "boolean" in field.kinds and word.lower() in _BOOLEANS:
        return _BOOLEANS[word.lower()]
    if "integer" in field.kinds or "number" in field.kinds:
        try:
            return msgspec.json.decode(word, type=int | float)
        except (msgspec.MsgspecError, RecursionError):
            pass
    if field.kinds == ("list",):
        return word.replace(",", " ").split()
    return word.lower() if field.choices else word
