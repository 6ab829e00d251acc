"""A server in a process of its own, so that the client's work is not in its event loop."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any

from extender.kube.errors import KubeError
from extender.server.listener import Address
from extender.util.errors import BadInput

ANY_PORT = Address("127.0.0.1", 0)

Announce = Callable[[object], None]


@contextmanager
def child(serve: Callable[[Announce], None]) -> Iterator[Any]:
    """Runs `serve` in a new process, and yields what it announces once it is ready."""
    # Not forked: copy-on-write faults would be timed as the server's work.
    context = multiprocessing.get_context("spawn")
    reader, writer = context.Pipe(duplex=False)
    process = context.Process(target=_run, args=(serve, writer))
    process.start()
    try:
        writer.close()
        try:
            announcement = reader.recv()
        except EOFError:
            process.join()
            raise BadInput(f"the embedded server ended with status {process.exitcode}") from None
        if isinstance(announcement, BadInput):
            raise announcement
        yield announcement
    finally:
        process.kill()
        process.join()
        reader.close()


def _run(serve: Callable[[Announce], None], writer: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C too, and ends us
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        serve(writer.send)
    except (BadInput, KubeError) as error:
        writer.send(BadInput(str(error)))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
