"""The hub for Python 3.12 and later. It shares a few `sys.monitoring` tool ids among any number of subscribers.

There are six ids, and the program's own tools expect theirs to be free: 0 is pdb's, 1 coverage's, 2 cProfile's and 3
Hypothesis's. But CPython keeps a callback, a switch and the muted places for each pair of id and event. So ids are
dealt out for each event separately, and the probe needs only as many as there are subscribers to any one event. That
is nearly always two.

CPython calls the highest id first. Plugins therefore take ids from the top in their order, and the debugger takes them
from the bottom. When a subscriber comes or goes, the others may have to move, and the hub moves their switches along.
"""

from __future__ import annotations

import sys
from _functools import partial  # type: ignore[import-not-found]
from _weakref import ref

from ..errors import Refused
from .shelter import ProbeLock
from .subscription import DEBUGS, OBSERVES, Hub, Subscription

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from types import CodeType
    from typing import Any

    from .subscription import Callbacks, TraceFunction

monitoring: Any = vars(sys)["monitoring"]
events: Any = monitoring.events
DISABLE = monitoring.DISABLE

_PREFERRED_IDS = (5, 4, 0, 2, 3, 1)
_FEWEST_IDS = 2
_INSTRUCTION = events.INSTRUCTION
# CPython switches these on only together with CALL.
_FOLLOW_CALL = events.C_RETURN | events.C_RAISE
# These have no place in the code, so they cannot be muted.
_PLACELESS = events.RAISE | events.RERAISE | events.EXCEPTION_HANDLED | events.PY_UNWIND | events.PY_THROW
# A local event to which nobody subscribes. Switching it makes CPython instrument a code object anew.
_PLACEHOLDER = events.STOP_ITERATION


class _ToolSubscription(Subscription):
    def __init__(self, hub: ToolHub, name: str, order: int, callbacks: Callbacks) -> None:
        super().__init__(name, order)
        self._hub = hub
        self.callbacks = dict(callbacks)
        # For each id, the events that this subscriber has on it.
        self.share: dict[int, int] = {}
        self.everywhere = 0
        # By the id of a code object. An entry goes when its code does.
        self.local: dict[int, tuple[ref[CodeType], int]] = {}

    def set_events(self, events: int) -> None:
        if events != self.everywhere:
            self.everywhere = events
            self._hub.switch_everywhere(self.share)

    def set_local_events(self, code: CodeType, events: int) -> None:
        known, before = self.local.get(id(code), (None, 0))
        if events == before:
            return
        if events:
            self.local[id(code)] = known or ref(code, partial(self.local.pop, id(code))), events
        else:
            self.local.pop(id(code), None)
        if events & ~before & _INSTRUCTION:
            self._hub.start_instructions(code, self.share)
        else:
            self._hub.switch_locally(code, self.share)

    def rearm(self, codes: Iterable[CodeType]) -> None:
        """Switching an event off and on enables its places again. `restart_events` would do so for other tools too."""
        everywhere, codes = self.everywhere, list(codes)
        if not codes:
            return
        self.set_events(everywhere & _PLACELESS)
        try:
            for code in codes:
                for tool, own in self.share.items():
                    others = monitoring.get_local_events(tool, code) & ~own
                    monitoring.set_local_events(tool, code, others | _PLACEHOLDER)
                self._hub.switch_locally(code, self.share)
        finally:
            self.set_events(everywhere)

    def rearm_local(self, codes: Iterable[CodeType]) -> None:
        codes = list(codes)
        for tool, own in self.share.items():
            for code in codes:
                wanted = monitoring.get_local_events(tool, code)
                if wanted & own:
                    monitoring.set_local_events(tool, code, wanted & ~own)
                    monitoring.set_local_events(tool, code, wanted)

    def close(self) -> None:
        self._hub.remove(self)

    def codes(self) -> list[CodeType]:
        return [code for code in (entry[0]() for entry in list(self.local.values())) if code is not None]


