"""One set of tests for Tk, PySide6 and PyQt6, each on a virtual display."""

import os
import shutil
import subprocess
from base64 import b64decode
from io import BytesIO

import pytest
from mcp import Client, StdioServerParameters
from PIL import Image
from support import EXAMPLES, LANG, PATIENCE, ROOT, environment, line_of, write_program

from langdebug.protocol.text.render import render

PROGRAMS = ROOT / "tests" / "programs" / "desktop"
TOOLKITS = [
    ("tkinter", "3.11"),
    pytest.param("tkinter", "3.9", marks=pytest.mark.slow),
    pytest.param("tkinter", "3.14", marks=pytest.mark.slow),
    pytest.param("PySide6", "3.13", marks=pytest.mark.slow),
    pytest.param("PyQt6", "3.11", marks=pytest.mark.slow),
]
pytestmark = pytest.mark.parametrize(("toolkit", "version"), TOOLKITS)


@pytest.fixture
def interpreter(request, toolkit, python):
    has_tk = (
        toolkit != "tkinter" or not subprocess.run([python, "-c", "import tkinter"], capture_output=True).returncode
    )
    if not shutil.which("Xvfb") or not has_tk:
        assert "display" not in os.environ.get("LANG_TEST_REQUIRE", "").split() or not has_tk
        pytest.skip("Xvfb or tkinter is not installed")
    return str(python if toolkit == "tkinter" else request.getfixturevalue("libraries") / "bin" / "python")


@pytest.fixture
def form(toolkit):
    return PROGRAMS / ("form_tk.py" if toolkit == "tkinter" else "form_qt.py")


@pytest.fixture
def ui(agent, interpreter, toolkit, form):
    """Takes the short form. The program is paused at its start, and `wait` lets it go on."""

    def ui(line):
        return agent.ask(f"ui {line} timeout={PATIENCE}" if "timeout=" not in line else f"ui {line}")

    agent("launch", program=form.name, args=[toolkit], cwd=str(PROGRAMS), python=interpreter, display=True)
    assert ui("tree")["code"] == "no_interface"
    assert ui("wait Greet")["widgets"][0]["text"] == "Greet"
    return ui


def changes(reply):
    return {(each["field"], str(each["new"])) for each in reply.get("changed", ())}


def test_reading(ui, form):
    tree = ui("tree")
    assert len(render(tree).encode()) < 3000
    by_text = {each.get("text"): each for each in tree["widgets"]}
    assert by_text["ready"]["source"] == f"{form.name}:{line_of(form, 'status = ')}" and "Unseen" not in by_text
    assert by_text["Locked"]["enabled"] is False and by_text["File"]["more"] == 3 and by_text["pear"]["value"] == ["4"]
    assert [each["text"] for each in ui("tree File")["widgets"]] == ["File", "Save As...", "Revert", "Quit"]
    (unseen,) = [each for each in ui("tree hidden=true")["widgets"] if each.get("text") == "Unseen"]
    assert unseen["visible"] is False and "box" not in unseen
    (top,) = ui("tree depth=0 box=false source=false")["widgets"]
    assert top["id"] == tree["widgets"][0]["id"] and top["more"] and not top.keys() & {"box", "source"}
    assert ui("tree scope=items budget=900")["cut"]["widgets"] > 250
    (greet,) = ui("inspect Greet")["widgets"]
    assert [(each["function"], each["line"]) for each in greet["handlers"]] == [("greet", line_of(form, "def greet"))]
    assert greet["properties"]["text"] == "Greet" and greet["style"]["foreground"] == "#000000"
    assert ui("inspect status")["widgets"][0]["padding"] == [2, 3, 4, 1]
    assert ui("state panel")["widgets"][0]["variables"].items() >= {"clicks": "7", "secret_word": "<redacted>"}.items()
    faults = {each["kind"]: each["message"] for each in ui("check")["faults"]}
    assert faults.keys() == {"clipped", "overlap", "zero_size"}
    assert "Far too long" in faults["clipped"] and "'Over'" in faults["overlap"] and "Flat" in faults["zero_size"]
    for expectation, holds in (("status text == ready", True), ("Loud checked", False), ("Nothing not visible", True)):
        assert ui(f"check {expectation}")["holds"] is holds


def test_acting(ui, agent):
    assert changes(ui('type Name "Adé, {x} [y] $z"')) == {("value", "Adé, {x} [y] $z")}
    ui("type Name Ada clear=true")
    assert changes(ui("type price 2.5")) == {("value", "2.5")}
    greeted = ui("press greet")
    assert changes(greeted) == {("text", "Hello Ada")} and greeted["stdout"] == "greeted\n"
    assert [each["function"] for each in greeted["ran"]] == ["greet"]
    secrets = [ui("type Password hunter2"), ui("tree properties=true"), ui("state Password")]
    secrets.append(ui(f"inspect {secrets[0]['changed'][0]['id']}"))
    assert "hunter2" not in str(secrets) and changes(secrets[0]) == {("value", "<redacted>")}
    for line, said in (
        ("press File > Save as", "saved"),
        ("key Name ctrl+s", "shortcut"),
        ("toggle Loud on", "toggled"),
        ("select colour sea green", "sea green"),
        ("select items item 250", "item 250"),
        ("select pear", "pear"),
        ("select items item 7 double=true", "opened"),
    ):
        assert ("text", said) in changes(ui(line)), line
    assert not changes(ui("toggle Loud on"))
    (scrolled,) = ui("scroll items 2")["changed"]
    assert scrolled["new"] > scrolled["old"]
    assert [each["name"] for each in ui("select Second")["added"]] == ["notes"]
    assert ui("press Ask")["added"][0]["modal"]
    assert "behind a modal dialog" in ui("press Greet")["message"]
    ui("type Answer yes")
    assert ("text", "got yes") in changes(ui("key Enter"))
    # The answer is the exit if that comes soon enough, and otherwise the window's removal.
    ui("press Quit")
    assert agent("wait", timeout=PATIENCE)["exit_code"] == 0


