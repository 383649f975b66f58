"""Since when a container's number is sure to stand for that same container.

A write log never uses a number twice. A recorder that compares passes a dead object's number on to the next one at its
address, and writes nothing if the two are equal, as two lists from one line often are. There a container's writes are
its own only for as long as a variable or another object has held it. An instance needs no such care, since its
constructor shows.
"""

import ast
from typing import Any

from langdebug.traces.format.records import Call, Entry
from langdebug.traces.origins.moves.trail import Lead
from langdebug.traces.origins.reading.timeline import Timeline
from langdebug.traces.origins.reading.values import CONTAINERS, dig, parts_of, same
from langdebug.traces.store.keys import global_key, variable_key
from langdebug.traces.values.model import Object, View

ALWAYS = -1


def object_at(timeline: Timeline, number: int, position: int) -> Object:
    return View(timeline.state_at(position)).object(number)


def held_since(lead: Lead, whole: Any, depth: int) -> int:
    """The position after which the writes are those of the object that lies so far down the lead's path."""
    value = dig(whole, lead.path[:depth])
    if lead.run.code.process.is_write_log or not isinstance(value, Object) or value.shape not in CONTAINERS:
        return ALWAYS if isinstance(value, Object) else lead.run.end
    if not depth:
        return _bound_at(lead, lead.node.id) if isinstance(lead.node, ast.Name) else value.view.position
    holder, floor = dig(whole, lead.path[: depth - 1]), held_since(lead, whole, depth - 1)
    for write in (
        lead.run.timeline.writes_back(holder.number, value.view.position) if isinstance(holder, Object) else ()
    ):
        before = object_at(lead.run.timeline, holder.number, write.position - 1)
        if write.position <= floor or not any(same(each, value) for _, each in parts_of(before)):
            return max(write.position, floor)
    return floor


def _bound_at(lead: Lead, name: str) -> int:
    run, timeline = lead.run, lead.run.timeline
    position = run.moment_of(lead.node)
    if (cell := run.cell_number(name, position)) is not None:
        writes = timeline.writes_back(cell, position)
    elif name in run.variables:
        for event in timeline.own_events_back(run.frame, position, [variable_key(run.code, name)]):
            if isinstance(event.record, Call) or (
                name in (event.record.set or ()) and not isinstance(event.record, Entry)
            ):
                return event.position
        return ALWAYS
    else:
        writes = timeline.writes_back(global_key(run.module, name), position)
    return next((write.position for write in writes), position)
