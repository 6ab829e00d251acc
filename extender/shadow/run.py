"""Watches a cluster for the follower, until the time is up or a signal comes."""

import asyncio
import signal
from collections.abc import Callable
from contextlib import AsyncExitStack

from aiohttp import web

from extender.config import Settings, kinds_needed
from extender.kube.freshness import WATCH_SECONDS
from extender.kube.kubeconfig import Access
from extender.kube.watching import watching
from extender.server.listener import Address, listening
from extender.server.probes import metrics_page
from extender.server.upkeep import drop_idle_tallies
from extender.shadow.case import SETTLE
from extender.shadow.follower import Follower, ListedStore
from extender.util import metrics
from extender.util.clock import Clock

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

    async with watching(access, store, kinds, may_idle=False) as cache, AsyncExitStack() as stack:
        informers = cache.informers
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        if metrics_address:
            app = web.Application()
            app.add_routes([web.get("/metrics", scrape)])
            await stack.enter_async_context(listening(app, metrics_address))
        await cache.until(judge(), drop_idle_tallies(store, clock))
    return follower
