"""Chores that time alone makes due."""

import asyncio
import gc
import time
from contextlib import suppress

from extender.kube.errors import KubeError
from extender.observe import metrics
from extender.rules.budgets import settle_debits
from extender.server.binding import resolve
from extender.server.service import Service

SWEEP_SECONDS = 1.0
TALLY_IDLE_SECONDS = 600.0
LAG_SAMPLE_SECONDS = 0.1
SLOW_COLLECTION = 0.002


async def sweep(service: Service) -> None:
    cluster = service.cluster
    while True:
        await asyncio.sleep(SWEEP_SECONDS)
        settle_debits(cluster, time.time())
        service.waitlist.forget_unseen()
        for reservation in [r for r in cluster.reservations.values() if r.overdue(time.monotonic())]:
            if service.live is None:
                cluster.release(reservation)
                continue
            with suppress(KubeError):  # it stays overdue, and is read again
                await resolve(service.live.writer.api, cluster, reservation, final=True)


async def drop_idle_tallies(service: Service) -> None:
    while True:
        await asyncio.sleep(TALLY_IDLE_SECONDS)
        service.cluster.occupancy.census.drop_unused()


async def measure_lag() -> None:
    while True:
        due = time.perf_counter() + LAG_SAMPLE_SECONDS
        await asyncio.sleep(LAG_SAMPLE_SECONDS)
        metrics.EVENT_LOOP_LAG.observe(max(0, time.perf_counter() - due))


def keep_collections_short() -> None:
    """After a slow garbage collection, exempt its survivors from later ones.

    They are nearly all cache, which has no cycles and is freed by reference counting regardless.
    """
    started = 0.0

    def on_collection(phase: str, info: dict[str, int]) -> None:
        nonlocal started
        if phase == "start":
            started = time.thread_time()
        elif info["generation"] == 2 and time.thread_time() - started > SLOW_COLLECTION:
            gc.freeze()

    gc.collect()
    gc.freeze()
    gc.callbacks.append(on_collection)
