"""The two writes of `rebalance --apply`: an eviction, and an Event on its workload."""

from contextlib import suppress
from typing import Protocol

from extender.kube import patches
from extender.kube.client import Api, namespaced_path, pod_path
from extender.kube.errors import ApiError
from extender.model.kinds import CONTROLLERS, OWNERS
from extender.model.pod import Pod
from extender.model.shape import ObjectName
from extender.util.clock import Clock


class Evictions(Protocol):
    """Each raises KubeError."""

    async def evict(self, pod: Pod) -> None:
        """Through the Eviction API, so budgets hold. Never another pod of its name."""

    async def record(self, pod: Pod, reason: str, message: str, *, warning: bool) -> None:
        """On the pod's workload."""


class LiveEvictions(Evictions):
    def __init__(self, api: Api, clock: Clock) -> None:
        self._api, self._clock = api, clock

    async def evict(self, pod: Pod) -> None:
        body = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.name, "namespace": pod.namespace},
            "deleteOptions": {"preconditions": {"uid": pod.uid}},
        }
        await self._api.send("POST", pod_path(pod, "eviction"), body)

    async def record(self, pod: Pod, reason: str, message: str, *, warning: bool) -> None:
        workload = pod.workload
        if workload.kind not in (kinds := {**OWNERS, **CONTROLLERS}):
            workload = ObjectName(pod.owner_kind, f"{pod.namespace}/{pod.owner.partition('/')[2]}")
        kind, name = kinds[workload.kind], workload.key.partition("/")[2]
        version = kind.api_versions[0]
        about = {"apiVersion": version, "kind": kind.name, "namespace": pod.namespace, "name": name}
        with suppress(ApiError):  # `kubectl describe` finds Events by the UID
            root = f"/apis/{version}" if "/" in version else "/api/v1"
            about["uid"] = (
                await self._api.get(namespaced_path(pod.namespace, kind.plural, name, root=root))
            )["metadata"]["uid"]
        event = patches.event(pod, reason, message, self._clock.wall(), warning=warning)
        await self._api.send(
            "POST", namespaced_path(pod.namespace, "events"), {**event, "involvedObject": about}
        )
