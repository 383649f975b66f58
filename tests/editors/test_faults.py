import json
import os
import signal
import stat

import pytest
from dap_client import Refused
from editor_support import connected, refusal, run, start_adapter
from hypothesis import given, settings
from hypothesis import strategies as st
from support import PATIENCE, lang, wait_until_gone, write_program

from langdebug.protocol.framing import encode_frame

ENDLESS = "x = [1]\ny = 2\nwhile True: pass\n"


def pid_of(editor):
    return editor.event("process")["body"]["systemProcessId"]


@pytest.mark.parametrize(
    ("data", "named"),
    [
        (b"GET / HTTP/1.1\r\n\r\n", "Expected a header"),
        (b"Content-Length: 99999999999\r\n\r\n", "over the limit"),
        (b"Content-Length: 2\r\n\r\n{]", "not JSON"),
        (encode_frame({"type": "request", "seq": "1"}), "`seq`"),
    ],
)
def test_a_bad_frame_ends_that_connection_and_its_program(editor, debug, data, named):
    debug(ENDLESS, "y = 2")
    pid = pid_of(editor)
    editor.write(data)
    editor.event("terminated")
    assert named in editor.output("important")
    assert wait_until_gone(pid)


def test_a_truncated_frame_on_standard_input(tmp_path):
    with start_adapter() as editor:
        run(editor.initialize(), write_program(tmp_path, ENDLESS), "y = 2")
        pid = pid_of(editor)
        editor.write(b"Content-Length: 50\r\n\r\n{")
        editor.process.stdin.close()
        assert editor.process.wait(PATIENCE) == 1
        assert b"ended after 1 of a frame's 50 bytes" in editor.process.stderr.read()
    assert wait_until_gone(pid)


@pytest.mark.parametrize("death", ["editor", signal.SIGTERM, signal.SIGKILL])
def test_no_program_outlives_the_editor_or_the_adapter(tmp_path, death):
    with start_adapter() as editor:
        run(editor.initialize(), write_program(tmp_path, "y = 2\nwhile True: print('x' * 999)\n"), "y = 2")
        pid = pid_of(editor)
        editor.stopped()
        editor("continue", threadId=editor.thread)
        if death == "editor":
            editor.process.stdout.close()
            editor.process.stdin.close()
        else:
            editor.process.send_signal(death)
        assert wait_until_gone(pid)


def test_a_program_that_is_killed_while_paused(editor, debug):
    debug(ENDLESS, "y = 2")
    editor.stopped()
    os.kill(pid_of(editor), signal.SIGKILL)
    assert editor.event("exited")["body"]["exitCode"] == -9
    editor.event("terminated")
    assert refusal(editor, "stackTrace", threadId=editor.thread).code == "wrong_state"


def test_stale_and_unknown_references_are_refused_and_the_session_goes_on(editor, debug):
    assert refusal(editor, "continue", threadId=1).code == "no_session"
    debug(ENDLESS, "y = 2")
    editor.stopped()
    frame, scope = editor.frames()[0], editor.scopes()["Locals"]
    editor.move("next")
    editor.locals()
    assert "earlier stop" in str(refusal(editor, "scopes", frameId=frame["id"]))
    assert "earlier stop" in str(refusal(editor, "variables", variablesReference=scope["variablesReference"]))
    assert "never given" in str(refusal(editor, "stackTrace", threadId=99))
    assert refusal(editor, "disassemble", memoryReference="0x10", instructionCount=1).code == "bad_request"
    assert refusal(editor, "variables", variablesReference="1").code == "bad_request"
    assert refusal(editor, "stepBack", threadId=editor.thread).code == "unsupported"
    assert refusal(editor, "readMemory").code == "unknown_command"
    assert refusal(editor, "launch", program="other.py").code == "session_exists"
    assert editor.locals(editor.frames()[0]) == {"x": "[1]", "y": "2"}


def test_cancel_answers_a_running_and_a_waiting_request(editor, debug, tmp_path):
    debug(ENDLESS, "y = 2")
    editor.stopped()
    os.mkfifo(tmp_path / "gate")
    running = editor.send("evaluate", expression="open('gate').read()", context="repl")
    waiting = editor.send("evaluate", expression="x.append(2)", context="repl")
    with open(tmp_path / "gate", "w"):
        for number in (waiting, running):
            editor.send("cancel", requestId=number)
        for number in (running, waiting):
            with pytest.raises(Refused, match=r"^cancelled$"):
                editor.response(number)
    assert editor.locals() == {"x": "[1]"}


def test_disconnect_gets_past_a_terminal_that_is_never_opened(dap_socket, tmp_path):
    with connected(dap_socket) as editor:
        editor.initialize(supportsRunInTerminalRequest=True)
        launch = editor.send("launch", program=str(write_program(tmp_path, ENDLESS)), console="integratedTerminal")
        folder = os.path.dirname(editor.take(lambda message: message["type"] == "request")["arguments"]["args"][-1])
        editor("disconnect")
        with pytest.raises(Refused, match=r"^cancelled$"):
            editor.response(launch)
    assert not os.path.exists(folder)


def test_the_socket_is_private_and_replaces_nothing(dap_socket, tmp_path):
    assert stat.S_IMODE(dap_socket.stat().st_mode) == 0o600
    taken = write_program(tmp_path, "kept")
    result = lang("dap", "--socket", taken)
    assert (result.returncode, "Cannot listen" in result.stderr, taken.read_text()) == (2, True, "kept")


def test_odd_arguments_get_an_answer_or_a_named_error(editor, debug):
    numbers = st.sampled_from([0, 1, 2, -1, 1 << 70])
    texts = st.sampled_from(["", "x", "x[", "1:x", "frame-1", "0x100000000", "\0", "\ud800", "/dump", "file:%00"])
    sources = st.fixed_dictionaries({}, optional={"path": texts, "sourceReference": numbers})
    rows = st.lists(
        st.fixed_dictionaries({"line": numbers, "name": texts, "dataId": texts, "condition": texts}), max_size=2
    )
    fields = dict.fromkeys(("threadId", "frameId", "variablesReference", "line", "column"), numbers)
    fields |= dict.fromkeys(("expression", "name", "value", "text", "memoryReference"), texts)
    fields |= {"source": sources, "breakpoints": rows, "instructionCount": numbers}
    optional = dict.fromkeys(("start", "count", "levels", "offset", "instructionOffset", "sourceReference"), numbers)
    commands = """
        completions dataBreakpointInfo disassemble evaluate gotoTargets scopes setBreakpoints setDataBreakpoints
        setExpression setFunctionBreakpoints setVariable source stackTrace stepInTargets variables
    """
    debug(ENDLESS, "y = 2")
    editor.stopped()
    editor.locals()

    @settings(derandomize=True, database=None, max_examples=25, deadline=None, phases=["generate"])
    @given(st.fixed_dictionaries(fields, optional=optional))
    def ask_everything(arguments):
        for command in commands.split():
            # The standard encoder, because ours would mend the lone surrogate.
            body = json.dumps({"type": "request", "seq": 0, "command": command, "arguments": arguments}).encode()
            editor.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
            try:
                editor.response(0)
            except Refused as refused:
                assert refused.code != "internal_error", (command, refused)

    ask_everything()
    assert editor.frames()[0]["line"] == 2
