"""Chores that time alone makes due."""

from contextlib import suppress

from extender.kube.errors import KubeError
from extender.server.binding import resolve
from extender.server.service import Service

SWEEP_SECONDS = 1.0
TALLY_IDLE_SECONDS = 600.0


async def sweep(service: Service) -> None:
    store, clock = service.store, service.clock
    while True:
        await clock.sleep(SWEEP_SECONDS)
        service.context.settle_debits()
        service.pending.forget_unseen()
        service.late_binds.end_overdue()
        for reservation in [each for each in store.reservations.values() if each.overdue(clock.now())]:
            with suppress(KubeError):  # it stays overdue, and is read again
                await resolve(service.context, reservation, final=True)


async def drop_idle_tallies(service: Service) -> None:
    while True:
        await service.clock.sleep(TALLY_IDLE_SECONDS)
        service.store.drop_unused_tallies()
