"""The `bind` verb: recheck and reserve in one step, then write without holding anything."""

import time

from extender.cluster.reservations import Reservation, State
from extender.kube.errors import KubeError
from extender.model.pod import Pod
from extender.model.toleration import untolerated
from extender.runtime import metrics
from extender.scheduling.placement import UNKNOWN_NODE, OwnRules, warm_up
from extender.scheduling.refusal import SIGNATURE, Rule
from extender.server.binding import BindFailed, read_pod, write_binding
from extender.server.service import Service, VerbError
from extender.server.wire import BindRequest
from extender.util.pacing import finish
from extender.util.text import printable


class _Refused(Exception):
    pass


async def bind(service: Service, request: BindRequest) -> object:
    outcome = "bound"
    try:
        await _bind(service, request)
    except _Refused as error:
        outcome = "refused"
        raise VerbError(printable(f"not bound to {request.node}: {error}") + SIGNATURE) from error
    except (BindFailed, KubeError) as error:
        outcome = "unknown" if isinstance(error, BindFailed) and error.in_doubt else "failed"
        raise VerbError(printable(str(error))) from error
    finally:
        metrics.BINDS.labels(outcome).inc()
    return {"Error": ""}


async def _bind(service: Service, request: BindRequest) -> None:
    cluster = service.cluster
    seen = service.in_flight.claim(request.uid)
    pod = _newest(service, request, seen)
    if pod is None and service.live:
        pod = seen = await read_pod(service.live.writer.api, request.key, request.uid)
    if pod:
        await finish(warm_up(pod, cluster))
    # From here to the reservation nothing may await. `pod` may bear the node of a reservation since ended.
    pod = _newest(service, request, seen)
    if pod is None:
        raise _Refused(f"there is no pod {request.key} with UID {request.uid}")
    if problem := service.problem():
        raise _Refused(problem)
    earlier = cluster.reservations.get(pod.uid)
    if _is_already_there(pod, earlier, request.node):
        return
    _recheck(service, pod, request.node, earlier)
    if service.live is None:
        cluster.put(pod.on(request.node))
        return
    in_doubt = earlier is not None and earlier.state is State.UNKNOWN
    reservation = cluster.reserve(pod, request.node, State.BINDING, time.monotonic())
    await write_binding(service.live.writer.api, cluster, reservation, in_doubt=in_doubt)


def _newest(service: Service, request: BindRequest, seen: Pod | None) -> Pod | None:
    """The cache may be behind the scheduler, or ahead of it."""
    cached = service.cluster.current(request.key, request.uid)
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


def _recheck(service: Service, pod: Pod, name: str, earlier: Reservation | None) -> None:
    cluster = service.cluster
    node = cluster.nodes.get(name)
    if node is None:  # the API server would accept a node that is gone
        raise _Refused(UNKNOWN_NODE.message)
    # A cap binds at the moment of placement, which for a pod that had this place is past.
    had_place = earlier is not None and earlier.pod.node == name
    with cluster.without(pod):
        for refusal, refused in OwnRules(pod, cluster, service.settings).refused([name]):
            if refused and not (had_place and refusal.rule is Rule.MAX_PER_DOMAIN):
                raise _Refused(refusal.message)
    if pod.spec.runtime_class and (taint := untolerated(node.taints, pod.spec.tolerations)):
        raise _Refused(f"the pod does not yet carry its RuntimeClass's toleration of {taint}")
