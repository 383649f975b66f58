"""The shared daemon's process. `debugger.daemon.dialing` starts it, with a socket that already listens."""

import os
import signal
import socket
import sys


def main(folder: str, descriptor: str, idle_seconds: str) -> None:
    if os.fork():  # The client that started us may live long, and should have no child to reap.
        os._exit(0)
    # Programs would inherit what the first client happened to ignore or block, as a shell's background job does.
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])

    import trio

    from langdebug.cli.engines import create_engine
    from langdebug.debugger.daemon.home import Home
    from langdebug.debugger.daemon.server import serve, start_log

    listening = socket.socket(fileno=int(descriptor))
    listening.set_inheritable(False)
    home = Home(folder)
    start_log(home)
    trio.run(serve, home, listening, create_engine, float(idle_seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
