"""The one port for writes, binds included, and the implementation of it that calls the API server."""

import asyncio
import logging
from typing import Any, Protocol

from aiolimiter import AsyncLimiter

from extender.cluster.reservations import WRITE_TIMEOUT
from extender.cluster.store import Store
from extender.kube import patches
from extender.kube.client import MERGE_PATCH, STRATEGIC_PATCH, Api, namespaced_path, pod_path
from extender.kube.errors import ApiError, Conflict, KubeError, NotFound
from extender.kube.listing import read_record
from extender.model.kinds import PODS
from extender.model.labels import Labels
from extender.model.pod import Pod, parse_pod
from extender.model.quantity import parse_integer
from extender.model.spec import Spec
from extender.util import metrics
from extender.util.clock import Clock
from extender.util.errors import BadInput

log = logging.getLogger(__name__)

READ_TIMEOUT = 2.0
"""With a bind's own timeout, still within the `httpTimeout` that `scheduler-config` sets."""
BURST = 100
NOMINATIONS_PER_SECOND, EVENTS_PER_SECOND = 50, 20


class Writes(Protocol):
    """Each raises KubeError. A patch applies to the given version of the pod only, and shows in the store."""

    async def bind(self, pod: Pod) -> None:
        """Binds the pod to `pod.node`."""

    async def read_pod(self, key: str, uid: str) -> Pod | None:
        """Reads the pod from the API server, not the cache. None if it is gone."""

    async def nominate(self, pod: Pod, token: str | None, node: str) -> int:
        """Set our annotation, which wakes the pod, and its nominated node. Returns its new version."""

    async def record_unschedulable(self, pod: Pod, since: int) -> None: ...

    async def narrow(
        self, controller: str, pod: Pod, spec: Spec, annotations: Labels | None = None
    ) -> None: ...

    async def delete_victim(self, victim: Pod, preemptor: Pod) -> bool:
        """Mark and delete it, as the scheduler would. False if it had gone already."""

    async def create_event(self, pod: Pod, reason: str, message: str, *, warning: bool) -> None: ...

    async def announce_binding(self, pod: Pod, wall: float) -> None:
        """Create its `Scheduled` Event, whose name follows from the pod and the time."""

    async def mark_scheduled(self, pod: Pod) -> None: ...


class LiveWrites(Writes):
    """Counts and logs every write but binds. Conflict and NotFound only mean that we were behind."""

    def __init__(self, api: Api, store: Store, clock: Clock) -> None:
        self._api = api
        self._store = store
        self._clock = clock
        self._nominations = AsyncLimiter(BURST, BURST / NOMINATIONS_PER_SECOND)
        self._events = AsyncLimiter(BURST, BURST / EVENTS_PER_SECOND)

    async def bind(self, pod: Pod) -> None:
        # A filter that waited for this bind delays the scheduler, so it goes before the write.
        await asyncio.sleep(0)
        await self._api.send("POST", pod_path(pod, "binding"), patches.binding(pod), timeout=WRITE_TIMEOUT)

    async def read_pod(self, key: str, uid: str) -> Pod | None:
        namespace, _, name = key.partition("/")
        try:
            path = namespaced_path(namespace, "pods", name)
            pod = parse_pod(await self._api.send("GET", path, timeout=READ_TIMEOUT))
        except NotFound:
            return None
        except BadInput as error:
            raise KubeError(f"cannot read pod {key}: {error}") from error
        return pod if pod.uid == uid else None

    async def nominate(self, pod: Pod, token: str | None, node: str) -> int:
        await self._nominations.acquire()
        return await self._patch(
            "waiting", pod_path(pod, "status"), patches.nomination_patch(pod, token, node)
        )

    async def record_unschedulable(self, pod: Pod, since: int) -> None:
        await self._nominations.acquire()
        await self._patch("waiting", pod_path(pod, "status"), patches.unschedulable_patch(pod, since))

    async def narrow(self, controller: str, pod: Pod, spec: Spec, annotations: Labels | None = None) -> None:
        await self._patch(controller, pod_path(pod), patches.narrowing_patch(pod, spec, annotations))

    async def delete_victim(self, victim: Pod, preemptor: Pod) -> bool:
        mark = patches.disruption_patch(victim, preemptor, self._clock.wall())
        try:
            await self._send("evictions", "PATCH", pod_path(victim, "status"), mark, STRATEGIC_PATCH)
            await self._send("evictions", "DELETE", pod_path(victim), {"preconditions": {"uid": victim.uid}})
        except (NotFound, Conflict):
            return False
        except ApiError as error:
            # A pod that was recreated under its name calls the old UID invalid.
            if error.status != 422 or await self.read_pod(victim.key, victim.uid):
                raise
            return False
        return True

    async def create_event(self, pod: Pod, reason: str, message: str, *, warning: bool) -> None:
        await self._events.acquire()
        event = patches.event(pod, reason, message, self._clock.wall(), warning=warning)
        await self._send("events", "POST", namespaced_path(pod.namespace, "events"), event)

    async def announce_binding(self, pod: Pod, wall: float) -> None:
        event = patches.scheduled_event(pod, wall)
        await self._send("events", "POST", namespaced_path(pod.namespace, "events"), event)

    async def mark_scheduled(self, pod: Pod) -> None:
        patch = patches.scheduled_patch(pod, self._clock.wall())
        await self._patch("conditions", pod_path(pod, "status"), patch, STRATEGIC_PATCH)

    async def _patch(self, controller: str, path: str, patch: patches.Body, kind: str = MERGE_PATCH) -> int:
        patched = read_record(PODS, await self._send(controller, "PATCH", path, patch, kind))
        version = parse_integer(patched.version) if patched else None
        if patched is None or version is None:
            raise KubeError(f"the reply to PATCH {path} is not a pod")
        self._store.put_written(patched, version)
        return version

    async def _send(
        self, controller: str, method: str, path: str, body: object, content_type: str = "application/json"
    ) -> Any:
        try:
            reply = await self._api.send(method, path, body, content_type=content_type, timeout=WRITE_TIMEOUT)
        except (Conflict, NotFound):
            metrics.CONTROLLER_WRITES.labels(controller, "conflict").inc()
            raise
        except KubeError as error:
            metrics.CONTROLLER_WRITES.labels(controller, "error").inc()
            log.warning("%s controller: %s", controller, error)
            raise
        metrics.CONTROLLER_WRITES.labels(controller, "ok").inc()
        return reply
