"""Start a command under Landlock and seccomp, and stay outside as its broker.

This is a process of its own, which imports only the standard library so that it starts quickly.
Its arguments are the readable and the writable paths as JSON, and then the command.
"""

import json
import os
import select
import signal
import socket
import sys
from typing import NoReturn

from matrix.sandbox import broker, landlock, seccomp
from matrix.sandbox.kernel import drop_privileges


def main() -> NoReturn:
    (readable, writable), command = json.loads(sys.argv[1]), sys.argv[2:]
    version = landlock.kernel_version()
    drop_privileges()
    ours, theirs = socket.socketpair()
    if not (child := os.fork()):
        landlock.restrict(readable, writable, version)
        socket.send_fds(theirs, [b"."], [seccomp.install_filter(version)])
        _execute(command)
    theirs.close()
    listeners = socket.recv_fds(ours, 1, 1)[1]
    sys.exit(_serve(child, listeners, list(map(os.path.realpath, writable))))


def _execute(command: list[str]) -> NoReturn:
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and exec keeps that.
        signal.signal(ignored, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        os._exit(127)


def _serve(child: int, listeners: list[int], writable: list[str]) -> int:
    """Answer the child's requests until it ends, and return its exit code as a shell would."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is meant for the command.
    # Whoever reads the command's output must see it end when the command closes it.
    os.close(0)
    os.close(1)
    ended, events = os.pidfd_open(child), select.poll()
    for descriptor in (ended, *listeners):
        events.register(descriptor, select.POLLIN)
    while ended not in (ready := dict(events.poll())):
        for listener in [each for each in ready if ready[each] & select.POLLIN]:
            broker.answer_request(listener, writable)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return code if code >= 0 else 128 - code
