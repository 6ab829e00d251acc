"""Chores that time alone makes due."""

from contextlib import suppress

from extender.cluster.store import Store
from extender.controllers.binding import resolve
from extender.kube.errors import KubeError
from extender.server.service import VerbService
from extender.util.clock import Clock

SWEEP_SECONDS = 1.0
TALLY_IDLE_SECONDS = 600.0


async def sweep(service: VerbService) -> None:
    store, clock = service.store, service.clock
    while True:
        await clock.sleep(SWEEP_SECONDS)
        service.context.settle_debits()
        service.pending.sweep()
        service.batches.sweep()
        service.late_binds.end_overdue()
        for reservation in [each for each in store.reservations.values() if each.overdue(clock.now())]:
            with suppress(KubeError):  # it stays overdue, and is read again
                await resolve(service.context, reservation, final=True)


async def drop_idle_tallies(store: Store, clock: Clock) -> None:
    while True:
        await clock.sleep(TALLY_IDLE_SECONDS)
        store.drop_unused_tallies()
