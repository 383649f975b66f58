"""The prompt for people, on a real terminal."""

import os
import re
import select
import subprocess
import termios

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import EXAMPLES, LANG, PATIENCE, environment, lang, wait_until_gone, write_program

from langdebug.cli.prompt.typed_commands import WORDS, Position, translate
from langdebug.protocol.commands import COMMANDS
from langdebug.protocol.errors import ProtocolError

_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\r")
# prompt_toolkit turns on bracketed paste once it has the terminal.
_READY = "\x1b[?2004h"


class Terminal:
    """`lang` under a shell that owns the terminal, as a person has it."""

    def __init__(self, *arguments, cwd, env=None):
        self.ours, self.theirs = os.openpty()
        termios.tcsetwinsize(self.ours, (40, 100))
        self.modes = termios.tcgetattr(self.theirs)
        settings = {"TERM": "xterm", "XDG_STATE_HOME": str(cwd), "PROMPT_TOOLKIT_NO_CPR": "1", "NO_COLOR": ""}
        self.process = subprocess.Popen(
            [
                "sh",
                "-c",
                'trap : INT; exec 0<>"$0" 1>&0 2>&0; "$@"; exit $?',
                os.ttyname(self.theirs),
                LANG,
                *arguments,
            ],
            cwd=cwd,
            env=environment(**settings, **env or {}),
            start_new_session=True,
        )
        self._unread = b""
        self.raw = ""

    def expect(self, text):
        """What was shown up to `text`, without its escapes."""
        while text.encode() not in self._unread:
            assert select.select([self.ours], [], [], PATIENCE)[0], self._unread
            self._unread += os.read(self.ours, 1 << 16)
        before, _, self._unread = self._unread.partition(text.encode())
        self.raw = before.decode() + text
        return _ESCAPES.sub("", self.raw)

    def press(self, keys):
        os.write(self.ours, keys.encode())

    def prompt(self):
        return self.expect(_READY)

    def __call__(self, line):
        self.press(line + "\r")
        self.expect("\x1b[?2004l")
        return self.prompt()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        os.close(self.ours)
        os.close(self.theirs)
        self.process.wait(PATIENCE)


PROGRAM = """
    import getpass, os, sys, time
    def greet(name):
        text = "[bold]\\x1b[2J" + name
        return text
    name = input("name? ")
    secret = getpass.getpass("password? ")
    greeting = greet(name)
    print("spinning", sys.stdout.isatty())
    while True:
        time.sleep(0.01)
"""


def test_a_persons_session(tmp_path):
    write_program(tmp_path, PROGRAM)
    with Terminal("debug", "app.py", cwd=tmp_path) as terminal:
        assert "→ 1  import getpass" in terminal.prompt()
        assert re.search(r"\x1b\[[0-9;]+mimport", terminal.raw)
        assert "app.py:2" in terminal("n") and "app.py:5" in terminal("")
        terminal("b 3")
        terminal.press("c\r")
        terminal.expect("name? ")
        terminal.press("Ada\r")
        terminal.expect("password? ")
        terminal.press("sesame\r")
        shown = terminal.prompt()
        assert "name = 'Ada'" in shown and "sesame" not in shown
        assert "* text = '[bold]\\x1b[2JAda'" in terminal("n")
        assert "app.py:7" in terminal("up") and "'sesame'" in terminal("secret")
        terminal("name = 'Grace'")
        terminal.press("p nam\t")
        terminal.expect("e")
        assert "'Grace'" in terminal("")
        pid = int(terminal("os.getpid()").split()[-1])
        terminal.press("c\r")
        terminal.expect("spinning True")
        terminal.press("\x03")
        assert "paused (pause)" in terminal.prompt()
        terminal.press("\x04")
        assert terminal.process.wait(PATIENCE) == 0 and wait_until_gone(pid)
        assert termios.tcgetattr(terminal.theirs) == terminal.modes
    history = tmp_path / "langdebug" / "history"
    assert "+b 3" in history.read_text() and history.stat().st_mode & 0o077 == 0