class ToolHub(Hub):
    def __init__(self) -> None:
        self._lock = ProbeLock()
        self._subscriptions: list[_ToolSubscription] = []
        self._claimed: list[int] = []
        # For each id, the events that have been on in all code, and so may have muted places anywhere.
        self._used_everywhere: dict[int, int] = {}

    def subscribe(
        self,
        name: str,
        *,
        callbacks: Callbacks | None = None,
        trace: TraceFunction | None = None,
        profile: TraceFunction | None = None,
        order: int = OBSERVES,
    ) -> Subscription:
        subscription = _ToolSubscription(self, name, order, callbacks or {})
        with self._lock:
            self._arrange(sorted([*self._subscriptions, subscription], key=lambda each: each.order))
        return subscription

    def remove(self, subscription: _ToolSubscription) -> None:
        with self._lock:
            if subscription in self._subscriptions:
                self._arrange([each for each in self._subscriptions if each is not subscription])

    def switch_everywhere(self, tools: Iterable[int]) -> None:
        """Takes no lock. If another thread changes a wish meanwhile, the loop goes round again."""
        for tool in tools:
            while (wanted := self._wanted(tool, None)) != monitoring.get_events(tool) | wanted & _FOLLOW_CALL:
                self._used_everywhere[tool] = self._used_everywhere.get(tool, 0) | wanted
                monitoring.set_events(tool, wanted)

    def switch_locally(self, code: CodeType, tools: Iterable[int]) -> None:
        for tool in tools:
            while (wanted := self._wanted(tool, code) & ~_FOLLOW_CALL) != monitoring.get_local_events(tool, code):
                monitoring.set_local_events(tool, code, wanted)

    def start_instructions(self, code: CodeType, tools: Iterable[int]) -> None:
        """CPython drops a code object's instruction events when two tools first share an event in it.

        So two of ours share one at the moment when those events are switched on, after which it cannot happen again.
        """
        pair = self._claimed[:_FEWEST_IDS]
        for tool in pair:
            monitoring.set_local_events(tool, code, monitoring.get_local_events(tool, code) | _PLACEHOLDER)
        for tool in tools:
            monitoring.set_local_events(tool, code, self._wanted(tool, code) & ~_FOLLOW_CALL | _PLACEHOLDER)
        self.switch_locally(code, {*pair, *tools})

    def _wanted(self, tool: int, code: CodeType | None) -> int:
        wanted = 0
        for each in self._subscriptions:
            wish = each.everywhere if code is None else each.local.get(id(code), (None, 0))[1]
            wanted |= wish & each.share.get(tool, 0)
        return wanted

    def _arrange(self, subscriptions: list[_ToolSubscription]) -> None:
        """Makes these the subscribers. Whatever has to move is first switched off on its old id."""
        queues: dict[int, list[_ToolSubscription]] = {}
        for each in subscriptions:
            for event in {events.CALL if event & _FOLLOW_CALL else event for event in each.callbacks}:
                queues.setdefault(event, []).append(each)
        needed = max(_FEWEST_IDS, *map(len, queues.values()), 0) if subscriptions else 0
        self._claim(needed)
        shares = self._deal(queues, self._claimed[:needed])
        moving = [each for each in {*self._subscriptions, *subscriptions} if each.share != shares.get(each, {})]
        for each in moving:
            kept = {tool: own & shares.get(each, {}).get(tool, 0) for tool, own in each.share.items()}
            self._set_share(each, kept)
        self._subscriptions = subscriptions
        is_inherited = any(
            own & ~each.share.get(tool, 0) & self._used_everywhere.get(tool, 0) & ~_PLACELESS
            for each in moving
            for tool, own in shares.get(each, {}).items()
        )
        for each in moving:
            self._set_share(each, shares.get(each, {}))
        if is_inherited:  # Nobody knows in which code the last holder muted places.
            monitoring.restart_events()
        while len(self._claimed) > needed:
            monitoring.free_tool_id(self._claimed.pop())

    def _claim(self, count: int) -> None:
        free = [tool for tool in _PREFERRED_IDS if monitoring.get_tool(tool) is None]
        missing = max(count - len(self._claimed), 0)
        if missing > len(free):
            message = "The program's own tools hold so many of the ids of `sys.monitoring` that too few are left."
            raise Refused("unsupported", message, "Run it without coverage or a profiler, or delete a watch.")
        for tool in free[:missing]:
            monitoring.use_tool_id(tool, "langdebug")
            self._claimed.append(tool)

    def _deal(
        self, queues: dict[int, list[_ToolSubscription]], tools: list[int]
    ) -> dict[_ToolSubscription, dict[int, int]]:
        shares: dict[_ToolSubscription, dict[int, int]] = {}
        for event, queue in queues.items():
            left = sorted(tools[: max(_FEWEST_IDS, len(queue))])
            for each in queue:
                tool, share = left.pop(0 if each.order == DEBUGS else -1), shares.setdefault(each, {})
                share[tool] = share.get(tool, 0) | event | (_FOLLOW_CALL if event == events.CALL else 0)
        return shares

    def _set_share(self, subscription: _ToolSubscription, share: dict[int, int]) -> None:
        before, subscription.share = subscription.share, share
        changes = {tool: before.get(tool, 0) ^ share.get(tool, 0) for tool in {*before, *share}}
        tools = [tool for tool, changed in changes.items() if changed]
        for tool in tools:
            for event, callback in subscription.callbacks.items():
                if event & changes[tool]:
                    monitoring.register_callback(tool, event, callback if event & share.get(tool, 0) else None)
        self.switch_everywhere(tools)
        for code in subscription.codes():
            self.switch_locally(code, tools)
        subscription.share = {tool: own for tool, own in share.items() if own}
