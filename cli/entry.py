"""The `lang` command. It imports only what the chosen subcommand needs, because agents run it again and again."""

import errno
import gc
import os
import sys

from langdebug.cli.plain_launch import plain_launch

_COULD_NOT_RUN = 2
# At Python's default, collections take a tenth of the time to start.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_WRITING_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EBADF, errno.EPIPE)


def main() -> None:
    if os.name == "nt":
        _give_up("it does not run on Windows itself. Install it, and run your project, inside WSL")
    # A recorded program has our streams as they are, and we print nothing there ourselves.
    if sys.stdout is None and sys.argv[1:2] != ["record"]:
        _give_up("standard output is closed")
    try:
        try:
            _run(sys.argv[1:])
        finally:
            if sys.stdout is not None:
                sys.stdout.flush()
    except OSError as error:
        if error.errno not in _WRITING_ERRORS:
            raise
        _give_up(f"{error.filename or 'the output'} cannot be written: {error.strerror}")


def _run(arguments: list[str]) -> None:
    if arguments[:1] == ["do"]:
        from langdebug.cli.do import parse_plainly, run_in_daemon

        if greeting := parse_plainly(arguments[1:]):
            sys.exit(run_in_daemon(greeting))

    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if launch := plain_launch(arguments):
        from langdebug.vm.launch.head_start import give_head_start

        give_head_start(*launch)
    from langdebug.cli.app import run

    run(arguments)


def _give_up(reason: str) -> None:
    """It does not return, and leaves out Python's last flush, which would fail again."""
    try:
        os.write(2, os.fsencode(f"lang: {reason}.\n"))
    finally:
        os._exit(_COULD_NOT_RUN)


if __name__ == "__main__":
    main()
