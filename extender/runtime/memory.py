"""Chores that time alone makes due."""

import asyncio
import ctypes
import gc
import sys
import time
from contextlib import suppress

from extender.kube.errors import KubeError
from extender.runtime import metrics
from extender.scheduling.preemption.budgets import settle_debits
from extender.server.binding import resolve
from extender.server.service import Service

SWEEP_SECONDS = 1.0
TALLY_IDLE_SECONDS = 600.0
LAG_SAMPLE_SECONDS = 0.1
COLLECT_SECONDS = 2.0
FREEZE_FROM = 5000
"""Objects that survive a collection. Visiting this many takes about a millisecond."""
THAW_SECONDS = 24 * 3600
TRIM_SECONDS = 10.0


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
        service.cluster.occupancy.matches.drop_unused()


async def measure_lag() -> None:
    while True:
        due = time.perf_counter() + LAG_SAMPLE_SECONDS
        await asyncio.sleep(LAG_SAMPLE_SECONDS)
        metrics.EVENT_LOOP_LAG.observe(max(0, time.perf_counter() - due))


async def collect_garbage() -> None:
    """Often, so that dead connections give back their buffers; and never over the whole cache.

    Many survivors are cache, which has no cycles and is freed by reference counting even when frozen.
    """
    while True:
        gc.unfreeze()  # the few connections that were frozen along with it
        gc.collect()
        gc.freeze()
        for _ in range(round(THAW_SECONDS / COLLECT_SECONDS)):
            await asyncio.sleep(COLLECT_SECONDS)
            gc.collect()
            if len(gc.get_objects()) > FREEZE_FROM:
                gc.freeze()


async def return_free_memory() -> None:
    """glibc keeps the buffers of a burst of connections, so resident memory would only ever rise."""
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None
    while trim:
        await asyncio.sleep(TRIM_SECONDS)
        trim(0)
