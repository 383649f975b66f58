"""Prints the JSON Schema for the page's TypeScript types: the protocol's, with the page's own messages."""

import json
from typing import Any

import msgspec

from langdebug.protocol.commands import COMMANDS
from langdebug.protocol.replies.base import Reply
from langdebug.protocol.schema import schema
from langdebug.web import messages

OWN_REPLIES = {
    messages.Run: messages.Finished,
    messages.Halt: Reply,
    messages.Repl: messages.Evaluated,
    messages.Reset: Reply,
    messages.Check: messages.Problems,
    messages.Suggest: messages.Suggestions,
    messages.Open: messages.Opened,
}


def _table(names: dict[str, str]) -> dict[str, Any]:
    properties = {cmd: {"$ref": f"#/$defs/{name}"} for cmd, name in names.items()}
    return {"type": "object", "properties": properties, "required": list(names)}


def _plain(part: Any) -> Any:
    """A reference with anything beside it would become a numbered copy of its type."""
    if isinstance(part, dict):
        return {"$ref": part["$ref"]} if "$ref" in part else {key: _plain(each) for key, each in part.items()}
    return list(map(_plain, part)) if isinstance(part, list) else part


def page_schema() -> dict[str, Any]:
    """The page gives its requests ample budgets, so it takes replies to be whole."""
    published = schema()["$defs"]
    definitions = {
        name: {**each, "required": published.get(f"{name}.whole", each).get("required", [])}
        for name, each in published.items()
        if "." not in name or name.startswith("request.")
        if name not in ("request", "reply")
    }
    own = [*OWN_REPLIES, *OWN_REPLIES.values(), messages.About, messages.Wrote]
    definitions = msgspec.json.schema_components(own)[1] | definitions
    for name in [name for name in definitions if name.startswith("request.")]:
        definitions[name]["title"] += "Request"
    requests = {cmd: f"request.{cmd}" for cmd in COMMANDS} | {
        each.__name__.lower(): each.__name__ for each in OWN_REPLIES
    }
    replies = {cmd: each.reply.__name__ for cmd, each in COMMANDS.items()}
    replies |= {each.__name__.lower(): reply.__name__ for each, reply in OWN_REPLIES.items()}
    definitions |= {"PageRequests": _table(requests), "PageReplies": _table(replies)}
    roots = ("PageRequests", "PageReplies", "About", "Wrote")
    return _plain({"title": "Messages", **_table({name: name for name in roots}), "$defs": definitions})


if __name__ == "__main__":
    print(json.dumps(page_schema()))
