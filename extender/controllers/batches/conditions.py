"""Sets `PodScheduled` back to True on bound pods.

The scheduler can take a pod from its queue just before it learns that a batch has bound it. That cycle
fails, and the scheduler says so on the pod.
"""

from extender.controllers.context import Context
from extender.kube.errors import Conflict, KubeError, NotFound
from extender.model.kinds import PODS
from extender.model.pod import Pod
from extender.util.workqueue import WorkQueue

CONCURRENT_PATCHES = 4


class ConditionsController:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._queue = WorkQueue(context.clock)
        context.store.subscribe(PODS, self._pod_changed)

    async def run(self) -> None:
        await self._queue.run(self._mend, CONCURRENT_PATCHES)

    def _pod_changed(self, _: Pod | None, after: Pod | None) -> None:
        if after and after.node and after.scheduling_failure and self._is_wrong(after.key):
            self._queue.add(after.key)

    def _is_wrong(self, key: str) -> Pod | None:
        pod = self._context.store.pods.get(key)
        is_ours = pod and pod.spec.scheduler in self._context.schedulers
        return pod if pod and is_ours and pod.node and pod.scheduling_failure else None

    async def _mend(self, key: str) -> None:
        if pod := self._is_wrong(key):
            if not self._context.may_write():  # the leader may yet do it
                self._queue.retry(key)
                return
            try:
                await self._context.writes.mark_scheduled(pod)
            except (Conflict, NotFound):
                pass  # the watch will bring the newer version
            except KubeError as error:
                self._queue.retry(key, asked=error.retry_after)
                return
        self._queue.forget(key)
