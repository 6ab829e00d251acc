"""Servers in processes of their own, so that the client's work is not in their event loop."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import uvloop

from extender.bench.floor import serve_floor
from extender.bench.origins import Loaded
from extender.bench.workload import Workload
from extender.kube.errors import KubeError
from extender.model.errors import BadInput
from extender.model.settings import Settings
from extender.server.lifecycle import Listeners, serve_snapshot
from extender.server.listener import Address

ANY_PORT = Address("127.0.0.1", 0)

Announce = Callable[[object], None]


class Embedded(NamedTuple):
    url: str
    workload: Workload


def embedded_server(load: Callable[[], Loaded], settings: Settings) -> AbstractContextManager[Embedded]:
    """`load` runs in the new process. The server holds a copy of the cluster, and watches nothing."""
    return child(partial(_serve_embedded, load, settings))


def floor_server() -> AbstractContextManager[str]:
    """Yields its URL."""
    return child(_serve_floor)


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


def _serve_embedded(load: Callable[[], Loaded], settings: Settings, announce: Announce) -> None:
    gc.disable()  # nothing loaded is garbage
    cluster, workload = load()
    gc.enable()
    listeners = Listeners(
        ANY_PORT, on_listening=lambda bound: announce(Embedded(f"http://{bound}", workload))
    )
    uvloop.run(serve_snapshot(cluster, settings, listeners))


def _serve_floor(announce: Announce) -> None:
    uvloop.run(serve_floor(ANY_PORT, lambda bound: announce(f"http://{bound}")))
