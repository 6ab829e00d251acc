"""Starts the informers, the controllers and the listeners, and stops them in order."""

import asyncio
import logging
import signal
import ssl
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from extender.cluster.store import Cluster
from extender.config import Settings, kinds_needed
from extender.controllers.context import Context
from extender.controllers.startup import controllers
from extender.kube.client import connect
from extender.kube.events import Events
from extender.kube.informers import Informers
from extender.kube.leadership import Leadership
from extender.kube.writes import Writer
from extender.runtime import memory as upkeep
from extender.server.app import probes_app, verbs_app
from extender.server.listener import Address, listening
from extender.server.service import Service

log = logging.getLogger(__name__)

Job = Coroutine[Any, Any, None]


@dataclass(frozen=True)
class Listeners:
    verbs: Address
    probes: Address | None = None
    tls: ssl.SSLContext | None = None
    on_listening: Callable[[Address], object] = lambda _: None
    """Told the verbs' address with its real port."""


@dataclass(frozen=True)
class Lease:
    name: str
    identity: str


async def serve_snapshot(cluster: Cluster, settings: Settings, listeners: Listeners) -> None:
    await _serve(Service(cluster, settings), listeners, [])


async def serve_live(
    kubeconfig: Path | None,
    kube_context: str | None,
    settings: Settings,
    listeners: Listeners,
    lease: Lease | None,
) -> None:
    async with connect(kubeconfig, kube_context) as api:
        cluster = Cluster()
        informers, writer = Informers(api, cluster, kinds_needed(settings)), Writer(api, cluster)
        leadership = lease and Leadership(api, lease.name, lease.identity)
        leads = leadership.leads if leadership else lambda: True
        context = Context(cluster, settings, informers, writer, Events(writer), leads)
        service = Service(cluster, settings, context)
        jobs = [*controllers(context, service.waitlist), informers.run(), api.keep_credentials_fresh()]
        await _serve(service, listeners, [*jobs, leadership.run()] if leadership else jobs)


async def _serve(service: Service, listeners: Listeners, jobs: list[Job]) -> None:
    """Until a signal. A job that fails ends the process, which is safer than serving without it."""
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    chores = [
        upkeep.collect_garbage(),
        upkeep.return_free_memory(),
        upkeep.sweep(service),
        upkeep.drop_idle_tallies(service),
        upkeep.measure_lag(),
    ]
    # The jobs outlast the listeners: binds that are being finished still need the cache.
    async with _running([*jobs, *chores]) as tasks, AsyncExitStack() as stack:
        if listeners.probes:
            await stack.enter_async_context(listening(probes_app(service), listeners.probes))
        address = await stack.enter_async_context(
            listening(verbs_app(service), listeners.verbs, listeners.tls)
        )
        log.info("listening on %s://%s", "https" if listeners.tls else "http", address)
        listeners.on_listening(address)
        stopping = asyncio.create_task(stop.wait())
        while not stopping.done():
            done, tasks = await asyncio.wait({stopping, *tasks}, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()
        log.info("stopping")


@asynccontextmanager
async def _running(jobs: Iterable[Job]) -> AsyncIterator[set[asyncio.Task[Any]]]:
    tasks = {asyncio.create_task(job) for job in jobs}
    try:
        yield tasks
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
