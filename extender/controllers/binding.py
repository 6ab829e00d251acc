"""Writes a Binding, and moves the pod's reservation on by what can be known of the outcome."""

from contextlib import suppress

from extender.cluster.reservations import WRITE_TIMEOUT, Event, Reservation, State
from extender.controllers.context import Context
from extender.kube.errors import ApiError, Conflict, KubeError, NotSent
from extender.kube.write_rate import is_throttled

_TIMED_OUT = (408, 502, 504)
"""Something between us and the API server may say these while it is still working."""
THROTTLED_SECONDS = 4.0
"""With the write's own time, still within the scheduler's `httpTimeout`."""


async def write_binding(context: Context, reservation: Reservation, *, in_doubt: bool) -> None:
    """Raises KubeError. The reservation outlives that only if the write may still land.

    `in_doubt`: an earlier write to the same node may still land, whatever becomes of this one.
    """
    store, now, node = context.store, context.clock.now, reservation.pod.node
    earlier_doubt, reservation.may_land_until = reservation.may_land_until, now() + WRITE_TIMEOUT
    try:
        async with context.tenure.while_it_lasts():
            await _send(context, reservation)
        store.advance(reservation, Event.BIND_ACCEPTED, now())
    except KubeError as error:
        status = error.status if isinstance(error, ApiError) else None
        if isinstance(error, NotSent) or status not in (None, *_TIMED_OUT):
            reservation.may_land_until = earlier_doubt
        definite = isinstance(error, NotSent) or (status is not None and status < 500 and status != 408)
        refused = definite and not in_doubt
        if refused and not isinstance(error, Conflict):
            store.advance(reservation, Event.BIND_REFUSED, now())
            raise
        # A 409 also means "already bound, to this very node".
        store.advance(reservation, Event.BIND_UNANSWERED, now())
        with suppress(KubeError):
            if await resolve(context, reservation, final=refused) == node:
                return
        raise
    finally:
        if reservation.state is State.BINDING:  # cancelled, or a fault of ours
            store.advance(reservation, Event.BIND_UNANSWERED, now())


async def _send(context: Context, reservation: Reservation) -> None:
    """Like the scheduler's own client, it tries again when the API server names a time."""
    give_up_at = context.clock.now() + THROTTLED_SECONDS
    while True:
        try:
            return await context.writes.bind(reservation.pod)
        except KubeError as error:
            if not is_throttled(error):
                raise
            context.write_rate.throttled(error.retry_after)
            if not error.retry_after or context.clock.now() + context.write_rate.pause_left > give_up_at:
                raise
        await context.write_rate.take_turn()
        reservation.may_land_until = context.clock.now() + WRITE_TIMEOUT


async def resolve(context: Context, reservation: Reservation, *, final: bool) -> str:
    """Read the pod and return its node. `final`: no write can still land, so unbound means released."""
    store = context.store
    pod = await context.writes.read_pod(reservation.pod.key, reservation.pod.uid)
    if pod and pod.node and not pod.finished:
        if store.is_live(reservation):
            store.reserve(pod, pod.node, Event.READ_BOUND, context.clock.now())
    elif pod is None or final:
        store.advance(reservation, Event.READ_UNBOUND, context.clock.now())
    return pod.node if pod else ""
