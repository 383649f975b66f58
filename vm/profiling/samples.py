"""Asks a process's probe where its threads are, many times a second, and tells their waiting from their running.

A thread's processor clock says how much of the time since the last sample it has waited. The time for which a busy
machine kept it from a processor does not count, where the system tells that. Where it waited is known only if it is
still there. The probe needs the GIL to answer, so a late answer means that some thread was running Python
and had to be made to give way. The wait is then laid at the place where that thread was last seen waiting, if any.

The same samples give the running time too, but a thread gives way only at a call or at the end of a loop, which may
be a line or two after the slow one. So they are used for that only where py-spy cannot be.
"""

import time
from collections import Counter
from itertools import count

import msgspec
import trio

from langdebug.debugger.system.platform import PLATFORM
from langdebug.vm.messages import CallTable
from langdebug.vm.peer import Peer
from langdebug.vm.profiling.stacks import Sizes, Spot, Stack, Tally, in_task_or, task_name

# It is no round number, so that it does not keep step with a program's own timer.
_INTERVAL = 0.0237
# While nothing waits there is little to learn, so the samples become rarer.
_BACK_OFF, _LONGEST_INTERVAL = 1.1, 0.107
_SAMPLES_PER_LOOK_AT_SIZES = 2
# The search for tasks may take one part in this many of the time.
_TASK_THRIFT = 20
# A thread that has run for less of the interval than the first has only woken briefly. One that has waited for less
# than the second was busy.
_ASLEEP, _BUSY = 0.02, 0.1
_EVENT_LOOPS = ("/asyncio/", "/trio/", "/uvloop/", "/gevent/")
# A thread that is found in one of these is idle, however late the answer is.
_POLLS = ("/selectors.py", "/trio/_core/_io_")


class _Seen(msgspec.Struct):
    """A thread or a task."""

    name: str
    calls: CallTable
    ident: int | None = None
    native: int | None = None
    # The nanoseconds that the thread has run, where the system tells.
    clock: int | None = None
    # For some of its frames: the file, the function, and the lengths of large values.
    sizes: list[tuple[str, str, dict[str, int]]] = []

    def spots(self) -> tuple[Spot, ...]:
        return tuple(Spot(each.function, each.file or "", each.line, each.library) for each in self.calls.unpacked())


class _Sample(msgspec.Struct):
    time: float
    switch_interval: float
    threads: list[_Seen]
    tasks: list[_Seen]
    # The processor time that the sample took.
    cost: float
    library_folders: tuple[str, ...] = ()


class ProbeSamples:
    """What the probes of a run have seen."""

    def __init__(self) -> None:
        self.running, self.waiting = Tally(), Tally()
        self.sizes: Sizes = {}
        self.library_folders: set[str] = set()
        # By native thread id, the seconds for which it was ready to run and had no processor.
        self.queued: dict[int, float] = {}
        # By process, and by either of its two ids, each thread's name.
        self.names: dict[tuple[int, int | None], str] = {}

    async def follow(self, peer: Peer, label: str) -> None:
        """Until the process ends. `label` goes after the names of its threads."""
        process = _Process(self, peer.pid, label)
        try:
            await self._keep_sampling(peer, process)
        finally:
            process.settle_loop_waits()

    async def _keep_sampling(self, peer: Peer, process: "_Process") -> None:
        interval = _INTERVAL
        for number in count():
            asked = time.clock_gettime(time.CLOCK_MONOTONIC)
            wants_tasks = process.is_loop_idle and asked >= process.next_search
            wants_sizes = number % _SAMPLES_PER_LOOK_AT_SIZES == 1
            question = await peer.put("sample", is_first=not number, tasks=wants_tasks, sizes=wants_sizes)
            await question.answered.wait()
            if question.reply is None or question.reply.error:
                return
            sample = question.result(_Sample)
            process.take(sample, was_forced=sample.time - asked > 0.8 * sample.switch_interval)
            if wants_tasks:
                process.take_tasks(sample)
                process.next_search = asked + sample.cost * _TASK_THRIFT
            interval = _INTERVAL if process.has_waited else min(interval * _BACK_OFF, _LONGEST_INTERVAL)
            await trio.sleep(interval)

    def correct_sleepers(self, seen_running: Tally) -> None:
        """py-spy wakes a sleeping thread to read it. On a busy machine it may find it still awake the next time.

        So a line that mostly waits gets no more running time than the thread's clock shows.
        """
        ran, waited, seen = _by_line(self.running), _by_line(self.waiting), _by_line(seen_running)
        for stack in list(seen_running.seconds):
            line = _line_of(stack)
            if ran.get(line, 0.0) < min(_BUSY * waited.get(line, 0.0), seen[line]):
                seen_running.seconds[stack] *= ran.get(line, 0.0) / seen[line]


