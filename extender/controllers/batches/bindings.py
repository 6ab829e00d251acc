"""The bindings of batches, from the reservation until the watch shows what became of them."""

import asyncio
import logging
from collections.abc import Callable

from extender.cluster.reservations import Event, Reservation
from extender.controllers.binding import write_binding
from extender.controllers.context import Context
from extender.kube.errors import KubeError
from extender.model.kinds import PODS
from extender.model.pod import Pod
from extender.util import metrics

log = logging.getLogger(__name__)

IN_FLIGHT = 16
"""Enough to keep an API server busy, and few enough to land before we must reply."""
UNWATCHED = 128
"""The most bindings that the watch may have yet to show. If it misses ours, it may miss others' too."""

_PLACED = metrics.PLACED_PODS.labels("batch")


class Bindings:
    def __init__(self, context: Context, on_bound: Callable[[Pod], None]) -> None:
        """`on_bound` hears of each pod once the watch shows it on its node, unless it was `handed_over`."""
        self._context, self._store, self._clock = context, context.store, context.clock
        self._on_bound = on_bound
        self._writes: dict[str, asyncio.Task[None]] = {}
        self._unconfirmed: dict[str, str] = {}
        """By UID, the node."""
        self._awaited: set[str] = set()
        """Those of them whose write has not failed."""
        self._news = asyncio.Event()
        self.failures = 0
        self.latency = 0.0
        """Seconds that a write takes. A slow one raises it a little, and a quick one lowers it at once."""
        context.store.subscribe(PODS, self._pod_changed)

    @property
    def busy(self) -> bool:
        return bool(self._writes or self._awaited)

    def send(self, pod: Pod, node: str) -> Pod:
        """Returns the pod as placed."""
        reservation = self._store.reserve(pod, node, Event.BIND_SENT, self._clock.now())
        self._unconfirmed[pod.uid] = node
        self._awaited.add(pod.uid)
        self._writes[pod.uid] = asyncio.create_task(self._write(reservation))
        return reservation.pod

    async def has_room_by(self, deadline: float) -> bool:
        return await self._until(
            lambda: len(self._writes) < IN_FLIGHT and len(self._awaited) < UNWATCHED, deadline
        )

    async def confirmed_by(self, deadline: float) -> bool:
        return await self._until(lambda: not self.busy, deadline)

    async def join(self, uid: str) -> None:
        if write := self._writes.get(uid):
            await asyncio.wait([write])

    def handed_over(self, uid: str) -> None:
        self._unconfirmed.pop(uid, None)
        self._awaited.discard(uid)

    async def _write(self, reservation: Reservation) -> None:
        sent_at, tenure = reservation.since, self._context.tenure.number
        try:
            await write_binding(self._context, reservation, in_doubt=False)
            took = self._clock.now() - sent_at
            self.latency = min(took, self.latency + (took - self.latency) / 4)
            _PLACED.inc()
        except KubeError as error:  # the pod is still in the scheduler's queue
            log.debug("batch: %s", error)
            self.failures += 1
            self._awaited.discard(reservation.pod.uid)
            if self._context.tenure.number != tenure:  # the next leader may choose the same node
                self.handed_over(reservation.pod.uid)
        finally:
            del self._writes[reservation.pod.uid]
            self._news.set()

    async def _until(self, is_true: Callable[[], bool], deadline: float) -> bool:
        while not is_true() and (left := deadline - self._clock.now()) > 0:
            self._news.clear()
            await self._clock.wait(self._news, left)
        return is_true()

    def _pod_changed(self, before: Pod | None, after: Pod | None) -> None:
        pod = after or before
        if pod and pod.uid in self._unconfirmed and pod.uid not in self._store.reservations:
            if self._unconfirmed.pop(pod.uid) == (after and after.node):
                self._on_bound(pod)
            self._awaited.discard(pod.uid)
            self._news.set()
