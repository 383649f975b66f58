"""Answers JupyterLab's debugger, which speaks DAP with a few requests of Jupyter's own.

JupyterLab names a cell by a hash of its text, and we by its place in the notebook. The two meet when the cell runs. So
breakpoints are kept by hash, and are set in the session once their text is the one that a cell last ran with.
"""

import ast
import itertools
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from langdebug.debugger.clients.link import Link
from langdebug.notebook.cell_hash import PREFIX, SEED, SUFFIX, path_of_text
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.requests.base import Resume
from langdebug.protocol.requests.inspection import Backtrace, Dump, Eval, Inspect, Source
from langdebug.protocol.requests.running import Continue, Pause, Step, StepOut, StepOver
from langdebug.protocol.requests.sessions import Join
from langdebug.protocol.requests.stopping import Break, Catch, Delete
from langdebug.protocol.wire import Json

_THREAD = 1
_ROOMY = 1 << 20
_MOST_CHILDREN = 500
_MOVES: dict[str, type[Resume]] = {"continue": Continue, "next": StepOver, "stepIn": Step, "stepOut": StepOut}
_FILTERS = {"raised": "Raised Exceptions", "uncaught": "Uncaught Exceptions"}


class DebugPanel:
    def __init__(self, link: Link, publish: Callable[[Json], Awaitable[None]]) -> None:
        self.is_attached = self.stops_at_failures = False
        self._link = link
        self._publish = publish
        self._numbers = itertools.count(1)
        self._is_stopped = False
        # By JupyterLab's path: its breakpoints, the ids that they have in the session, and a cell's text.
        self._wanted: dict[str, list[Json]] = {}
        self._set: dict[str, list[int]] = {}
        self._texts: dict[str, str] = {}
        # By our name for a cell, the path of the text that it last ran with.
        self._paths: dict[str, str] = {}
        # A reference to variables is an index here, from 1: a frame, and the path of a value in it.
        self._references: list[tuple[int, str | None]] = []

    async def debug(self, request: Json, cells: dict[str, str]) -> Json:
        command, arguments = request["command"], request.get("arguments") or {}
        reply = {"type": "response", "seq": next(self._numbers), "request_seq": request["seq"], "command": command}
        for file, text in cells.items():
            await self.cell_text(file, text)
        try:
            if command in _MOVES:
                return reply | {"success": True, "body": await self._move(_MOVES[command](wait=False))}
            if (answer := getattr(self, f"_on_{command}", None)) is None:
                return reply | {"success": False, "message": f"langdebug does not do {command}.", "body": {}}
            return reply | {"success": True, "body": await answer(arguments) or {}}
        except ProtocolError as error:
            return reply | {"success": False, "message": f"{error.message} {error.hint}", "body": {}}

    async def cell_text(self, file: str, text: str) -> Json:
        old, new = self._paths.get(file), path_of_text(text)
        self._paths[file], self._texts[new] = new, text
        for path in filter(None, dict.fromkeys((old, new))):
            await self._apply(path)
        return {}

    async def take_state(self, state: ProgramState) -> None:
        """An agent's stops and steps are shown too."""
        is_stopped = state.status == "paused" and self.is_attached
        if self._is_stopped:
            await self._event("continued", threadId=_THREAD, allThreadsContinued=True)
        self._is_stopped = is_stopped
        if is_stopped:
            self._references.clear()
            text = state.exception and state.exception.type
            await self._event("stopped", reason=state.reason, text=text, threadId=_THREAD, allThreadsStopped=True)

    async def _event(self, name: str, **body: object) -> None:
        await self._publish({"type": "event", "seq": next(self._numbers), "event": name, "body": body})

    async def _move(self, request: Resume) -> Json:
        await self.take_state(ProgramState(status="running"))
        await self._link.ask(request)
        return {"allThreadsContinued": True}

    async def _apply(self, path: str) -> list[Json]:
        """Makes the session's breakpoints for this path those that are wanted. Gives them as DAP has them."""
        for number in self._set.pop(path, ()):
            with suppress(ProtocolError):  # An agent has deleted it.
                await self._link.ask(Delete(breakpoint=number))
        files = [file for file, each in self._paths.items() if each == path] if path.startswith(PREFIX) else [path]
        rows = [
            {"verified": True, "line": each["line"], "source": {"path": path}} for each in self._wanted.get(path, ())
        ]
        for file, (row, wanted) in itertools.product(files, zip(rows, self._wanted.get(path, ()), strict=True)):
            try:
                request = Break(at=f"{file}:{wanted['line']}", condition=wanted.get("condition") or None)
                placed = (await self._link.ask(request)).breakpoint
                self._set.setdefault(path, []).append(placed.id)
            except ProtocolError as error:
                row |= {"verified": False, "message": error.message}
        return rows

    def _reference(self, frame: int, expr: str | None) -> int:
        self._references.append((frame, expr))
        return len(self._references)

    async def _children(self, frame: int, expr: str | None) -> Json:
        found = await self._link.ask(Inspect(frame=frame, expr=expr, count=_MOST_CHILDREN, budget=_ROOMY))
        rows: list[Json] = [
            {"name": each.name, "value": each.value, "type": each.value_type or "", "evaluateName": each.expr}
            | {"variablesReference": self._reference(frame, each.expr) if each.length else 0}
            for each in found.children
        ]
        if (missing := (found.length or 0) - len(rows)) > 0 and len(rows) == _MOST_CHILDREN:
            rows.append({"name": "…", "value": f"{missing} more", "type": "", "variablesReference": 0})
        return {"variables": rows}

    async def _on_initialize(self, arguments: Json) -> Json:
        filters = [{"filter": name, "label": label, "default": False} for name, label in _FILTERS.items()]
        return {"supportsConditionalBreakpoints": True, "exceptionBreakpointFilters": filters}

    async def _on_attach(self, arguments: Json) -> None:
        self.is_attached = True
        await self._event("initialized")
        await self.take_state(await self._link.ask(Join(stream=False)))

    async def _on_configurationDone(self, arguments: Json) -> None:
        """All that came before has taken effect already."""

    async def _on_disconnect(self, arguments: Json) -> None:
        self._wanted.clear()
        for path in list(self._set):
            await self._apply(path)
        await self._on_setExceptionBreakpoints({"filters": []})
        if self._is_stopped:
            await self._move(Continue(wait=False))
        self.is_attached = False

    async def _on_debugInfo(self, arguments: Json) -> Json:
        hashing = {"hashMethod": "Murmur2", "hashSeed": SEED, "tmpFilePrefix": PREFIX, "tmpFileSuffix": SUFFIX}
        breakpoints = [{"source": path, "breakpoints": each} for path, each in self._wanted.items()]
        state = {
            "isStarted": self.is_attached,
            "breakpoints": breakpoints,
            "stoppedThreads": [_THREAD] * self._is_stopped,
        }
        return hashing | state | {"richRendering": True, "exceptionPaths": ["Python Exceptions"]}

    async def _on_dumpCell(self, arguments: Json) -> Json:
        self._texts[path := path_of_text(arguments["code"])] = arguments["code"]
        return {"sourcePath": path}

    async def _on_setBreakpoints(self, arguments: Json) -> Json:
        self._wanted[arguments["source"]["path"]] = arguments.get("breakpoints") or []
        return {"breakpoints": await self._apply(arguments["source"]["path"])}

    async def _on_setExceptionBreakpoints(self, arguments: Json) -> None:
        self.stops_at_failures = "uncaught" in arguments["filters"]
        await self._link.ask(Catch(when="raised" if "raised" in arguments["filters"] else "never"))

    async def _on_pause(self, arguments: Json) -> None:
        await self.take_state(await self._link.ask(Pause()))

    async def _on_threads(self, arguments: Json) -> Json:
        return {"threads": [{"id": _THREAD, "name": "The thread that stopped"}]}

    async def _on_stackTrace(self, arguments: Json) -> Json:
        """JupyterLab takes a frame's id of 0 for none."""
        frames = (await self._link.ask(Backtrace(fold=True, budget=_ROOMY))).frames
        rows = [
            {"id": each.frame + 1, "name": each.function, "line": each.line or 1, "column": 1}
            | {
                "source": {
                    "path": self._paths.get(each.file or "") or os.path.abspath(each.file or ""),
                    "name": each.file,
                }
            }
            for each in frames
        ]
        return {"stackFrames": rows, "totalFrames": len(rows)}

    async def _on_scopes(self, arguments: Json) -> Json:
        frame, scopes = arguments["frameId"] - 1, {"Locals": None, "Globals": "globals()"}
        rows = [{"name": name, "variablesReference": self._reference(frame, expr)} for name, expr in scopes.items()]
        return {"scopes": [row | {"expensive": False} for row in rows]}

    async def _on_variables(self, arguments: Json) -> Json:
        if not 0 < arguments["variablesReference"] <= len(self._references):
            raise ProtocolError("no_such_name", "That value belongs to an earlier stop.", "Open it again.")
        return await self._children(*self._references[arguments["variablesReference"] - 1])

    async def _on_inspectVariables(self, arguments: Json) -> Json:
        self._references = self._references if self._is_stopped else []
        return await self._children(0, None)

    async def _on_richInspectVariables(self, arguments: Json) -> Json:
        if not arguments["variableName"].isidentifier():
            return {"data": {}, "metadata": {}}
        expr = f"get_ipython().display_formatter.format({arguments['variableName']})"
        found = await self._link.ask(Eval(expr=expr, frame=(arguments.get("frameId") or 1) - 1, budget=8 * _ROOMY))
        try:
            data, metadata = ast.literal_eval(found.value)
        except (SyntaxError, ValueError):
            raise ProtocolError("too_large", "The value is too large to show.", "Show a part of it.") from None
        return {
            "data": {form: each for form, each in data.items() if not isinstance(each, bytes)},
            "metadata": metadata,
        }

    async def _on_evaluate(self, arguments: Json) -> Json:
        found = await self._link.ask(Eval(expr=arguments["expression"], frame=(arguments.get("frameId") or 1) - 1))
        return {"result": found.value, "type": found.value_type or "", "variablesReference": 0}

    async def _on_source(self, arguments: Json) -> Json:
        path = arguments["source"]["path"]
        if path in self._texts:
            return {"content": self._texts[path]}
        listing = await self._link.ask(Source(at=path, start=0, count=_ROOMY, budget=8 * _ROOMY))
        return {"content": "\n".join(row.text for row in listing.lines)}

    async def _on_modules(self, arguments: Json) -> Json:
        modules: Any = (await self._link.ask(Dump(what="modules", budget=_ROOMY))).modules or []
        with_source = [each for each in modules if each.file and each.file.endswith(".py")]
        rows = [
            {"id": n, "name": each.name, "path": str(Path(each.file).absolute())} for n, each in enumerate(with_source)
        ]
        return {"modules": rows, "totalModules": len(rows)}
