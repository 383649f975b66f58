import signal
import subprocess

from support import LANG, PATIENCE, environment, lang, wait_until_gone, write_program


def test_streams_arguments_and_the_exit_status_pass_through(tmp_path):
    source = """
        import sys
        sys.stdout.buffer.write(b"\\xff" + input().encode())
        print(sys.argv[1:], file=sys.stderr)
        sys.exit(7)
    """
    command = [LANG, "run", write_program(tmp_path, source), "--timeout"]
    done = subprocess.run(command, input=b"hi\n", capture_output=True, env=environment(), timeout=PATIENCE)
    assert (done.returncode, done.stdout) == (7, b"\xffhi")
    assert done.stderr.startswith(b"['--timeout']\nlang: exited with 7\n") and b"app.py:4 in <module>" in done.stderr


def test_a_crash_and_the_gated_warnings_go_to_standard_error(tmp_path):
    program = write_program(tmp_path, "def down(n):\n    return down(n - 1) if n else 1 / n\nprint('out')\ndown(30)")
    done = lang("run", program, env={"LANG_VM_TRACE": "1", "LANG_VM_WARN_DEPTH": "20"})
    assert (done.returncode, done.stdout) == (1, "out\n")
    assert "after an uncaught exception" in done.stderr and "n = 0" in done.stderr
    assert "warning recursion:" in done.stderr


def test_a_flood_keeps_its_head_and_tail_and_a_hang_exits_with_124(tmp_path):
    program = write_program(tmp_path, "print('head' + 'x' * 100_000 + 'tail', end='')\nwhile True:\n    pass")
    done = lang("run", "--max-output", "20", "--timeout", "1.5", program)
    assert done.returncode == 124
    assert done.stdout == "headxxxxxx\n[lang: … 99988 bytes of stdout left out]\nxxxxxxtail"
    assert "still running after 1.5 s" in done.stderr


def test_a_signal_ends_the_program_too(tmp_path):
    program = write_program(tmp_path, "import os, signal\nprint(os.getpid())\nsignal.pause()")
    with subprocess.Popen([LANG, "run", program], stdout=subprocess.PIPE, env=environment()) as process:
        pid = int(process.stdout.readline())
        process.terminate()
        assert process.wait(PATIENCE) == 128 + signal.SIGTERM
    assert wait_until_gone(pid)
