"""Watches a cluster for the follower, until the time is up or a signal comes."""

import asyncio
import signal
from collections.abc import Callable
from contextlib import AsyncExitStack

from aiohttp import web

from extender.config import Settings, kinds_needed
from extender.kube.client import connect
from extender.kube.freshness import WATCH_SECONDS
from extender.kube.gone_namespaces import GoneNamespaces
from extender.kube.informers import Informers, watchable
from extender.kube.kubeconfig import Access
from extender.server.listener import Address, listening
from extender.server.probes import metrics_page
from extender.server.upkeep import drop_idle_tallies
from extender.shadow.case import SETTLE
from extender.shadow.follower import Follower, ListedStore
from extender.util import memory, metrics
from extender.util.clock import Clock
from extender.util.jobs import running, until

TICK = 0.1
LAST_CASES_SECONDS = WATCH_SECONDS + SETTLE


async def follow(
    access: Access,
    settings: Settings,
    begin: Callable[[ListedStore, Clock], Follower],
    duration: float | None,
    metrics_address: Address | None,
) -> Follower | None:
    """Returns the follower, or None if a signal came before the cluster had been read."""
    store, clock, stop, kinds = ListedStore(), Clock(), asyncio.Event(), kinds_needed(settings)
    follower: Follower | None = None

    async def judge() -> None:
        nonlocal follower
        while informers.problem():
            if stop.is_set():
                return
            await clock.sleep(TICK)
        follower = begin(store, clock)
        if duration is not None:
            clock.call_later(duration, stop.set)
        while not stop.is_set():
            follower.look_again()
            await tick(follower)
        last = clock.now() + LAST_CASES_SECONDS
        while follower.waiting and clock.now() < last:
            await tick(follower)
        follower.give_up()

    async def tick(follower: Follower) -> None:
        await clock.sleep(TICK)
        follower.close_cases(clock.now() - informers.age)

    async def scrape(_: web.Request) -> web.Response:
        metrics.CACHE_READY.set(informers.problem() is None)
        return metrics_page()

    async with connect(access) as api, AsyncExitStack() as stack:
        informers = Informers(api, store, await watchable(api, store, kinds), may_idle=False)
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        if metrics_address:
            app = web.Application()
            app.add_routes([web.get("/metrics", scrape)])
            await stack.enter_async_context(listening(app, metrics_address))
        jobs = [
            GoneNamespaces(api, store, informers, clock).run(),
            informers.run(),
            api.keep_credentials_fresh(),
            memory.collect_garbage(),
            drop_idle_tallies(store, clock),
        ]
        async with running(jobs) as tasks:
            await until(judge(), tasks)
    return follower
