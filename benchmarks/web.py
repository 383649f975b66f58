"""The page on a trace of ten million events, in Chromium: how soon it is usable, how fast it scrubs, and its memory."""

import json
import random
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import LANG, Agent, Options, Row, duration, environment, median_of, timed
from benchmarks.recording import record_large

_MOST_TO_OPEN, _MOST_TO_SCRUB, _MOST_GROWTH = 2.0, 0.1, 1.1
_FIRST_SCRUBS, _ALL_SCRUBS = 60, 600
# Both give the browser's own milliseconds, up to the frame after the one in which every pane had its answer.
_SETTLED = """new Promise((done) => {
  const look = () => document.querySelector("main[aria-busy=false] [role=slider]") && document.querySelector(".line")
    ? requestAnimationFrame(() => done(performance.now())) : requestAnimationFrame(look);
  requestAnimationFrame(look);
})"""
_TIME_PRESSES = f"""addEventListener("pointerdown", (event) => {{
  window.lastScrub = {_SETTLED}.then((now) => now - event.timeStamp);
}})"""


def run(options: Options) -> Iterator[Row]:
    if not (shutil.which("chromium") and shutil.which("npm")):
        yield Row("the page", "chromium or npm is not installed")
        return
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        trace = Path(folder, "run.jsonl")
        events = record_large(options, trace)
        with Agent() as agent:
            agent("replay", trace=str(trace))
            places = random.Random(0).sample(range(events), 30)
            bare = statistics.median(timed(partial(agent, "goto", position=each)) for each in places)
        command = [LANG, "web", str(trace), "--json", "--no-open", "--port", "0"]
        with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE) as server:
            try:
                link = json.loads(server.stdout.readline())["link"]
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                opening = median_of(options.repeats, partial(_open_and_close, browser, link))
                what = f"From the link to a usable page, on {events:,} events"
                yield Row(what, duration(opening), "", "2 s", opening <= _MOST_TO_OPEN)
                yield from _scrubbing(browser.new_page(), link, bare, 10 if options.quick else 1)
            finally:
                server.terminate()


def _open(page: Any, link: str) -> float:
    page.goto(link)
    return page.evaluate(_SETTLED) / 1000


def _open_and_close(browser: Any, link: str) -> float:
    with browser.new_context() as context:
        return _open(context.new_page(), link)


def _scrubbing(page: Any, link: str, bare: float, fewer: int) -> Iterator[Row]:
    _open(page, link)
    page.wait_for_selector(".text .keyword")
    page.evaluate(_TIME_PRESSES)
    box, chance = page.get_by_role("slider").bounding_box(), random.Random(0)
    tools, times, memory = page.context.new_cdp_session(page), [], []
    for count in (_FIRST_SCRUBS // fewer, _ALL_SCRUBS // fewer):
        while len(times) < count:
            page.mouse.click(box["x"] + chance.random() * box["width"], box["y"] + 5)
            times.append(page.evaluate("window.lastScrub") / 1000)
        tools.send("HeapProfiler.collectGarbage")
        memory.append(tools.send("Runtime.getHeapUsage")["usedSize"] / 1e6)
    median, most = statistics.median(times), statistics.quantiles(times, n=20)[-1]
    ours = f"{duration(median)}; 95% within {duration(most)}, the slowest {duration(max(times))}"
    yield Row("A scrub, until all is drawn", ours, f"a bare `goto`: {duration(bare)}", "100 ms", most <= _MOST_TO_SCRUB)
    what = f"The page's heap after {_FIRST_SCRUBS // fewer} scrubs, and after {len(times)}"
    yield Row(what, f"{memory[0]:.1f} and {memory[1]:.1f} MB", "", "flat", memory[1] <= _MOST_GROWTH * memory[0])
