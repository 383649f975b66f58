"""The kernel in real JupyterLab, in Chromium. `LANG_TEST_SCREENSHOTS` names a folder for a picture of it."""

import json
import os
import re
import shutil
import subprocess

import pytest
from notebook_support import installed_kernel, write_notebook
from support import PATIENCE, environment, lang

CELLS = (
    'prices = {"mug": 8}\nrate = prices.get("cup", 3)',
    "def total(values):\n    result = 0\n    for value in values:\n        result += value\n    return result",
    "bill = total([rate, 39])",
    "%why bill",
    "loss = 9.0\nfor step in range(12):\n    loss *= 0.7",
    "%lang_history loss",
)
QUIET = {
    "@jupyterlab/apputils-extension:notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/notebook-extension:tracker": {"windowingMode": "none"},
}


@pytest.fixture
def jupyterlab(tmp_path, libraries):
    """The address of `nb.ipynb`, and the variables that lead to its daemon."""
    if not shutil.which("chromium"):
        assert "browser" not in os.environ.get("LANG_TEST_REQUIRE", "").split()
        pytest.skip("chromium is not installed")
    write_notebook(tmp_path, *CELLS, kernelspec={"name": "ours", "display_name": "Python (ours)", "language": "python"})
    with installed_kernel(tmp_path, libraries / "bin" / "python") as env:
        for name, settings in QUIET.items():
            path = tmp_path / ".settings" / f"{name.replace(':', '/')}.jupyterlab-settings"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(settings))
        options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--LabApp.extension_manager=readonly"]
        options += ["--LabApp.news_url=None", f"--LabApp.user_settings_dir={tmp_path / '.settings'}"]
        command = [libraries / "bin" / "python", "-m", "jupyterlab", *options]
        with subprocess.Popen(
            command, cwd=tmp_path, env=environment(**env), stderr=subprocess.PIPE, text=True
        ) as server:
            try:
                found = next(filter(None, (re.search(r"(http://127[^/]+)/lab(\?token=\w+)", x) for x in server.stderr)))
                yield f"{found[1]}/lab/tree/nb.ipynb{found[2]}", env
            finally:
                server.terminate()
                server.communicate(timeout=PATIENCE)


@pytest.mark.slow
@pytest.mark.parametrize("version", ["3.13"])
def test_cells_a_breakpoint_why_and_an_agent(jupyterlab, tmp_path):
    address, env = jupyterlab
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1300, "height": 1000})
        page.set_default_timeout(PATIENCE * 1000)
        page.goto(address)
        cells = page.locator(".jp-Notebook .jp-CodeCell")

        def run(index):
            cells.nth(index).locator(".cm-content").click()
            page.keyboard.press("Control+Enter")

        def ran(index):
            cells.nth(index).locator(".jp-InputPrompt", has_text=re.compile(r"\[\d+\]")).wait_for()

        def agent(command):
            return json.loads(lang("do", "--json", command, cwd=tmp_path, env=env).stdout)

        try:
            page.locator(".jp-StatusBar-TextItem", has_text="Python (ours) | Idle").wait_for()
            for index in (0, 1):
                run(index)
                ran(index)
            page.locator(".jp-DebuggerBugButton:not([disabled]):not([aria-disabled=true])").click()
            page.locator(".jp-DebuggerVariables", has_text="prices").wait_for()
            line = cells.nth(1).locator(".cm-line").nth(4).bounding_box()
            gutter = cells.nth(1).locator("div.cm-breakpoint-gutter").bounding_box()
            page.mouse.click(gutter["x"] + gutter["width"] / 2, line["y"] + line["height"] / 2)
            page.locator(".jp-DebuggerBreakpoint").wait_for()
            run(2)
            cells.nth(1).locator(".jp-DebuggerEditor-highlight", has_text="return result").wait_for()
            page.locator(".jp-DebuggerVariables", has_text=re.compile(r"result\W*42")).wait_for()
            state = agent("state")
            assert (state["file"], state["line"], state["locals"]["result"]) == ("nb.ipynb:2", 5, "42")
            _picture(page, "jupyterlab-paused")
            page.locator('[data-command="debugger:continue"]').first.click()
            ran(2)
            run(3)
            cells.nth(3).locator(".jp-OutputArea table", has_text="result += value").wait_for()
            ran(3)
            assert agent("eval bill")["value"] == "42"
            for index in (4, 5):
                run(index)
                ran(index)
            cells.nth(5).locator("polyline").wait_for()
        finally:
            _picture(page, "jupyterlab")
            browser.close()


def _picture(page, name):
    if folder := os.environ.get("LANG_TEST_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png")
