"""Writes a Binding, and moves the pod's reservation on by what can be known of the outcome."""

import asyncio
import time
from contextlib import suppress

from extender.cluster.reservations import BIND_TIMEOUT, Reservation, State
from extender.cluster.store import Cluster
from extender.kube.client import Api, namespaced_path, pod_path
from extender.kube.errors import ApiError, Conflict, KubeError, NotFound
from extender.model.pod import Pod, parse_pod
from extender.util.errors import BadInput

READ_TIMEOUT = 2.0
"""With the write's own timeout, still within the `httpTimeout` that `scheduler-config` sets."""


class BindFailed(Exception):
    def __init__(self, cause: KubeError, *, in_doubt: bool) -> None:
        super().__init__(str(cause))
        self.in_doubt = in_doubt


async def write_binding(api: Api, cluster: Cluster, reservation: Reservation, *, in_doubt: bool) -> None:
    """`in_doubt`: an earlier write to the same node may still land, whatever becomes of this one."""
    pod = reservation.pod
    binding = {
        "apiVersion": "v1",
        "kind": "Binding",
        "metadata": {"name": pod.name, "namespace": pod.namespace, "uid": pod.uid},
        "target": {"kind": "Node", "name": pod.node},
    }
    deadline = {"timeout": f"{BIND_TIMEOUT:g}s"}
    try:
        # A filter that waited for this bind holds the scheduler up, and the write does not.
        await asyncio.sleep(0)
        await api.send("POST", pod_path(pod, "binding"), binding, params=deadline, timeout=BIND_TIMEOUT)
        reservation.enter(State.BOUND, time.monotonic())
    except KubeError as error:
        refused = isinstance(error, ApiError) and error.status < 500 and error.status != 408
        if refused and not in_doubt and not isinstance(error, Conflict):
            cluster.release(reservation)
            raise BindFailed(error, in_doubt=False) from error
        # A 409 also means "already bound, to this very node".
        reservation.enter(State.UNKNOWN, time.monotonic())
        with suppress(KubeError):
            if await resolve(api, cluster, reservation, final=refused and not in_doubt) == pod.node:
                return
        raise BindFailed(error, in_doubt=cluster.reservations.get(pod.uid) is reservation) from error
    finally:
        if reservation.state is State.BINDING:  # cancelled, or a fault of ours
            reservation.enter(State.UNKNOWN, time.monotonic())


async def resolve(api: Api, cluster: Cluster, reservation: Reservation, *, final: bool) -> str:
    """Read the pod and return its node. `final`: no write can still land, so unbound means released."""
    pod = await read_pod(api, reservation.pod.key, reservation.pod.uid)
    if pod and pod.node and not pod.finished:
        if cluster.reservations.get(pod.uid) is reservation:
            cluster.reserve(pod, pod.node, State.BOUND, time.monotonic())
    elif pod is None or final:
        cluster.release(reservation)
    return pod.node if pod else ""


async def read_pod(api: Api, key: str, uid: str) -> Pod | None:
    namespace, _, name = key.partition("/")
    try:
        document = await api.send("GET", namespaced_path(namespace, "pods", name), timeout=READ_TIMEOUT)
    except NotFound:
        return None
    try:
        pod = parse_pod(document)
    except BadInput as error:
        raise KubeError(f"cannot read pod {key}: {error}") from error
    return pod if pod.uid == uid else None
