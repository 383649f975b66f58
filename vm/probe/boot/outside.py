"""A script that works on another process from outside: `outside.py PID inject SCRIPT`, or `outside.py PID stacks`.

It needs an interpreter of that process's version, 3.14 or later. Stacks are printed in faulthandler's form.
"""

import sys
from typing import Any


def print_stacks(pid: int) -> None:
    remote: Any = __import__("_remote_debugging")
    found = remote.RemoteUnwinder(pid, all_threads=True).get_stack_trace()
    threads = [thread for each in found for thread in getattr(each, "threads", [each])]
    for thread in threads:
        title = "Current thread" if thread.thread_id == pid else "Thread"
        print(f"{title} {thread.thread_id:#x} (most recent call first):")
        for frame in thread.frame_info:
            line = getattr(getattr(frame, "location", frame), "lineno", None)
            path, name = (text.encode("unicode_escape").decode() for text in (frame.filename, frame.funcname))
            print(f'  File "{path}", line {line or "???"} in {name.rpartition(".")[2]}')


if __name__ == "__main__":
    if sys.argv[2] == "inject":
        vars(sys)["remote_exec"](int(sys.argv[1]), sys.argv[3])
    else:
        print_stacks(int(sys.argv[1]))
