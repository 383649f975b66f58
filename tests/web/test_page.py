"""The page in real Chromium. With LANG_TEST_SCREENSHOTS set to a folder, each test leaves its pictures there."""

import base64
import json
import os
import re
import shutil
import zlib
from contextlib import ExitStack

import pytest
from support import EXAMPLES, PATIENCE, lang, write_program
from web_support import Server

pytestmark = pytest.mark.slow
MARKUP = "<img src=x onerror=alert(1)>"


def expect(found):
    from playwright.sync_api import expect

    expect.set_options(timeout=1000 * PATIENCE)
    return expect(found)


@pytest.fixture(scope="module")
def browser():
    if not (shutil.which("chromium") and shutil.which("npm")):
        if "browser" in os.environ.get("LANG_TEST_REQUIRE", "").split():
            pytest.fail("chromium and npm are required and were not found")
        pytest.skip("`.ci/install-browser` installs chromium and npm")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser, tmp_path):
    """Starts a server and opens its link. The page may load nothing else, break no policy, and open no dialog."""
    faults, env = [], {"LANG_DEBUG_HOME": str(tmp_path / "home")}

    def visit(*arguments, scheme="light"):
        server = stack.enter_context(Server(*arguments, cwd=tmp_path, env=env))
        context = stack.enter_context(browser.new_context(viewport={"width": 1024, "height": 700}, color_scheme=scheme))
        page = context.new_page()
        page.set_default_timeout(1000 * PATIENCE)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(server.url) or faults.append(request.url))
        page.goto(server.link)
        page.server = server
        return page

    visit.lang = lambda *arguments: lang(*arguments, cwd=tmp_path, env=env)
    with ExitStack() as stack:
        stack.callback(visit.lang, "daemon", "stop")
        yield visit
    assert faults == []


def picture(page, name):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    if folder := os.environ.get("LANG_TEST_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def alert(page):
    """The editor has empty ones of its own."""
    return page.locator("#app").get_by_role("alert")


def write(page, text):
    """As a paste would, so that the editor adds no indentation."""
    page.locator(".monaco-editor .view-lines").click()
    page.keyboard.press("Control+A")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    page.keyboard.press("Control+V")


def at_line(page, text):
    expect(page.locator(".line[aria-current] .text")).to_contain_text(text)
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")


def shared(program):
    return base64.urlsafe_b64encode(zlib.compress(json.dumps(program).encode())).decode().rstrip("=")


def test_the_playground_edits_checks_and_runs_several_files(visit):
    page = visit()
    expect(page.locator("footer")).to_contain_text(re.compile("Sandbox: (kernel|audit)"))
    button(page, "New file").click()
    page.get_by_label("File name").fill("helper.py")
    page.keyboard.press("Enter")
    write(page, "def shout(text):\n    return text.upper()\n")
    page.get_by_role("tab", name="main.py").click()
    write(page, f"import helper\nprint({MARKUP!r})\nsaid = input()\n")
    page.keyboard.type("helper.sh")
    expect(page.locator(".suggest-widget")).to_contain_text("shout")
    expect(page.get_by_label("Problems")).to_contain_text("main.py:4")
    expect(page.locator(".squiggly-error").first).to_be_attached()
    assert page.locator(".view-lines span span").evaluate_all("all => new Set(all.map(x => x.className)).size") > 2
    picture(page, "editing")
    page.keyboard.press("Tab")
    page.keyboard.insert_text("(said); print(helper.shout(said))")
    page.get_by_role("tab", name="Input").click()
    page.get_by_label("Standard input").fill("héllo")

    page.reload()
    page.locator(".monaco-editor .view-lines").click()
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("log", name="Output")).to_have_text(f"{MARKUP}\nHÉLLO\n")
    expect(page.get_by_text("Exited with 0.")).to_be_visible()

    page.get_by_role("tab", name="REPL").click()
    for entry in ("from helper import shout", "shout('a') * 3"):
        page.get_by_label("Python to evaluate").fill(entry)
        page.keyboard.press("Enter")
    expect(page.get_by_role("log", name="REPL")).to_contain_text("'AAA'")
    picture(page, "repl")


