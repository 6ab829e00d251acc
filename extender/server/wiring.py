"""Starts the informers, the controllers and the listeners, and stops them in order."""

import asyncio
import logging
import signal
import ssl
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

from extender.cluster.store import Store
from extender.config import Settings, kinds_needed
from extender.controllers.batches.conditions import ConditionsController
from extender.controllers.context import Context
from extender.controllers.flavors.controller import FlavorController
from extender.controllers.pending.controller import PendingController
from extender.controllers.tolerations import TolerationsController
from extender.kube.client import connect
from extender.kube.events import Events
from extender.kube.gone_namespaces import GoneNamespaces
from extender.kube.handover import Handover
from extender.kube.informers import Informers
from extender.kube.kubeconfig import Access
from extender.kube.leadership import Leadership
from extender.kube.writes import LiveWrites
from extender.server import upkeep
from extender.server.app import probes_app, verbs_app
from extender.server.config_pipe import serve_config
from extender.server.listener import Address, listening
from extender.server.service import VerbService
from extender.util import memory, metrics
from extender.util.clock import Clock
from extender.util.jobs import Job, running, until

log = logging.getLogger(__name__)

FLUSH_SECONDS = 10.0
"""For the Events that we owe when told to stop."""


@dataclass(frozen=True)
class Listeners:
    verbs: Address
    probes: Address | None = None
    tls: ssl.SSLContext | None = None
    config_pipe: tuple[Path, Path] | None = None
    """The scheduler's configuration file, and the pipe from which the scheduler reads it."""
    on_listening: Callable[[Address], object] = lambda _: None
    """Told the verbs' address with its real port."""


@dataclass(frozen=True)
class Lease:
    name: str
    identity: str


async def serve_snapshot(store: Store, settings: Settings, listeners: Listeners) -> None:
    await _serve(VerbService(Context.of_snapshot(store, settings)), listeners, [])


async def serve_live(
    access: Access,
    settings: Settings,
    listeners: Listeners,
    lease: Lease | None,
) -> None:
    async with connect(access) as api:
        store, clock = Store(), Clock()
        informers, writes = Informers(api, store, kinds_needed(settings)), LiveWrites(api, store, clock)
        leadership = lease and Leadership(api, lease.name, lease.identity, clock)
        leads = leadership.leads if leadership else lambda: True
        context = Context(store, settings, clock, writes, Events(writes, clock), informers, leads)
        handover = Handover(informers, leadership, clock) if leadership else None
        service = VerbService(context, handover)
        jobs: list[Job] = [
            PendingController(context, service.pending).run(),
            FlavorController(context).run(),
            ConditionsController(context).run(),
            service.batches.events.run(),
            GoneNamespaces(api, store, informers, clock).run(),
            informers.run(),
            api.keep_credentials_fresh(),
        ]
        if settings.runtime_classes.live:
            jobs.append(TolerationsController(context).run())
        if leadership and handover:
            leadership.on_lost = context.tenure.end
            jobs += [leadership.run(), handover.run()]
        await _serve(service, listeners, jobs)


async def _serve(service: VerbService, listeners: Listeners, jobs: list[Job]) -> None:
    """Until a signal."""
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    chores = [
        memory.collect_garbage(),
        memory.return_free_memory(),
        upkeep.sweep(service),
        upkeep.drop_idle_tallies(service.store, service.clock),
        metrics.measure_lag(),
        service.context.events.run(),
    ]
    if listeners.config_pipe:
        chores.append(serve_config(*listeners.config_pipe, service.problem, service.clock))
    # The jobs outlast the listeners: binds that are being finished still need the cache.
    async with running([*jobs, *chores]) as tasks, AsyncExitStack() as stack:
        stack.push_async_callback(service.batches.events.flush, FLUSH_SECONDS)
        if listeners.probes:
            await stack.enter_async_context(listening(probes_app(service), listeners.probes))
        address = await stack.enter_async_context(
            listening(verbs_app(service), listeners.verbs, listeners.tls)
        )
        log.info("listening on %s://%s", "https" if listeners.tls else "http", address)
        listeners.on_listening(address)
        await until(stop.wait(), tasks)
        log.info("stopping")
