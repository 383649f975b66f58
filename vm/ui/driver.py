"""Carries out one `ui` request, by asking the probe of the process that has the interface."""

import os
import secrets
from collections.abc import Awaitable, Callable

import msgspec
import trio

from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import Reply, Shape
from langdebug.protocol.replies.ui import Interface, Widget
from langdebug.protocol.requests.ui import ACTIONS, Ui
from langdebug.vm.peer import Peer
from langdebug.vm.processes import Processes
from langdebug.vm.ui.actions import order_for, target_of
from langdebug.vm.ui.checks import Expectation, layout_faults
from langdebug.vm.ui.nodes import Node, Reading, Tree
from langdebug.vm.ui.screen import Picture, save
from langdebug.vm.ui.targets import find

_ROWS, _MOST_ROWS = 50, 10_000
_POLL_SECONDS = 0.03
_REST_SECONDS = 0.5
_LEAST_PATIENCE = 1.0
_SMALLEST_WIDGET = 40
_DONE = {"press": "pressed", "type": "typed in", "key": "sent the key to", "select": "selected", "toggle": "toggled"}


class Frozen(Exception):
    """The toolkit's thread has not answered in time."""


class _Details(msgspec.Struct):
    widgets: dict[str, dict[str, object]]


class Driver:
    """`let_run` resumes the program if it is paused. Pictures that nobody has named go into `scratch`."""

    def __init__(
        self, request: Ui, processes: Processes, folder: str, scratch: str, let_run: Callable[[], Awaitable[None]]
    ) -> None:
        self._request, self._processes, self._let_run = request, processes, let_run
        self._folder, self._scratch = folder, scratch
        self._peer: Peer | None = None
        # The widgets of which all rows are read.
        self._whole: list[str] = []

    async def run(self) -> Interface:
        verb = self._request.do
        try:
            work: Callable[[], Awaitable[Interface]] = self._act if verb in ACTIONS else getattr(self, f"_{verb}")
            return await work()
        finally:
            if self._peer is not None:
                await self._peer.tell("ui_end")

    async def _ask(self, shape: type[Shape], op: str, /, **fields: object) -> Shape:
        peers = [each for each in self._processes.peers.values() if self._request.pid in (None, each.pid)]
        self._peer = self._peer or next((each for each in peers if each.has_interface), None)
        if self._peer is None:
            hint = "`ui wait` lets it run until it has a window. tkinter, PySide6 and PyQt6 are supported."
            raise ProtocolError("no_interface", "The program has no Tk or Qt interface now.", hint)
        question = await self._peer.put(f"ui_{op}", **fields)
        if not await question.wait(max(self._request.timeout, _LEAST_PATIENCE)):
            raise Frozen
        if question.reply is None:  # The process has ended, and the session is about to answer with that.
            await trio.sleep(_LEAST_PATIENCE)
        return question.result(shape)

    async def _read(self) -> Reading:
        return await self._ask(Reading, "read", whole=self._whole, rows=_ROWS, most_rows=_MOST_ROWS)

    async def _look(self, choose: Callable[[Tree, Node | None], Node | None]) -> tuple[Tree, Node | None]:
        """The tree, and what `choose` finds inside the scope. Long lists are read whole only where that may matter."""
        while True:
            tree = Tree((await self._read()).nodes)
            unread = [node for node in tree.nodes if node.more and node.owner not in self._whole]
            try:
                node = choose(tree, find(tree, self._request.scope) if self._request.scope else None)
                unread = [each for each in unread if node and each.owner == node.owner]
                if not unread:
                    return tree, node
            except ProtocolError as error:
                if error.code != "no_such_widget" or not unread:
                    raise
            self._whole += {each.owner for each in unread}

    def _named(self, tree: Tree, scope: Node | None) -> Node | None:
        """A value is asked of a field, and not of the label beside it."""
        request = self._request
        is_for_value = request.do == "state" or "value" in (request.text or "").split()[:2]
        return (
            find(tree, request.target, scope, ("field", "input") if is_for_value else ()) if request.target else scope
        )

    async def _with_details(self, widgets: list[Widget], parts: list[str]) -> list[Widget]:
        ids = [each.id for each in widgets[: self._request.budget // _SMALLEST_WIDGET]]
        found = (await self._ask(_Details, "details", ids=ids, parts=parts)).widgets if parts else {}
        return [
            msgspec.convert(msgspec.to_builtins(each) | found[each.id], Widget) if each.id in found else each
            for each in widgets
        ]

    async def _tree(self) -> Interface:
        request = self._request
        tree, top = await self._look(self._named)
        tops = [top] if top else [each for each in tree.children[None] if each.visible or request.hidden]
        if not tops:
            raise ProtocolError(
                "no_interface", "No window is visible.", "`ui wait` waits for one, and `hidden` lists all."
            )
        widgets = tree.listing(tops, request.depth, request.hidden, is_scope=top is not None)
        for widget in widgets:
            widget.box, widget.source = widget.box if request.box else None, widget.source if request.source else None
        wanted = {"spacing": request.style, "style": request.style, "events": request.events}
        parts = [name for name, is_wanted in (wanted | {"properties": request.properties}).items() if is_wanted]
        return Interface(widgets=await self._with_details(widgets, parts))

    async def _one(self, *parts: str) -> Interface:
        tree, node = await self._look(self._named)
        if node is None:
            raise ProtocolError("bad_request", f"`ui {self._request.do}` needs a target.", "`ui tree` gives their ids.")
        chosen = [each.shown() for each in tree.below(node) if each.selected and each.owner == node.id]
        return Interface(widgets=[*await self._with_details([node.shown(None)], list(parts)), *chosen])

    async def _inspect(self) -> Interface:
        return await self._one("spacing", "style", "events", "properties", "variables")

    async def _state(self) -> Interface:
        return await self._one("variables")

    async def _expected(self, expectation: Expectation) -> tuple[bool, Node | None]:
        try:
            _, node = await self._look(self._named)
        except ProtocolError as error:
            if error.code != "no_such_widget" or not expectation.holds_for(None):
                raise
            node = None
        return expectation.holds_for(node), node

    async def _check(self) -> Interface:
        if self._request.text is not None and self._request.target is not None:
            holds, node = await self._expected(Expectation(self._request.text))
            return Interface(holds=holds, widgets=[node.shown(None)] if node else [])
        tree, node = await self._look(self._named)
        faults = layout_faults(tree, node)
        is_hidden = node is not None and not node.visible
        return Interface(holds=not faults and not is_hidden, faults=faults, widgets=[node.shown()] if node else [])

    async def _wait(self) -> Interface:
        request, expectation = self._request, Expectation(self._request.text)
        deadline = trio.current_time() + request.timeout
        await self._let_run()
        while True:
            try:
                if request.target is None:
                    return await self._windows()
                holds, node = await self._expected(expectation)
                if holds:
                    return Interface(widgets=[node.shown()] if node else [])
                assert node is not None
                said = f"The {expectation.field} of {node.in_words()} is {getattr(node.shown(), expectation.field)!r}."
                refusal = ProtocolError("no_such_widget", said, "A longer `timeout` waits longer.")
            except ProtocolError as error:
                if error.code not in ("no_interface", "no_such_widget"):
                    raise
                refusal = error
            if trio.current_time() >= deadline:
                raise ProtocolError(refusal.code, f"Waited {request.timeout:g} s. {refusal.message}", refusal.hint)
            await trio.sleep(_POLL_SECONDS)

    async def _windows(self) -> Interface:
        self._request = msgspec.structs.replace(self._request, depth=0)
        return await self._tree()

    async def _screenshot(self) -> Interface:
        request = self._request
        tree, node = await self._look(self._named)
        windows = [each for each in tree.children[None] if each.visible and not each.is_covered and each.role != "menu"]
        window = tree.window_of(node) if node else next(reversed(windows), None)
        if window is None or not window.visible:
            raise ProtocolError("unusable_widget", "There is no visible window to take.", "`ui wait` waits for one.")
        path = os.path.join(self._folder, request.output or f"{self._scratch}/{window.id}-{secrets.token_hex(3)}.png")
        picture = await self._ask(Picture, "picture", id=window.id)
        return Interface(screenshot=await save(picture, path, request.overwrite), widgets=[window.shown()])

    async def _act(self) -> Interface:
        request = self._request
        before, found = await self._look(lambda tree, scope: target_of(tree, request, scope))
        assert found is not None
        node, order = order_for(before, found, request)
        if order is None:
            return Interface(did=f"left {node.in_words()} {request.text}")
        await self._ask(Reply, "act", **order)
        await self._let_run()
        reply = Interface(did=f"{_DONE.get(request.do, 'scrolled')} {node.in_words()}", is_changing=True)
        reading = await self._read()
        deadline = trio.current_time() + _REST_SECONDS
        while reply.is_changing and trio.current_time() < deadline:
            await trio.sleep(_POLL_SECONDS)
            earlier, reading = reading, await self._read()
            reply.is_changing = earlier.nodes != reading.nodes
        after = Tree(reading.nodes)
        if not any(each.visible for each in after.children[None]):  # Its exit is probably on the way.
            await trio.sleep(_REST_SECONDS)
        reply.ran, reply.swallowed = reading.ran, reading.errors
        reply.changed, reply.added, reply.removed = after.differences(before)
        return reply