def test_output_comes_as_it_is_written_and_limits_are_named(visit):
    page = visit(scheme="dark")
    write(page, "import time\nprint('early')\ntime.sleep(60)\n")
    button(page, "Run").click()
    expect(page.get_by_role("log", name="Output")).to_have_text("early")
    button(page, "Stop").click()
    expect(page.get_by_text("Stopped.")).to_be_visible()
    write(page, "while True:\n    print('flood')\n")
    button(page, "Run").click()
    expect(page.get_by_text("Ended by the sandbox's output limit at main.py")).to_be_visible()
    picture(page, "flood")
    write(page, "# padding\n" * 26_000)
    button(page, "Run").click()
    expect(alert(page)).to_contain_text("The playground takes 256,000")


def test_a_shared_program_waits_to_be_run_and_loses_nobodys_work(visit):
    page = visit()
    write(page, "print('mine')")
    button(page, "Share").click()
    expect(alert(page)).to_contain_text("The link is copied")
    link = page.evaluate("navigator.clipboard.readText()")
    assert "#share=" in link and page.server.token not in link
    write(page, "print('later')")
    page.goto(link)
    page.reload()
    expect(page.locator(".view-lines")).to_contain_text("mine")
    assert json.loads(page.server.request("/api/about").text)["recordings"] == []
    expect(page.get_by_role("log", name="Output")).to_contain_text("Press Run")
    button(page, "Bring it back").click()
    expect(page.locator(".view-lines")).to_contain_text("later")
    for packed, said in (
        (link.partition("=")[2][:-9], "damaged"),
        (shared({"files": [{"name": "main.py", "text": "#" * 3_000_000}], "stdin": ""}), "too large"),
        (shared({"files": [{"name": 1}]}), "damaged"),
        ("A" * 40_000, "too long"),
    ):
        page.goto(f"{page.server.url}#share={packed}")
        expect(alert(page)).to_contain_text(said)
    expect(page.locator(".view-lines")).to_contain_text("later")


def test_an_example_is_run_and_followed_from_its_crash_to_its_origin(visit):
    page = visit()
    page.get_by_label("Examples").select_option("average.py")
    button(page, "Run").click()
    page.get_by_role("link", name="See the run").click()
    at_line(page, "/ len(values)")
    origin = page.get_by_role("region", name="Origin")
    expect(origin).to_contain_text("SCORES = {")
    expect(page.locator('[data-line="7"]')).to_contain_text("total = 0")
    expect(page.locator(".text .keyword").first).to_be_visible()
    picture(page, "crash")
    origin.get_by_role("listitem").last.get_by_role("button").click()
    at_line(page, "SCORES = {")


def test_a_trace_is_stepped_scrubbed_and_asked(visit, tmp_path):
    source = f"""
        import threading
        def total(prices):
            gross = 0
            for price in prices:
                gross += price
            if gross > 1000:
                gross -= 50
            return gross
        label = {MARKUP!r}
        worker = threading.Thread(target=total, args=[[1, 2]], name="worker")
        worker.start()
        worker.join()
        try:
            total([1, None])
        except TypeError:
            print(label)
        print("total", total([30, 12]))
    """
    write_program(tmp_path, source)
    visit.lang("record", "-o", "run.jsonl", "app.py")
    page = visit("run.jsonl", scheme="dark")
    at_line(page, "import threading")
    timeline = page.get_by_role("region", name="Timeline")
    expect(timeline).to_contain_text("worker")
    expect(page.locator('[data-line="5"]')).to_have_class(re.compile("ran"))
    expect(page.locator('[data-line="7"]')).not_to_have_class(re.compile("ran"))
    for key, text in (("ArrowRight", "def total"), ("n", "label ="), ("ArrowLeft", "def total")):
        page.keyboard.press(key)
        at_line(page, text)

    timeline.get_by_title("exception: TypeError").first.press("Enter")
    at_line(page, "gross += price")
    page.get_by_role("tab", name="Output").click()
    button(page, MARKUP).click()
    at_line(page, "print(label)")
    expect(page.get_by_role("region", name="Variables")).to_contain_text(MARKUP)

    page.get_by_role("tab", name="Flame chart").click()
    page.get_by_role("group", name="Flame chart").get_by_title(re.compile(r"^total · app.py · \d")).first.click()
    expect(page.get_by_role("region", name="Variables")).to_contain_text("prices = [30, 12]")
    page.get_by_role("button", name="Contents of prices").click()
    expect(button(page, "1 = 12")).to_be_visible()
    page.get_by_label("Breakpoint on line 8").click()
    page.keyboard.press("Shift+ArrowRight")
    at_line(page, "return gross")
    page.locator('[data-line="5"]').get_by_role("button", name="gross = 42").click()
    origin = page.get_by_role("region", name="Origin")
    expect(origin).to_contain_text("gross += price")
    origin.get_by_role("tab", name="History").click()
    expect(page.get_by_label("Changes")).to_contain_text(re.compile(r"0.*30.*42", re.S))
    picture(page, "trace")
    button(page, "7").click()
    expect(origin).to_contain_text("gross > 1000")

    slider = page.get_by_role("slider")
    position = slider.get_attribute("aria-valuenow")
    expect(page).to_have_url(f"{page.server.url}#run=trace&at={position}")
    page.reload()
    expect(slider).to_have_attribute("aria-valuenow", position)
    box = slider.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 5)
    page.mouse.down()
    page.mouse.move(0, box["y"], steps=20)
    page.mouse.up()
    expect(page.get_by_role("region", name="Stack").get_by_role("listitem")).to_have_count(1)
    expect(page.get_by_role("region", name="Variables")).to_contain_text("None yet")