def _line_of(stack: Stack) -> tuple[str, str, int | None]:
    return stack.worker, stack.spots[0].file, stack.spots[0].line


def _by_line(tally: Tally) -> dict[object, float]:
    seconds: dict[object, float] = {}
    for stack, each in tally.seconds.items():
        seconds[_line_of(stack)] = seconds.get(_line_of(stack), 0.0) + each
    return seconds


class _Process:
    def __init__(self, samples: ProbeSamples, pid: int, label: str) -> None:
        self._samples = samples
        self._pid = pid
        self._label = label
        self._time: float | None = None
        self._clocks: dict[str, int | None] = {}
        self._queued_before: dict[int, float] = {}
        self._last_waits: dict[str, Stack] = {}
        self._task_stacks: set[tuple[Spot, ...]] = set()
        # Where event loops have waited since the last look at their tasks, and for how long.
        self._loop_waits: dict[Stack, float] = {}
        self.is_loop_idle = self.has_waited = False
        self.next_search = 0.0

    def take(self, sample: _Sample, was_forced: bool) -> None:
        samples, elapsed = self._samples, 0.0 if self._time is None else sample.time - self._time
        samples.library_folders.update(sample.library_folders)
        self.is_loop_idle = self.has_waited = False
        for thread in sample.threads:
            samples.names[self._pid, thread.ident] = samples.names[self._pid, thread.native] = thread.name
            for file, function, sizes in thread.sizes:
                known = samples.sizes.setdefault((file, function), Counter())
                known |= Counter(sizes)
            before = self._clocks.get(thread.name, 0)  # A new thread's clock has started since the last sample.
            if thread.clock is None or before is None:
                ran = elapsed * was_forced
            else:
                ran = min(max(thread.clock - before, 0) / 1e9, elapsed)
            stack = in_task_or(thread.name, thread.spots())
            stack = stack._replace(worker=stack.worker + self._label)
            samples.running.add(stack, ran)
            waited = elapsed - ran - self._queued_within(thread, elapsed - ran)
            if thread.name in self._clocks and waited > _BUSY * elapsed:
                is_polling = any(poll in spot.file for spot in stack.spots[:1] for poll in _POLLS)
                self._take_wait(thread.name, stack, waited, is_polling or not was_forced or ran < _ASLEEP * elapsed)
        self._time, self._clocks = sample.time, {thread.name: thread.clock for thread in sample.threads}

    def _queued_within(self, thread: _Seen, seconds: float) -> float:
        """It is read a little after the sample, so what does not fit into this interval is left for the next."""
        if thread.native is None:
            return 0.0
        total = PLATFORM.queued_seconds(self._pid, thread.native)
        counted = self._samples.queued.get(thread.native, 0.0)
        queued = min(max(total - self._queued_before.setdefault(thread.native, total) - counted, 0.0), seconds)
        self._samples.queued[thread.native] = counted + queued
        return queued

    def _take_wait(self, thread: str, stack: Stack, seconds: float, is_still_there: bool) -> None:
        place = stack if is_still_there else self._last_waits.pop(thread, None)
        if is_still_there:
            self._last_waits[thread] = stack
        if place is None:
            return
        self.has_waited = True
        inside = place.spots[: next((n for n, spot in enumerate(place.spots) if not spot.is_library), None)]
        if any(loop in spot.file for spot in inside for loop in _EVENT_LOOPS):
            self._loop_waits[place] = self._loop_waits.get(place, 0.0) + seconds
            self.is_loop_idle |= is_still_there
        else:
            self._samples.waiting.add(place, seconds)

    def take_tasks(self, sample: _Sample) -> None:
        self._task_stacks = {spots for spots in map(_Seen.spots, sample.tasks) if task_name(spots)}
        self.settle_loop_waits()

    def settle_loop_waits(self) -> None:
        """An idle loop's time belongs to the tasks that it was last seen waiting on behalf of."""
        waits, self._loop_waits, found = self._loop_waits, {}, self._task_stacks
        for spots in found if waits else ():
            self._samples.waiting.add(Stack(f"{task_name(spots)}{self._label}", spots), max(waits.values()))
        for stack, seconds in () if found else waits.items():
            self._samples.waiting.add(stack, seconds)
