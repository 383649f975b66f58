"""The way into the engine over debug adapters. Every launch of a non-`.py` program imports this, so it stays light."""

import os

from langdebug.dap.adapters.launching.program_kinds import kind_of_program
from langdebug.debugger.engine import Engine, Events, Surroundings
from langdebug.protocol.requests.sessions import Attach, Launch


def is_for_adapter(request: Launch | Attach, surroundings: Surroundings) -> bool:
    """For a request that is not plainly Python's. False if no adapter knows the program, so that Python runs it."""
    if request.engine is not None or isinstance(request, Attach):
        return True
    kind = kind_of_program(os.path.join(surroundings.folder_of(request), request.program or ""))
    if kind is None:
        return False
    from langdebug.dap.adapters.launching.adapter_table import choose_adapter

    return choose_adapter(kind, surroundings.env) is not None


def open_adapter(request: Launch | Attach, surroundings: Surroundings, events: Events) -> Engine:
    from langdebug.dap.adapters.engine import AdapterEngine
    from langdebug.dap.adapters.launching.plan import make_plan

    return AdapterEngine(make_plan(request, surroundings), events)