def test_a_failing_test_opens_at_its_failure_with_its_suspects(visit, tmp_path):
    shutil.copytree(EXAMPLES / "pricing", tmp_path / "pricing", ignore=shutil.ignore_patterns("__pycache__"))
    page = visit("--test", "pricing")
    at_line(page, "assert")
    page.get_by_label("Suspects", exact=True).get_by_role("button").first.click()
    expect(page.get_by_role("region", name="Stack").get_by_role("listitem").first).to_contain_text("pricing.py")
    at_line(page, "return")
    picture(page, "test")


def test_a_live_session_is_followed_and_taken_over(visit, tmp_path):
    write_program(tmp_path, "a = 1\nprint('one')\nb = 2\nc = 3\nd = 4\ne = 5\n")
    visit.lang("start", "app.py")
    page = visit()
    page.get_by_role("link", name="Runs and sessions").click()
    page.get_by_role("link", name="s1: app.py").click()
    at_line(page, "a = 1")
    expect(button(page, "Continue")).to_be_disabled()
    visit.lang("do", "next 2")
    at_line(page, "b = 2")
    expect(page.get_by_role("log", name="Output")).to_have_text("one")
    page.get_by_label("Breakpoint on line 5").click()
    expect(page.get_by_label("Breakpoint on line 5")).to_have_attribute("aria-pressed", "true")
    picture(page, "live")
    button(page, "Take over").click()
    button(page, "Continue").click()
    at_line(page, "d = 4")
    page.get_by_label("Expression").fill("a = 99")
    page.keyboard.press("Enter")
    expect(page.get_by_role("region", name="Variables").get_by_role("listitem").first).to_contain_text("a = 99")
    assert visit.lang("do", "eval a", "quit").stdout.count("99") == 1
    expect(alert(page)).to_contain_text("The session has ended")


def test_a_live_session_that_records_can_go_back_and_be_asked_why(visit, tmp_path):
    write_program(tmp_path, "a = 20\nb = a + 1\nc = b * 2\nprint(c)\nwhile True:\n    input()\n")
    visit.lang("start", "--record", "run.jsonl", "-b", "app.py:4", "app.py")
    page = visit("--session", "s1")
    at_line(page, "print(c)")
    page.get_by_role("region", name="Variables").get_by_role("button", name="c = 42").click()
    expect(page.get_by_role("region", name="Origin")).to_contain_text("a = 20")
    button(page, "Take over").click()
    page.keyboard.press("ArrowLeft")
    at_line(page, "c = b * 2")
    expect(page.get_by_label("Position", exact=True)).to_contain_text("in the past")
    button(page, "Continue").click()
    at_line(page, "print(c)")
    button(page, "Continue").click()
    expect(page.get_by_role("log", name="Output")).to_have_text("42")
    button(page, "Pause").click()
    expect(page.get_by_label("Position", exact=True)).to_contain_text("paused (pause)")


def test_a_missing_run_a_lost_server_and_a_new_token_are_explained(visit):
    page = visit()
    write(page, "print('kept')")
    page.goto(f"{page.server.url}#run=gone")
    expect(alert(page)).to_contain_text("no such recording")
    page.get_by_role("link", name="Playground").click()
    button(page, "Dark theme").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(22, 24, 29)")
    page.server.__exit__()
    expect(alert(page)).to_contain_text("is lost")
    with Server(port=page.server.port) as second:
        page.get_by_label("Link or token").fill(second.link)
        picture(page, "locked")
        page.keyboard.press("Enter")
        expect(page.get_by_role("log", name="Output")).to_be_visible()
        button(page, "Run").click()
        expect(page.get_by_role("log", name="Output")).to_have_text("kept")
