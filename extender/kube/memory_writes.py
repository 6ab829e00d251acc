"""The port for writes where there is no API server: they change the store and nothing else."""

from typing import Any

from msgspec.structs import replace

from extender.cluster.store import Store
from extender.kube.errors import Conflict, NotFound
from extender.kube.writes import Writes
from extender.model.kinds import PODS
from extender.model.labels import Labels, shared_labels
from extender.model.pod import NOMINATION, UNSCHEDULABLE_SINCE, Pod
from extender.model.quantity import parse_integer
from extender.model.spec import Spec


class MemoryWrites(Writes):
    def __init__(self, store: Store) -> None:
        self._store = store

    async def bind(self, pod: Pod) -> None:
        self._store.put(pod)

    async def read_pod(self, key: str, uid: str) -> Pod | None:
        pod = self._store.pods.get(key)
        return pod if pod and pod.uid == uid else None

    async def nominate(self, pod: Pod, token: str | None, node: str) -> int:
        annotations = {key: value for key, value in pod.annotations.items() if key != NOMINATION}
        return await self._patch(
            pod, annotations | ({NOMINATION: token} if token else {}), nominated_node=node
        )

    async def record_unschedulable(self, pod: Pod, since: int) -> None:
        await self._patch(pod, {**pod.annotations, UNSCHEDULABLE_SINCE: str(since)})

    async def narrow(self, controller: str, pod: Pod, spec: Spec, annotations: Labels | None = None) -> None:
        await self._patch(pod, {**pod.annotations, **(annotations or {})}, spec=spec)

    async def delete_victim(self, victim: Pod, preemptor: Pod) -> bool:
        if found := await self.read_pod(victim.key, victim.uid):
            self._store.delete(PODS, victim.key)
        return found is not None

    async def create_event(self, pod: Pod, reason: str, message: str, *, warning: bool) -> None:
        """The store keeps no Events."""

    async def announce_binding(self, pod: Pod, wall: float) -> None:
        await self.create_event(pod, "Scheduled", pod.node, warning=False)

    async def mark_scheduled(self, pod: Pod) -> None:
        await self._patch(
            pod, pod.annotations, scheduling_failure="", failing_since=None, unschedulable=False
        )

    async def _patch(self, pod: Pod, annotations: Labels, **fields: Any) -> int:
        stored = await self.read_pod(pod.key, pod.uid)
        if stored is None:
            raise NotFound(404, f"there is no pod {pod.key}")
        if stored.version != pod.version:
            raise Conflict(409, f"pod {pod.key} has changed")
        version = max(self._store.observed(PODS), parse_integer(stored.version) or 0) + 1
        patched = replace(stored, version=str(version), annotations=shared_labels(annotations), **fields)
        self._store.put(patched)
        self._store.observe(PODS, version)
        return version
