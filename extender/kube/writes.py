"""Every write that a controller makes: counted, logged, and shown in the cache at once."""

import logging
from typing import Any

from extender.cluster.store import Cluster
from extender.kube.client import Api, pod_path
from extender.kube.errors import Conflict, KubeError, NotFound
from extender.kube.listing import read_record
from extender.model.kinds import PODS
from extender.model.pod import Pod
from extender.runtime import metrics

log = logging.getLogger(__name__)

WRITE_TIMEOUT = 10.0


class Writer:
    """Failures are raised after being counted and logged. Conflict and NotFound mean that we were behind."""

    def __init__(self, api: Api, cluster: Cluster) -> None:
        self.api = api
        self._cluster = cluster

    async def send(
        self, controller: str, method: str, path: str, body: object, content_type: str = "application/json"
    ) -> Any:
        try:
            reply = await self.api.send(method, path, body, content_type=content_type, timeout=WRITE_TIMEOUT)
        except (Conflict, NotFound):
            metrics.CONTROLLER_WRITES.labels(controller, "conflict").inc()
            raise
        except KubeError as error:
            metrics.CONTROLLER_WRITES.labels(controller, "error").inc()
            log.warning("%s controller: %s", controller, error)
            raise
        metrics.CONTROLLER_WRITES.labels(controller, "ok").inc()
        return reply

    async def patch_pod(
        self, controller: str, pod: Pod, patch: object, content_type: str, subresource: str = ""
    ) -> None:
        """The patch must be guarded by `pod.version`. Then the reply is the watch's next event for this
        pod, and can be cached ahead of it."""
        reply = await self.send(controller, "PATCH", pod_path(pod, subresource), patch, content_type)
        if self._cluster.pods.get(pod.key) is pod and (patched := read_record(PODS, reply)):
            self._cluster.put(patched)
