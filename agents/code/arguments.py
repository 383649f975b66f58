"""The arguments of the code tools. Their descriptions are short, because every MCP client's model reads them all."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, field

from langdebug.protocol.requests.base import Text
from langdebug.protocol.wire import MAX_BUDGET, MIN_BUDGET, doc

Sources = Annotated[dict[str, str], doc("File name to unsaved text")]


class Arguments(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    cwd: str | None = None
    python: str | None = None
    format: Literal["text", "json"] = "text"
    budget: Annotated[int, Meta(ge=MIN_BUDGET, le=MAX_BUDGET)] | None = None


class Files(Arguments, kw_only=True):
    """With neither `paths` nor `sources`, the whole project."""

    paths: list[str] = field(default_factory=list)
    sources: Sources = field(default_factory=dict)


class Fix(Files, kw_only=True):
    dry_run: bool = False


class Fmt(Files, kw_only=True):
    check: bool = False


class Explain(Arguments, kw_only=True):
    name: Text


class At(Arguments, kw_only=True):
    at: Text
    sources: Sources = field(default_factory=dict)


class Doc(Arguments, kw_only=True):
    name: Text | None = None
    search: Text | None = None
    sources: Sources = field(default_factory=dict)