def test_refusals_stops_and_a_frozen_interface(ui, agent, form, tmp_path):
    for line, code, words in (
        ("press Twin", "ambiguous_widget", "'Twin'"),
        ("press Locked", "unusable_widget", "disabled"),
        ("press Revert", "unusable_widget", "disabled"),
        ("press Unseen", "unusable_widget", "hidden"),
        ("press File", "unusable_widget", "Save As"),
        ("type Greet x", "unusable_widget", "nothing to type"),
        ("press Gret", "no_such_widget", "Greet"),
        ("wait status text == never timeout=0", "no_such_widget", "'ready'"),
        ("key Name ctrl+Entr", "bad_request", "enter"),
        (f"screenshot output={form}", "file_exists", "overwrite"),
    ):
        refusal = ui(line)
        assert refusal.get("code") == code and words in refusal["message"] + refusal["hint"], refusal
    agent("break", at=f"{form.name}:/# greeted/", once=True)
    stop = ui("press Greet")
    assert (stop["reason"], stop["locals"]) == ("breakpoint", {"greeting": "'Hello '"})
    assert ui("check status text == ready")["holds"] and ui("press Locked")["code"] == "unusable_widget"
    assert ui(f"screenshot output={tmp_path}/a.png")["screenshot"]["width"] == Image.open(tmp_path / "a.png").width
    assert agent("state")["status"] == "paused"
    assert ui("wait status text contains Hello")["widgets"]
    agent("break", at=f"{form.name}:freeze", once=True)
    assert ui("press Freeze")["function"] == "freeze"
    hang = ui("wait Greet timeout=1")
    assert hang.get("reason") == "timeout" and hang["function"] == "freeze" and hang["threads"], hang


def test_without_a_display_it_says_how_to_get_one(agent, interpreter, toolkit, form):
    env = dict.fromkeys(("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))
    fields = {"args": [toolkit], "python": interpreter, "env": env, "stop_on_entry": False}
    state = agent("launch", program=str(form), **fields)
    assert [each["kind"] for each in state["warnings"]] == ["no_display"]


def test_a_tracebacks_text_is_as_without_the_debugger(agent, interpreter, toolkit, tmp_path):
    source = f"from {toolkit}.QtWidgets import *\napp = QApplication([])\nQPushButton().clicked.connect(None)"
    write_program(tmp_path, "import tkinter\ntkinter.Tk(colour=1)" if toolkit == "tkinter" else source)
    env = {"QT_QPA_PLATFORM": "offscreen"}
    agent("launch", program="app.py", cwd=str(tmp_path), python=interpreter, env=env, stop_on_entry=False)
    printed = agent("continue")["stderr"]
    assert "TypeError" in printed and "probe" not in printed


def test_a_program_that_renames_qts_methods(agent, interpreter, toolkit, tmp_path):
    if toolkit != "PySide6":
        pytest.skip("only PySide can rename them")
    source = """
        from PySide6.QtWidgets import QApplication, QPushButton
        from __feature__ import snake_case, true_property
        app, button = QApplication([]), QPushButton("Go")
        def rename():
            button.text = f"is_window={button.is_window()}"
        button.clicked.connect(rename)
        button.show()
        app.exec()
    """
    write_program(tmp_path, source)
    agent("launch", program="app.py", cwd=str(tmp_path), python=interpreter, display=True)
    agent("ui", do="wait", target="Go", timeout=PATIENCE)
    assert changes(agent("ui", do="press", target="Go", timeout=PATIENCE)) == {("text", "is_window=True")}
    button = agent("pause")["locals"]["button"]
    assert button.startswith("QPushButton(") and "SignalInstance" not in button


@pytest.mark.trio
async def test_the_examples_bug_is_found_through_mcp(interpreter, toolkit, tmp_path):
    example = EXAMPLES / "desktop" / ("split_tk.py" if toolkit == "tkinter" else "split_qt.py")
    write_program(tmp_path, example.read_text(encoding="utf-8").replace("PySide6", toolkit))
    server = StdioServerParameters(command=LANG, args=["mcp", "--tools", "ui"], cwd=tmp_path, env=environment())
    async with Client(server) as client:
        commands = ["type Bill 30", "type People 3 clear=true", "press Split", "state share", "screenshot"]
        fields = {"program": "app.py", "python": interpreter, "display": True, "commands": commands, "format": "json"}
        result = await client.call_tool("ui", fields)
        assert not result.is_error, result.content[0].text
        (share,) = result.structured_content["replies"][-2]["widgets"]
        x, y, width, height = share["box"]
        picture = Image.open(BytesIO(b64decode(result.content[1].data))).convert("RGB")
        gold = [
            (a, b)
            for a in range(picture.width)
            for b in range(picture.height)
            if picture.getpixel((a, b)) == (255, 215, 0)
        ]
        assert (min(gold), max(gold), share["text"]) == ((x, y), (x + width - 1, y + height - 1), "15.00 each")
        result = await client.call_tool("ui", {"commands": ["type People 1 clear=true", "press Split"]})
        # PyQt ends the program after a handler's exception, and that state reports it.
        for words in ("ZeroDivisionError", "guests = 0", f"app.py:{line_of(example, '/ guests')} in split"):
            assert words in result.content[0].text
