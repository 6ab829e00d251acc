"""Gives each pod with our scheduling gate a flavor, and tells those that wait why."""

import asyncio
import logging
import time

from extender.config import kinds_needed
from extender.controllers.backoff import retry_delay
from extender.controllers.context import Context
from extender.kube.client import MERGE_PATCH
from extender.kube.errors import Conflict, KubeError, NotFound
from extender.kube.events import REPEAT_AFTER
from extender.model.flavor import Flavor
from extender.model.kinds import FLAVORS, Record
from extender.model.pod import FLAVOR, Pod
from extender.runtime import metrics
from extender.scheduling.flavors.narrowing import narrowing_patch
from extender.scheduling.flavors.planner import GatePlanner, Release, Wait
from extender.util.pacing import paced
from extender.util.workqueue import WorkQueue

log = logging.getLogger(__name__)

CONCURRENT_PATCHES = 16
FAILURES_WITH_ROOM = 5
"""A pod keeps its room through this many failed patches, about three seconds, and then lets others by."""
MIN_REST, MAX_REST, REST_PER_WORK = 0.05, 10.0, 9
"""Between rounds over the parked pods, so that however busy the cluster is they take a tenth of our time."""
REVIEW_SECONDS = 30.0
FLAVORS_POLL = 0.25


class Gates:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._planner = GatePlanner(context.cluster, context.settings)
        self._reads_flavors = FLAVORS in kinds_needed(context.settings)
        self._work, self._outdated, self._idle = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._rest_until = 0.0
        self._slots = asyncio.Semaphore(CONCURRENT_PATCHES)
        self._retries = WorkQueue()
        self._failed: dict[str, tuple[Pod, int]] = {}
        """By UID, the version whose patch failed, and how often in a row."""
        self._warnings: dict[str, str | None] = {
            flavor.name: None for flavor in context.settings.flavors if not flavor.inline
        }
        context.cluster.listeners.append(self._observe)
        metrics.GATED_PODS.set_function(lambda: self._planner.waiting)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for chore in (self._start_rounds, self._retry, self._review, self._follow_flavors):
                tasks.create_task(chore())
            while True:
                self._work.clear()
                self._signal()
                self._idle.set()
                await self._work.wait()
                self._idle.clear()
                await self._context.until_writable()
                await self._carry_out_plan(tasks)

    def _observe(self, before: Record | None, after: Record | None) -> None:
        if self._planner.observe(before, after):
            self._signal()
        if isinstance(after, Flavor) and after.key in self._warnings:
            if after.warning not in (None, self._warnings[after.key]):
                log.warning("%s", after.warning)
            self._warnings[after.key] = after.warning

    def _signal(self) -> None:
        if self._planner.has_work:
            self._work.set()
        if self._planner.outdated:
            self._outdated.set()

    async def _carry_out_plan(self, tasks: asyncio.TaskGroup) -> None:
        self._check_flavors()
        resumed, spent = time.monotonic(), 0.0
        async for action in paced(self._planner.plan()):
            spent += time.monotonic() - resumed
            if isinstance(action, Release):
                await self._slots.acquire()
                tasks.create_task(self._release(action))
                spent = 0.0
            elif isinstance(action, Wait):
                message = f"No flavor suits the pod. {action.reason}"
                self._context.events.record(action.pod, "NoFlavor", message, warning=True)
            if not self._context.may_write():
                return
            resumed = time.monotonic()
        now = time.monotonic()
        self._rest_until = min(max(self._rest_until, now) + spent * REST_PER_WORK, now + MAX_REST)

    async def _release(self, release: Release) -> None:
        pod, released = release
        try:
            if self._context.may_write():
                patch = narrowing_patch(pod, released.spec, {FLAVOR: released.annotations[FLAVOR]})
                await self._context.writer.patch_pod("gates", pod, patch, MERGE_PATCH)
                self._failed.pop(pod.uid, None)
            else:
                self._decide_again(pod)
        except KubeError as error:
            self._patch_failed(release, error)
        finally:
            self._slots.release()

    def _patch_failed(self, release: Release, error: KubeError) -> None:
        pod = release.pod
        failures = self._failed.get(pod.uid, (pod, 0))[1] + 1
        self._failed[pod.uid] = pod, failures
        self._retries.add(pod.uid, delay=retry_delay(failures, error))
        if failures > FAILURES_WITH_ROOM and self._is_current(pod):
            self._planner.withdraw(pod.uid)
            self._signal()
        if not isinstance(error, Conflict | NotFound):
            message = f"Flavor {release.released.annotations[FLAVOR]} could not be applied: {error}"
            self._context.events.record(pod, "FlavorNotApplied", message, warning=True)

    async def _retry(self) -> None:
        while True:
            uid = await self._retries.next()
            if uid in self._failed and not self._decide_again(self._failed[uid][0]):
                del self._failed[uid]

    def _decide_again(self, pod: Pod) -> bool:
        """A newer version of the pod has been queued already, by its own event."""
        if current := self._is_current(pod):
            self._planner.retry(pod)
            self._signal()
        return current

    def _is_current(self, pod: Pod) -> bool:
        known = self._context.cluster.current(pod.key, pod.uid)
        return known is not None and known.version == pod.version

    async def _start_rounds(self) -> None:
        while True:
            await self._outdated.wait()
            await self._idle.wait()  # or the back of a long queue would never be reached
            await asyncio.sleep(max(MIN_REST, self._rest_until - time.monotonic()))
            self._outdated.clear()
            if self._planner.outdated:
                self._planner.reconsider()
                self._signal()

    async def _review(self) -> None:
        told_at = time.monotonic()
        while True:
            await asyncio.sleep(REVIEW_SECONDS)
            self._planner.review()
            for uid in self._failed.keys() - self._context.cluster.occupancy.pending.keys():
                del self._failed[uid]
            if time.monotonic() - told_at > REPEAT_AFTER:  # the API server lets Events expire
                told_at = time.monotonic()
                self._planner.repeat_reasons()
            self._signal()

    async def _follow_flavors(self) -> None:
        while self._reads_flavors:
            self._check_flavors()
            self._signal()
            await asyncio.sleep(FLAVORS_POLL)

    def _check_flavors(self) -> None:
        self._planner.set_flavors_readable(
            not self._reads_flavors or self._context.informers.is_fresh(FLAVORS)
        )
