"""The arguments of the debugging tools, and their schemas. Every client's model reads each byte of a description."""

from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, field

from langdebug.debugger.reports.snapshot import MOST_HITS
from langdebug.debugger.reports.testing import GREATEST_SEED, MOST_REPEATS
from langdebug.protocol.errors import ProtocolError, suggest
from langdebug.protocol.requests.base import MAX_SECONDS, Text
from langdebug.protocol.wire import MAX_BUDGET, MIN_BUDGET, Json, doc

MOST_COMMANDS = 50

Given = TypeVar("Given", bound=msgspec.Struct)
Timeout = Annotated[float, Meta(gt=0, le=MAX_SECONDS)]
# Models often give one string where a list of them is asked for.
Texts = list[Text] | Text
Commands = Annotated[list[str | dict[str, Any]], Meta(max_length=MOST_COMMANDS)] | Text

# The bounds are checked, and named in the error. In the list of tools they would only take room.
_SCHEMA_KEYS = ("type", "enum", "items", "additionalProperties", "description")


class Arguments(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    format: Literal["text", "json"] = "text"


class Launching(Arguments, kw_only=True):
    args: list[str] = field(default_factory=list)
    cwd: Text | None = None
    env: dict[str, str | None] = field(default_factory=dict)
    python: Text | None = None
    budget: Annotated[Annotated[int, Meta(ge=MIN_BUDGET, le=MAX_BUDGET)] | None, doc("Most bytes")] = None


class Test(Launching, kw_only=True):
    timeout: Annotated[Timeout | None, doc("Seconds until one test counts as hanging (30)")] = None
    history: Annotated[bool, doc("false: full speed, no suspects")] = True
    rerun: Annotated[bool, doc("false: never run a failed test again")] = True
    rerun_seconds: Annotated[Timeout | None, doc("Time to find a polluting test")] = None
    repeat: Annotated[Annotated[int, Meta(ge=2, le=MOST_REPEATS)] | None, doc("Runs, to find flaky tests")] = None
    repeat_seed: Annotated[Annotated[int, Meta(ge=0, le=GREATEST_SEED)] | None, doc("A seed that repeat gave")] = None


class Program(Launching, kw_only=True):
    program: Annotated[Text | None, doc("Script, or a command such as `uv run app.py`")] = None
    module: Annotated[Text | None, doc("As python -m")] = None
    stdin: str = ""
    timeout: Annotated[Timeout | None, doc("Seconds (30)")] = None


class Run(Program, kw_only=True):
    code: Annotated[Text | None, doc("Python source, run as snippet.py")] = None
    engine: Annotated[Text | None, doc("lldb, gdb, delve or debugpy; automatic by default")] = None
    tty: bool = False
    sandbox: Annotated[bool | None, doc("No writes, network or child processes, 5 s. Default for code")] = None


class PlainRun(Run, kw_only=True):
    profile: Annotated[bool, doc("Report the lines that take the time")] = False


class Debug(Run, kw_only=True):
    test: Annotated[Text | None, doc("pytest node id")] = None
    breaks: Annotated[Texts, doc("file:line, file:/text/ or function, each with optional ` if COND`")] = field(
        default_factory=list, name="break"
    )
    evals: Annotated[Texts, doc("Expressions to evaluate at the stop")] = field(default_factory=list, name="eval")
    catch: Annotated[Text | None, doc("Also stop at: escaped (swallowed exceptions), or raised [TYPE]")] = None
    hits: Annotated[Annotated[int, Meta(ge=1, le=MOST_HITS)] | None, doc("Tabulate eval over this many hits")] = None
    history: Annotated[bool, doc("false: full speed, no origin")] = True
    full_history: Annotated[bool, doc("Record a long run throughout")] = False


class Session(Arguments, kw_only=True):
    commands: Annotated[Commands, doc("Each in short form or as JSON")]
    session: Annotated[Text | None, doc("Needed only while several are open")] = None


class Ui(Session, kw_only=True):
    commands: Annotated[Commands, doc("Default: tree")] = "tree"
    program: Annotated[Text | None, doc("Launch this script or command first, and wait for its window")] = None
    display: Annotated[bool, doc("Give that program a virtual display")] = False
    python: Text | None = None


class Trace(Program, kw_only=True):
    test: Annotated[Text | None, doc("pytest node id")] = None
    trace: Annotated[Text | None, doc("Trace file to query, or to write; a temporary one by default")] = None
    queries: Annotated[Commands, doc("Default: summary")] = field(default_factory=list)


def as_list(given: list[Any] | str) -> list[Any]:
    return [given] if isinstance(given, str) else given


def convert(tool: str, given: Json, kind: type[Given]) -> Given:
    known = kind.__struct_encode_fields__
    listed = f"Its arguments are {', '.join(known)}."
    for name in given:
        if name not in known:
            raise ProtocolError(
                "unknown_field", f"`{tool}` has no argument `{name[:80]}`.", suggest(name, known, listed)
            )
    try:
        return msgspec.convert({name: value for name, value in given.items() if value is not None}, kind)
    except msgspec.ValidationError as error:
        raise ProtocolError("bad_request", f"{str(error)[:300]}.", listed) from None


def input_schema(kind: type[msgspec.Struct]) -> Json:
    """With one type for each argument, the first that it takes, because some clients refuse `anyOf`."""
    (schema,) = msgspec.json.schema(kind)["$defs"].values()
    properties = {name: _plain(each) for name, each in schema["properties"].items()}
    return {"type": "object", "properties": properties} | (
        {"required": schema["required"]} if schema["required"] else {}
    )


def _plain(schema: Json) -> Json:
    merged = {**schema.get("anyOf", [{}])[0], **schema}
    plain = {key: merged[key] for key in _SCHEMA_KEYS if key in merged}
    if "enum" in plain:
        plain["type"] = "string"
    return {key: _plain(value) if isinstance(value, dict) else value for key, value in plain.items()}