def test_a_person_joins_an_agents_session(daemon, wire, tmp_path):
    write_program(tmp_path, "print('\\x1b[2Jhello')\nanswer = input('sure? '.upper())\npass\npass\n")
    wire.launch(tmp_path, session="shop")
    with Terminal("debug", "--session", "shop", cwd=tmp_path, env=daemon.env) as terminal:
        assert "shop paused (entry)" in terminal.prompt()
        wire("next")
        assert "\\x1b[2Jhello" in terminal.expect("app.py:2")
        terminal.prompt()
        terminal.press("n\r")
        terminal.expect("SURE? ")
        terminal.press("yes\r")
        terminal.expect("answer = 'yes'")
        assert wire.read()["line"] == 3
        terminal.prompt()
        terminal.press("q\r")
        assert terminal.process.wait(PATIENCE) == 0
    assert wire("state")["line"] == 3
    with Terminal("debug", "--session", "shop", cwd=tmp_path, env=daemon.env) as terminal:
        terminal.prompt()
        wire("quit")
        terminal.expect("shop ended")
        assert terminal.process.wait(PATIENCE) == 0


@pytest.mark.parametrize("version", ["3.13"])
def test_a_recording_at_the_prompt(tmp_path, python):
    write_program(tmp_path, "total = 1\ntotal += 2\ntotal += 4\nprint(total)\n")
    assert lang("record", "--python", python, "-o", "run.jsonl", "app.py", cwd=tmp_path).returncode == 0
    with Terminal("replay", "-b", "app.py:4", "run.jsonl", cwd=tmp_path) as terminal:
        assert "→ 4  print(total)" in terminal.prompt()
        assert "total = 3" in terminal("step_back") and "total = 1" in terminal("")
        terminal.press("q\r")
        assert terminal.process.wait(PATIENCE) == 0


def test_commands_can_be_piped_in():
    ran = lang("debug", "-b", "average", "average.py", cwd=EXAMPLES, input="n\nl 2\n\ndown\ntotal + 1\nc\n")
    assert ran.returncode == 0 and "\x1b" not in ran.stdout
    for shown in ("* total = 24", "16  report(SCORES)", "error no_such_frame", "\n25\n", "red 8.0\n"):
        assert shown in ran.stdout


def test_a_program_that_cannot_start_gives_no_prompt(tmp_path):
    ran = lang("debug", "missing.py", cwd=tmp_path)
    assert ran.returncode == 2 and "no_such_file" in ran.stdout


@pytest.mark.parametrize(
    ("typed", "fields"),
    [
        ("n 3", {"cmd": "step_over", "times": 3}),
        ("n = 3", {"cmd": "eval", "expr": "n = 3", "frame": 1}),
        ("s + 1", {"cmd": "eval", "expr": "s + 1", "frame": 1}),
        ("!c", {"cmd": "eval", "expr": "c", "frame": 1}),
        ("p -x", {"cmd": "eval", "expr": "-x", "frame": 1}),
        ("b 12, n < 0", {"cmd": "break", "at": "app.py:12", "if": "n < 0"}),
        ("tbreak total", {"cmd": "break", "at": "total", "once": True}),
        ("b", {"cmd": "breakpoints"}),
        ("u 2", {"cmd": "state", "frame": 3}),
        ("d", {"cmd": "state", "frame": 0}),
        ('{"cmd": "state", "frame": 0}', {"cmd": "state", "frame": 0}),
    ],
)
def test_pdbs_habits(typed, fields):
    assert translate(typed, Position("app.py", frame=1)) == fields


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.sampled_from([*sorted(WORDS), "", "!", '{"cmd"']), st.text(max_size=20))
def test_any_line_is_a_request_or_an_error(word, rest):
    try:
        assert translate(f"{word} {rest}".strip() or "x", Position("app.py"))["cmd"] in COMMANDS
    except ProtocolError as error:
        assert error.message and error.hint
