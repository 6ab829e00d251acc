"""The real server, on a copy of a cluster."""

import gc
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import NamedTuple

import uvloop

from extender.bench.child import ANY_PORT, Announce, child
from extender.bench.origins import Loaded
from extender.bench.workload import BenchWorkload
from extender.config import Settings
from extender.server.wiring import Listeners, serve_snapshot


class Embedded(NamedTuple):
    url: str
    workload: BenchWorkload


def embedded_server(load: Callable[[], Loaded], settings: Settings) -> AbstractContextManager[Embedded]:
    """`load` runs in the new process. The server has a copy of the cluster, and watches nothing."""
    return child(partial(_serve_embedded, load, settings))


def _serve_embedded(load: Callable[[], Loaded], settings: Settings, announce: Announce) -> None:
    gc.disable()  # nothing loaded is garbage
    cluster, workload = load()
    gc.enable()
    listeners = Listeners(
        ANY_PORT, on_listening=lambda bound: announce(Embedded(f"http://{bound}", workload))
    )
    uvloop.run(serve_snapshot(cluster, settings, listeners))
