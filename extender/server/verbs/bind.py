"""The `bind` verb: recheck and reserve in one step, then write without a lock."""

from extender.cluster.reservations import Event, Reservation, State
from extender.controllers.binding import write_binding
from extender.kube.errors import KubeError
from extender.model.pod import Pod
from extender.scheduling.placement import UNKNOWN_NODE, Placement, warm_up
from extender.scheduling.scheduler_message import signed
from extender.server.service import VerbError, VerbService
from extender.server.wire import BindRequest
from extender.util import metrics
from extender.util.pacing import finish
from extender.util.text import printable

_PLACED = metrics.PLACED_PODS.labels("scheduler")


class _Refused(Exception):
    pass


async def bind(service: VerbService, request: BindRequest) -> object:
    outcome = None
    try:
        await _bind(service, request)
        if not service.batches.leave_event_to_scheduler(request.uid):
            raise _Refused("a batch has bound the pod already")
        outcome = "bound"
    except _Refused as error:
        outcome = "refused"
        raise VerbError(signed(f"not bound to {request.node}: {error}")) from error
    except KubeError as error:
        raise VerbError(printable(str(error))) from error
    finally:
        service.late_binds.end(request.uid)
        metrics.BINDS.labels(outcome or _failure(service, request)).inc()
    return {"Error": ""}


def _failure(service: VerbService, request: BindRequest) -> str:
    reservation = service.store.reservations.get(request.uid)
    return "unknown" if reservation and reservation.state is State.UNKNOWN else "failed"


async def _bind(service: VerbService, request: BindRequest) -> None:
    store, tenure = service.store, service.context.tenure.number
    seen = service.in_flight.bind_called(request.uid)
    service.batches.trust.scheduler_chose(request.uid, request.node)
    await service.batches.take_over(request.uid)
    pod = _newest(service, request, seen)
    if pod is None:
        pod = seen = await service.context.writes.read_pod(request.key, request.uid)
    if pod:
        await finish(warm_up(pod, store, service.settings, enforced_only=True))
    # From here to the reservation nothing may await. `pod` may bear the node of a reservation since ended.
    pod = _newest(service, request, seen)
    if pod is None:
        raise _Refused(f"there is no pod {request.key} with UID {request.uid}")
    if problem := service.problem():
        raise _Refused(problem)
    if service.context.tenure.number != tenure:
        raise _Refused("our scheduler has lost its Lease")
    earlier = store.reservations.get(pod.uid)
    if _is_already_there(pod, earlier, request.node):
        return
    _recheck(service, pod, request.node, earlier)
    in_doubt = earlier is not None and earlier.state is State.UNKNOWN
    reservation = store.reserve(pod, request.node, Event.BIND_SENT, service.clock.now())
    await write_binding(service.context, reservation, in_doubt=in_doubt)
    service.context.schedulers.add(pod.spec.scheduler)
    _PLACED.inc()


def _newest(service: VerbService, request: BindRequest, seen: Pod | None) -> Pod | None:
    """The cache may be behind the scheduler, or ahead of it."""
    cached = service.store.current(request.key, request.uid)
    if seen is None or seen.key != request.key:
        return cached
    return cached if cached and (cached.node or cached.is_newer_than(seen)) else seen


def _is_already_there(pod: Pod, earlier: Reservation | None, node: str) -> bool:
    state = earlier.state if earlier else State.BOUND if pod.node else None
    if state is State.BINDING or (state is State.UNKNOWN and pod.node != node):
        raise _Refused("an earlier bind of the pod may yet succeed")
    if state is State.BOUND and pod.node != node:
        raise _Refused(f"the pod is already on {pod.node}")
    return state is State.BOUND


def _recheck(service: VerbService, pod: Pod, name: str, earlier: Reservation | None) -> None:
    node = service.store.nodes.get(name)
    if node is None:  # the API server would accept a node that is gone
        raise _Refused(UNKNOWN_NODE.message)
    if service.late_binds.was_promised(pod, name):
        return
    reserved = earlier is not None and earlier.pod.node == name
    for rule in Placement.enforced(pod, service.store, service.settings).rules:
        if refusal := rule.bind_refusal(node, reserved=reserved):
            raise _Refused(refusal.message)
    if service.batches.unseen and not reserved:
        for refusal, _ in service.batches.unseen.refused(pod, [name], service.settings):
            raise _Refused(refusal.message)
