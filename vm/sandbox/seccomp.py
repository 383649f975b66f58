"""Builds the seccomp filter, a small program that the kernel runs on each of the sandboxed process's system calls.

Landlock judges access to files. This filter covers the rest: a system call is refused unless it is known to touch only
the process itself. Some calls are allowed only with certain arguments, such as `clone` for a thread and not for a
process.
"""

import errno
import os
import tomllib
from collections.abc import Sequence

from langdebug.vm.sandbox.enter import OWN_PID

# Classic BPF: an operation, how far to jump if true and if false, and a constant.
Instruction = tuple[int, int, int, int | str]

# For each machine, its column in the table and the kernel's name for its calling convention.
MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}

_LOAD, _AND, _IF_EQUAL, _IF_ABOVE, _RETURN = 0x20, 0x54, 0x15, 0x25, 0x06
_NUMBER_AT, _CONVENTION_AT, _ARGUMENTS_AT = 0, 4, 16
_ALLOW, _FAIL, _KILL = 0x7FFF0000, 0x00050000, 0x80000000
_REFUSE = _FAIL | errno.EPERM
# The C library falls back on an older call after this.
_UNKNOWN = _FAIL | errno.ENOSYS
_NOT_OPEN = _FAIL | errno.EBADF

_CLONE_THREAD = 0x10000
_SOCKET_TYPE, _STREAM = 0xF, 1
# F_SETOWN and F_SETOWN_EX send signals to any process, and F_SETLEASE holds others' `open` up.
_OUTWARD_FCNTLS = (8, 15, 1024)
# TCGETS, TCGETS2, TIOCGWINSZ, FIONREAD, FIONBIO, FIONCLEX and FIOCLEX.
_IOCTLS = (0x5401, 0x802C542A, 0x5413, 0x541B, 0x5421, 0x5450, 0x5451)
# PR_SET_NAME, PR_GET_NAME and PR_SET_VMA.
_PRCTLS = (15, 16, 0x53564D41)


def build_filter(machine: str, channel_descriptor: int) -> list[Instruction]:
    """The filter's instructions for this kind of machine, from the table in `system_calls.toml`."""
    column, convention = MACHINES[machine]
    with open(os.path.join(os.path.dirname(__file__), "system_calls.toml"), "rb") as file:
        table = tomllib.load(file)
    verdicts = _verdicts(channel_descriptor)
    blocks = [(numbers[column], verdicts[name]) for name, numbers in table["judged"].items()]
    blocks += [(numbers[column], [_give(_ALLOW)]) for numbers in table["allowed"].values()]
    program: list[Instruction] = [(_LOAD, 0, 0, _CONVENTION_AT), (_IF_EQUAL, 1, 0, convention), _give(_KILL)]
    program.append((_LOAD, 0, 0, _NUMBER_AT))
    for number, block in blocks:
        if number >= 0:
            program += [(_IF_EQUAL, 0, len(block), number), *block]
    newest = max(number for number, _ in blocks)
    return [*program, (_IF_ABOVE, 0, 1, newest), _give(_UNKNOWN), _give(_REFUSE)]


def _verdicts(channel: int) -> dict[str, list[Instruction]]:
    return {
        "clone": _by_argument(0, [_CLONE_THREAD], _ALLOW, _REFUSE, mask=_CLONE_THREAD),
        # Its flags are behind a pointer, where a filter cannot look.
        "clone3": [_give(_UNKNOWN)],
        # The channel could not be opened again, so it outlasts a program that closes every descriptor.
        "close": _by_argument(0, [channel], _NOT_OPEN, _ALLOW),
        "close_range": [_give(_UNKNOWN)],
        "dup2": _by_argument(1, [channel], _NOT_OPEN, _ALLOW),
        "dup3": _by_argument(1, [channel], _NOT_OPEN, _ALLOW),
        # Its other modes take disk space past the limit on a file's size.
        "fallocate": _by_argument(1, [0], _ALLOW, _REFUSE),
        "fcntl": _by_argument(1, _OUTWARD_FCNTLS, _REFUSE, _ALLOW),
        "ioctl": _by_argument(1, _IOCTLS, _ALLOW, _FAIL | errno.ENOTTY),
        "kill": _by_argument(0, [OWN_PID], _ALLOW, _REFUSE),
        "tgkill": _by_argument(0, [OWN_PID], _ALLOW, _REFUSE),
        "prctl": _by_argument(0, _PRCTLS, _ALLOW, _REFUSE),
        "prlimit64": _by_argument(0, [0, OWN_PID], _ALLOW, _REFUSE),
        # Event loops need a pair. One of datagram sockets could send to any address.
        "socketpair": _by_argument(1, [_STREAM], _ALLOW, _REFUSE, mask=_SOCKET_TYPE),
    }


def _by_argument(
    index: int, values: Sequence[int | str], then: int, otherwise: int, mask: int = 0xFFFFFFFF
) -> list[Instruction]:
    """Looks at the low half of the argument, which is all that the kernel uses of these."""
    tests = [(_IF_EQUAL, len(values) - position, 0, value) for position, value in enumerate(values)]
    return [(_LOAD, 0, 0, _ARGUMENTS_AT + 8 * index), (_AND, 0, 0, mask), *tests, _give(otherwise), _give(then)]


def _give(verdict: int) -> Instruction:
    return _RETURN, 0, 0, verdict
