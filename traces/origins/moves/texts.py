"""Follows a wrong string into the piece of it that is wrong.

When a string was compared with the one that was expected, the lead knows the first character at which they differ.
Where the string was put together from pieces, by `+`, an f-string or `join`, that tells which piece to go on with.
"""

import ast
from dataclasses import replace
from functools import partial
from typing import Any

from langdebug.traces.origins.moves.calls import follow_result, value_given, yields_of
from langdebug.traces.origins.moves.trail import Lead, Origin, Trail
from langdebug.traces.origins.reading.syntax import called_name, is_literal
from langdebug.traces.origins.reading.values import Part, members_of
from langdebug.traces.values.formatting import show


def follow_piece(trail: Trail, lead: Lead) -> Lead | None:
    """None unless the pieces are all known, and do add up to the string."""
    pieces = _pieces(trail, lead) if lead.offset is not None and not lead.path else []
    texts = [str(value) if type(value) in (int, float) else value for value, _ in pieces]
    if not pieces or any(type(each) is not str for each in texts) or "".join(texts) != lead.value:
        return None
    offset = lead.offset or 0
    for text, (value, follow) in zip(texts, pieces, strict=True):
        if offset < len(text):
            if text != lead.value:
                trail.note(f"The first difference from the expected text is in {show(text, 40)}.")
            moved: Lead = follow(replace(lead.made_from(ast.Constant(value)), value=value))
            if is_literal(moved.node) and moved.run is lead.run:
                raise Origin("literal")
            return replace(moved, offset=offset if value is text else None)
        offset -= len(text)
    return None


def _pieces(trail: Trail, lead: Lead) -> list[tuple[Any, Any]]:
    """Each piece's value, and the function that takes a lead with that value to where the piece came from."""
    run = lead.run

    def of(node: ast.expr) -> tuple[Any, Any]:
        return run.value(node), partial(replace, node=node)

    match lead.node:
        case ast.BinOp(left, ast.Add(), right) | ast.AugAssign(left, ast.Add(), right):
            return [of(left), of(right)]
        case ast.JoinedStr(parts):
            return [of(each.value if isinstance(each, ast.FormattedValue) else each) for each in parts]
        case ast.Call(ast.Attribute(separator), [source]) if called_name(lead.node) == "join":
            members = [
                (value, partial(replace, node=source, path=(Part("member", number),)))
                for number, value in enumerate(members_of(run.value(source)) or ())
            ] or [
                (value_given(trail, each), partial(_from_yield, trail, source, number, each))
                for number, each in enumerate(yields_of(run, lead.node))
            ]
            return [piece for member in members for piece in (of(separator), member)][1:]
    return []


def _from_yield(trail: Trail, source: ast.expr, number: int, leaving: Any, lead: Lead) -> Lead:
    return follow_result(trail, replace(lead, node=source, path=(Part("member", number),)), leaving, ())
