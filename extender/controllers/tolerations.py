"""Carries a RuntimeClass's edits to its pending pods, which the API server merged only at creation."""

import asyncio

from msgspec.structs import replace

from extender.cluster.index.counts import file_under
from extender.controllers.backoff import retry_delay
from extender.controllers.context import Context
from extender.kube.client import MERGE_PATCH
from extender.kube.errors import Conflict, KubeError, NotFound
from extender.model.kinds import Record
from extender.model.pod import Pod
from extender.model.runtime_class import RuntimeClass
from extender.scheduling.flavors.narrowing import narrowing_patch
from extender.scheduling.rules.runtime_class import caught_up_tolerations, selector_conflict
from extender.util.pacing import paced
from extender.util.workqueue import WorkQueue

CONCURRENT_PATCHES = 4


class RuntimeClasses:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._pending: dict[str, set[str]] = {}
        """The UIDs of our pending pods, by class."""
        self._edited, self._to_check = WorkQueue(), WorkQueue()
        self._failures: dict[str, int] = {}
        self._busy: dict[str, bool] = {}
        """The pods being patched, and whether each came up again meanwhile."""
        for pod in context.cluster.occupancy.pending.values():
            self._observe(None, pod)
        context.cluster.listeners.append(self._observe)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for _ in range(CONCURRENT_PATCHES):
                tasks.create_task(self._work())
            while True:
                name = await self._edited.next()
                await self._context.until_writable()
                async for uid in paced(list(self._pending.get(name, ()))):
                    self._to_check.add(uid)

    def _observe(self, before: Record | None, after: Record | None) -> None:
        if isinstance(before, Pod) and self._is_ours(before):
            if isinstance(after, Pod) and (after.version, after.node) == (before.version, before.node):
                return  # or a patch that a webhook undoes would be sent for ever
            file_under(self._pending, before.spec.runtime_class, before.uid, -1)
            self._failures.pop(before.uid, None)
        if isinstance(after, Pod) and self._is_ours(after):
            file_under(self._pending, after.spec.runtime_class, after.uid, 1)
            if self._context.leads():
                self._to_check.add(after.uid)
            else:  # a standby notes the class, so that its agenda does not grow with every pod
                self._edited.add(after.spec.runtime_class)
        elif isinstance(after, RuntimeClass):
            self._edited.add(after.key)

    def _is_ours(self, pod: Pod) -> bool:
        if pod.node or not pod.spec.runtime_class or pod.terminating:
            return False
        return pod.spec.scheduler in self._context.settings.scheduler_names

    async def _work(self) -> None:
        while True:
            uid = await self._to_check.next()
            await self._context.until_writable()
            pod = self._context.cluster.occupancy.pending.get(uid)
            if uid in self._busy:
                self._busy[uid] = True
            elif pod and self._is_ours(pod):
                self._busy[uid] = False
                await self._catch_up(pod)
                if self._busy.pop(uid):
                    self._to_check.add(uid)
            await asyncio.sleep(0)

    async def _catch_up(self, pod: Pod) -> None:
        live = self._context.cluster.runtime_classes.get(pod.spec.runtime_class)
        if live is None:
            return
        if conflict := selector_conflict(pod.spec.node_selector, live):
            message = f"{conflict}. A node selector cannot be changed: the pod must be recreated."
            self._context.events.record(pod, "RuntimeClassConflict", message, warning=True)
            return
        tolerations = caught_up_tolerations(pod.spec.tolerations, live)
        if tolerations == pod.spec.tolerations:
            return
        patch = narrowing_patch(pod, replace(pod.spec, tolerations=tolerations))
        try:
            await self._context.writer.patch_pod("tolerations", pod, patch, MERGE_PATCH)
        except KubeError as error:
            self._patch_failed(pod, error)

    def _patch_failed(self, pod: Pod, error: KubeError) -> None:
        if pod.uid in self._pending.get(pod.spec.runtime_class, ()):
            failures = self._failures[pod.uid] = self._failures.get(pod.uid, 0) + 1
            self._to_check.add(pod.uid, delay=retry_delay(failures, error))
        if not isinstance(error, Conflict | NotFound):
            message = f"The tolerations of RuntimeClass {pod.spec.runtime_class} could not be added: {error}"
            self._context.events.record(pod, "TolerationsNotAdded", message, warning=True)
