"""`--repeat`: finds the tests whose outcome varies, and where a passing and a failing run of one part.

Each further run is a new process with a seed of its own, which decides the hashes of strings and the global random
generators. A test that has had both outcomes is then recorded alone, until there is one recording of each, and the two
are compared. A seed is reported only if it gave the same outcome every time, and no seed was seen to give both.
"""

import itertools
import os
import shutil
from collections import defaultdict

import trio

from langdebug.debugger.clients.link import LinkOpener
from langdebug.debugger.reports.rerunning import run_plan
from langdebug.debugger.reports.suspects.notes import Plan, RunNotes
from langdebug.debugger.system.watchdog import scratch_folder
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.reruns import Flaky, Repeats
from langdebug.protocol.requests.recordings import Diff
from langdebug.protocol.requests.sessions import Replay
from langdebug.protocol.wire import Json

_MOST_LOOKED_INTO = 3
_MOST_RECORDINGS = 12
_AGREEING_RUNS = 3
_MOST_TRACE_BYTES = 64 << 20
_LONGEST_MESSAGE = 120

# For each seed, whether the test passed in each of its runs with that seed.
Outcomes = defaultdict[int | None, list[bool]]


async def repeat_tests(open_link: LinkOpener, launch: Json, first: RunNotes, runs: int, seconds: float) -> Repeats:
    """Runs the first run's tests until there have been `runs` runs, giving each `seconds`."""
    outcomes: defaultdict[str, Outcomes] = defaultdict(lambda: defaultdict(list))
    messages: dict[str, str] = {}

    def count(notes: RunNotes, seed: int | None) -> None:
        failed = {each.test: f"{each.type}: {each.message}".partition("\n")[0] for each in notes.failures}
        messages.update(failed | messages)
        for test in dict.fromkeys([*notes.passed, *failed]):
            outcomes[test][seed].append(test not in failed)

    count(first, None)
    repeats = Repeats(runs=1, flaky=[])
    for seed in range(1, runs if first.finished else 1):
        run = await run_plan(open_link, launch, Plan(first.finished, seed=seed), seconds)
        count(run.notes, seed)
        if run.timed_out or len(run.notes.finished) < len(first.finished):
            ending = f"took over {seconds:.0f} s" if run.timed_out else "did not run every test"
            repeats.stopped = f"the run with seed {seed} {ending}"
            break
        repeats.runs += 1
    for test, by_seed in outcomes.items():
        results = list(itertools.chain(*by_seed.values()))
        if any(results) and not all(results):
            flaky = Flaky(test, results.count(True), results.count(False), messages[test][:_LONGEST_MESSAGE])
            repeats.flaky.append(flaky)
            if len(repeats.flaky) <= _MOST_LOOKED_INTO:
                flaky.looked_into = True
                with scratch_folder("repeat") as folder:
                    await _Comparison(open_link, launch, flaky, by_seed, folder, seconds).fill_in()
    return repeats


class _Comparison:
    def __init__(
        self, open_link: LinkOpener, launch: Json, flaky: Flaky, outcomes: Outcomes, folder: str, seconds: float
    ) -> None:
        self._open_link = open_link
        self._launch = launch
        self._flaky = flaky
        self._outcomes = outcomes
        self._folder = folder
        self._deadline = trio.current_time() + seconds
        # For passing and for failing, the seed of the run that was recorded.
        self._recorded: dict[bool, int] = {}

    async def fill_in(self) -> None:
        for _ in range(_MOST_RECORDINGS):
            if len(self._recorded) == 2 or not await self._record(self._likeliest_seed(True not in self._recorded)):
                break
        if len(self._recorded) == 2:
            await self._compare()
        for seed in self._recorded.values():
            while len(self._outcomes[seed]) < _AGREEING_RUNS and await self._run(seed) is not None:
                pass
        if all(len(set(results)) == 1 for results in self._outcomes.values()):
            sure = {
                passed: seed for passed, seed in self._recorded.items() if len(self._outcomes[seed]) >= _AGREEING_RUNS
            }
            self._flaky.passing_seed, self._flaky.failing_seed = sure.get(True), sure.get(False)

    def _likeliest_seed(self, to_pass: bool) -> int:
        """One that has always had the wanted outcome, or else a new one."""
        known = (seed for seed, results in self._outcomes.items() if seed and set(results) == {to_pass})
        return next(known, None) or max(seed or 0 for seed in self._outcomes) + 1

    async def _record(self, seed: int) -> bool:
        """False if the test did not finish."""
        path = os.path.join(self._folder, "run.jsonl")
        function = self._flaky.test.partition("[")[0].rpartition("::")[2]
        options = {"path": path, "from": function, "max_bytes": _MOST_TRACE_BYTES, "overwrite": True}
        has_passed = await self._run(seed, record=options)
        if has_passed is not None and has_passed not in self._recorded:
            self._recorded[has_passed] = seed
            os.replace(path, self._trace(has_passed))
        return has_passed is not None

    async def _run(self, seed: int, **fields: object) -> bool | None:
        """Whether the test passes alone, or None if it did not finish."""
        # With an empty folder of the same name each time, `tmp_path` is no difference between two runs.
        scratch = os.path.join(self._folder, "scratch")
        shutil.rmtree(scratch, ignore_errors=True)
        os.mkdir(scratch)
        launch = {**self._launch, **fields, "env": {**self._launch.get("env", {}), "PYTEST_DEBUG_TEMPROOT": scratch}}
        test, left = self._flaky.test, self._deadline - trio.current_time()
        run = await run_plan(self._open_link, launch, Plan([test], seed=seed), left) if left > 0 else None
        if run is None or not (run.has_passed(test) or run.failure_of(test)):
            return None
        self._outcomes[seed].append(run.has_passed(test))
        return run.has_passed(test)

    def _trace(self, has_passed: bool) -> str:
        return os.path.join(self._folder, "passing.jsonl" if has_passed else "failing.jsonl")

    async def _compare(self) -> None:
        async with self._open_link() as link:
            try:
                await link.ask(Replay(trace=self._trace(False)))
                first = self._flaky.difference = (await link.ask(Diff(other=self._trace(True)))).difference
                if first is not None and first.kind == "value":
                    self._flaky.branch = (await link.ask(Diff(other=self._trace(True), only_control=True))).difference
            except ProtocolError as error:
                if error.code == "internal_error":  # Any other means that the test ran none of the project's code.
                    raise
