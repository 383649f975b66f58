"""A pytest run, reported as its counts and its failures, each cause once."""

import time

import trio

from langdebug.debugger.clients.link import LinkOpener
from langdebug.debugger.reports.following import DEFAULT_SECONDS, TIMED_OUT, Run, joined, open_run, shell_status
from langdebug.debugger.reports.scene import describe_stop, focus_of
from langdebug.protocol.wire import Json

_MOST_DESCRIBED = 20
_LONGEST_SUMMARY = 120
_OF_A_FAILURE = (
    *("test", "phase", "exception", "recursion", "file", "line", "function", "source", "context", "locals"),
    *("call_stack", "calls", "earlier_calls", "no_calls", "captured", "cut"),
)


async def run_tests(open_link: LinkOpener, launch: Json, timeout: float | None = None, history: bool = True) -> Json:
    """`launch` has pytest's `args`. `timeout` is for each test, not for all. The report is not yet cut to a budget."""
    seconds = DEFAULT_SECONDS if timeout is None else timeout
    failures = _Failures()
    async with open_run(open_link, {**launch, "module": "pytest", "stdin": "", "test_calls": history}) as run:
        state = await _run_to_end(run, seconds, failures)
        scene = await describe_stop(run, state)
        news = await run.news()
    progress = scene.pop("tests", {})
    for row in scene.pop("test_failures", ()):
        failures.add_told(row)
    code = TIMED_OUT if state["status"] == "paused" else state.get("exit_code")
    report = {"type": "result", "cmd": "test", "exit_code": code, "counts": progress.get("counts", {})}
    report["failures"] = list(failures.by_cause.values())
    scene.pop("type")
    if running := progress.get("running"):
        scene["test"] = ", ".join(running)
    if state["status"] == "paused":
        report["hang"] = {**scene, "timeout": seconds if running else max(seconds, DEFAULT_SECONDS)}
    elif "signal" in state or running:
        report["crash"] = scene
    # pytest's own output is wanted only when nothing here says what happened.
    is_explained = report["failures"] or "hang" in report or "signal" in state or (code == 0 and report["counts"])
    if is_explained:
        news = {name: news[name] for name in ("warnings",) if name in news}
    return joined(report, news)


def exit_status(report: Json) -> int:
    """A test that ends the process with 0 has not passed."""
    return shell_status(report["exit_code"]) or int("crash" in report)


async def _run_to_end(run: Run, seconds: float, failures: "_Failures") -> Json:
    """The state at the exit, or at a hang."""
    started = time.time()
    deadline = trio.current_time() + seconds
    while True:
        state = await run.next_stop(deadline)
        if state["status"] == "exited":
            return state
        if state["reason"] == "timeout":
            progress = state.get("tests", {})
            # A short limit for each test is no reason to hurry imports and collection.
            allowed = seconds if progress.get("running") else max(seconds, DEFAULT_SECONDS)
            left = progress.get("since", started) + allowed - time.time()
            if left <= 0:
                return state
            deadline = trio.current_time() + min(left, seconds)
        elif "phase" in state:  # Any other stop is a test's own business, such as a child that is meant to crash.
            await failures.add_stop(run, state)
            deadline = trio.current_time() + seconds
        await run.resume()


class _Failures:
    def __init__(self) -> None:
        self.by_cause: dict[tuple[object, ...], Json] = {}
        self._seen: set[tuple[str, str]] = set()

    async def add_stop(self, run: Run, state: Json) -> None:
        """One cause is one type of exception from one line of the project."""
        focus, raised = focus_of(state), state["exception"]
        cause = (raised["type"], focus.get("file"), focus.get("line"))
        if cause in self.by_cause:
            self._add_to(cause, state["test"], raised["message"], self.by_cause[cause]["exception"]["message"])
        else:
            scene = await describe_stop(run, state) if len(self.by_cause) < _MOST_DESCRIBED else state
            self.by_cause[cause] = {name: scene[name] for name in _OF_A_FAILURE if name in scene}
        self._seen.add((state["test"], state["phase"]))

    def add_told(self, row: Json) -> None:
        """A failure as pytest told it. Those with no frame to stop in, such as a missing fixture, are only told."""
        if (row["test"], row["phase"]) not in self._seen:
            cause = (row["message"],)
            if self.by_cause.setdefault(cause, row) is not row:
                self._add_to(cause, row["test"], "", "")

    def _add_to(self, cause: tuple[object, ...], test: str, message: str, first_message: str) -> None:
        first, summary = self.by_cause[cause], message.partition("\n")[0]
        row = {"test": test}
        if summary != first_message.partition("\n")[0]:
            row["message"] = summary if len(summary) <= _LONGEST_SUMMARY else summary[:_LONGEST_SUMMARY] + "…"
        if row != {"test": first["test"]}:  # Each xdist worker meets the same error in collecting.
            first.setdefault("also", []).append(row)
