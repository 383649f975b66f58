"""What macOS would use, as far as Linux can run it: the `Posix` platform, and a machine without /proc."""

import os
import signal
import subprocess
import sys

import pytest
from support import EXAMPLES, LANG, PATIENCE, environment

from langdebug.debugger.system.platform_posix import Posix

JOBS = {
    "lang snapshot average.py": "origin",
    "lang snapshot worker_crash.py": "summarise",
    "lang snapshot --timeout 3 stuck_queue.py": "unfinished_tasks",
    "lang snapshot --timeout 3 slow_regex.py": "inside a C call",
    "lang snapshot sh -c 'python average.py'": "ZeroDivisionError",
    "lang test pricing": "suspect",
    "lang run --sandbox endless_loop.py": "limit",
    "lang record -o $OUT/t.jsonl average.py; lang trace why $OUT/t.jsonl total": "total = 0",
    "lang start -b average average.py; lang do checkpoint next rewind quit; lang daemon stop": "rewound to",
}


def test_the_portable_platform_describes_a_process(tmp_path):
    platform, command = Posix(), [sys.executable, "-c", "print(flush=True); input()"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, env={"MARK": "é"}, **pipes) as child:
        child.stdout.readline()
        assert (platform.folder_of(child.pid), platform.arguments_of(child.pid)) == (str(tmp_path), command)
        assert platform.environment_of(child.pid)["MARK"] == "é" and child.pid in platform.children_of(os.getpid())
        assert platform.mapped_files(child.pid) == [os.path.realpath(sys.executable)]
        assert platform.held_memory(child.pid) > 1 << 20 and platform.is_running(child.pid)
        child.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, child.pid, os.WSTOPPED | os.WNOWAIT)
        assert platform.is_suspended(child.pid)
        child.kill()
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        assert not platform.is_running(child.pid)
    with pytest.raises(ProcessLookupError):
        platform.folder_of(child.pid)


@pytest.mark.slow
@pytest.mark.parametrize("job", JOBS)
def test_the_main_jobs_work_without_proc(job, tmp_path):
    hiding = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if subprocess.run(["sh", "-c", '"$@"', "-", *hiding, "mount -t tmpfs none /proc"], capture_output=True).returncode:
        pytest.skip("this machine does not allow a mount namespace")
    # The daemon's folder is too long for a socket's address.
    env = environment(OUT=str(tmp_path), LANG_DEBUG_HOME=str(tmp_path / ("long" * 30)), PYTHONDONTWRITEBYTECODE="1")
    env["PATH"] = f"{os.path.dirname(LANG)}:{env['PATH']}"
    command = [*hiding, f"mount -t tmpfs none /proc && {{ {job}; }} 2>&1"]
    done = subprocess.run(command, cwd=EXAMPLES, env=env, capture_output=True, text=True, timeout=PATIENCE)
    assert JOBS[job] in done.stdout and "internal_error" not in done.stdout, done.stdout


def test_windows_is_told_of_wsl_at_once():
    code = "import os; from langdebug.cli.entry import main; os.name = 'nt'; main()"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 2 and "WSL" in done.stderr
