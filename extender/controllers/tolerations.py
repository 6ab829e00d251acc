"""Carries a RuntimeClass's edits to its pending pods, which the API server merged only at creation."""

import asyncio

from msgspec.structs import replace

from extender.cluster.index.counts import file_under
from extender.controllers.context import Context
from extender.kube.errors import Conflict, KubeError, NotFound
from extender.model.kinds import PODS, RUNTIME_CLASSES
from extender.model.pod import Pod
from extender.model.runtime_class import RuntimeClass
from extender.scheduling.live_class import caught_up_tolerations, runtime_of
from extender.util.pacing import paced
from extender.util.workqueue import WorkQueue

CONCURRENT_PATCHES = 4


class TolerationsController:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._pending: dict[str, set[str]] = {}
        """The UIDs of our pending pods, by class."""
        self._classes, self._pods = WorkQueue(context.clock), WorkQueue(context.clock)
        for pod in context.store.pending():
            self._pod_changed(None, pod)
        context.store.subscribe(PODS, self._pod_changed)
        context.store.subscribe(RUNTIME_CLASSES, self._class_changed)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._classes.run(self._queue_pods_of))
            tasks.create_task(self._pods.run(self._catch_up, CONCURRENT_PATCHES))

    def _class_changed(self, _before: RuntimeClass | None, after: RuntimeClass | None) -> None:
        if after:
            self._classes.add(after.key)

    def _pod_changed(self, before: Pod | None, after: Pod | None) -> None:
        if before and self._is_ours(before):
            file_under(self._pending, before.spec.runtime_class, before.uid, -1)
            self._pods.forget(before.uid)
        if after and self._is_ours(after):
            file_under(self._pending, after.spec.runtime_class, after.uid, 1)
            if self._context.leads():
                self._pods.add(after.uid)
            else:  # a standby notes the class, so that its queue does not grow with every pod
                self._classes.add(after.spec.runtime_class)

    def _is_ours(self, pod: Pod) -> bool:
        if pod.node or not pod.spec.runtime_class or pod.terminating:
            return False
        return pod.spec.scheduler in self._context.settings.scheduler_names

    async def _queue_pods_of(self, runtime_class: str) -> None:
        await self._context.until_writable()
        async for uid in paced(list(self._pending.get(runtime_class, ()))):
            self._pods.add(uid)

    async def _catch_up(self, uid: str) -> None:
        await self._context.until_writable()
        store = self._context.store
        pod = store.pending_pod(uid)
        live = (
            store.table(RUNTIME_CLASSES).get(pod.spec.runtime_class) if pod and self._is_ours(pod) else None
        )
        if pod is None or live is None:
            return
        if conflict := runtime_of(pod, store, self._context.settings.runtime_classes).conflict:
            message = (
                f"{conflict}. The pod keeps its own selector. To follow the class, it must be recreated."
            )
            self._context.events.record(pod, "RuntimeClassConflict", message, warning=True)
            return
        tolerations = caught_up_tolerations(pod.spec.tolerations, live)
        if tolerations == pod.spec.tolerations:
            return
        try:
            await self._context.writes.narrow("tolerations", pod, replace(pod.spec, tolerations=tolerations))
        except KubeError as error:
            self._patch_failed(pod, error)

    def _patch_failed(self, pod: Pod, error: KubeError) -> None:
        if pod.uid in self._pending.get(pod.spec.runtime_class, ()):
            self._pods.retry(pod.uid, asked=error.retry_after)
        if not isinstance(error, Conflict | NotFound):
            message = f"The tolerations of RuntimeClass {pod.spec.runtime_class} could not be added: {error}"
            self._context.events.record(pod, "TolerationsNotAdded", message, warning=True)
