"""Carries out the flavor planner's decisions: releases gated pods, and tells those that wait why."""

import asyncio
import logging

from extender.config import kinds_needed
from extender.controllers.context import Context
from extender.kube.errors import Conflict, KubeError, NotFound
from extender.kube.events import REPEAT_AFTER
from extender.model.flavor import Flavor
from extender.model.kinds import FLAVORS
from extender.model.labels import FLAVOR
from extender.model.pod import Pod
from extender.scheduling.flavors.choice import FlavorChoice, awaits_flavor
from extender.scheduling.flavors.groups import INCOMPLETE, GroupProblem
from extender.scheduling.flavors.planner import FlavorPlanner
from extender.util import metrics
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
GATHER_SECONDS = 1.0
"""Every group is incomplete while its pods are being created, which is worth no Event."""


class FlavorController:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._clock = context.clock
        self._planner = FlavorPlanner(context.store, context.settings)
        self._backlog = self._planner.backlog
        self._planner.listener.on_note = self._signal
        self._reads_flavors = FLAVORS in kinds_needed(context.settings)
        self._work, self._outdated, self._idle = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._rest_until = 0.0
        self._slots = asyncio.Semaphore(CONCURRENT_PATCHES)
        self._retries = WorkQueue(context.clock)
        self._failed: dict[str, Pod] = {}
        """By UID, the version whose patch failed."""
        self._reports = WorkQueue(context.clock)
        self._problems: dict[str, GroupProblem] = {}
        """By UID, what is yet to be reported."""
        context.store.subscribe(FLAVORS, self._warn_of)
        metrics.GATED_PODS.set_function(lambda: self._backlog.queue.gated)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._retries.run(self._retry))
            tasks.create_task(self._reports.run(self._report))
            for chore in (self._start_rounds, self._review, self._follow_flavors):
                tasks.create_task(chore())
            while True:
                self._work.clear()
                self._signal()
                self._idle.set()
                await self._work.wait()
                self._idle.clear()
                await self._context.until_writable()
                await self._carry_out_plan(tasks)

    def _warn_of(self, before: Flavor | None, after: Flavor | None) -> None:
        used = (each.name for each in self._context.settings.flavors if not each.inline)
        if after and after.key in used and after.warning not in (None, before and before.warning):
            log.warning("%s", after.warning)

    def _signal(self) -> None:
        if self._backlog.has_work:
            self._work.set()
        if self._planner.rounds.outdated:
            self._outdated.set()

    async def _carry_out_plan(self, tasks: asyncio.TaskGroup) -> None:
        self._check_flavors()
        self._context.settle_debits()
        resumed, spent, in_vain, parked = self._clock.now(), 0.0, 0.0, self._backlog.queue.times_parked
        async for decision in paced(self._planner.plan(self._clock.wall())):
            spent += self._clock.now() - resumed
            if parked != self._backlog.queue.times_parked:
                in_vain, spent, parked = in_vain + spent, 0.0, self._backlog.queue.times_parked
            if decision and decision.choice.released:
                self._problems.pop(decision.pod.uid, None)
                await self._slots.acquire()
                tasks.create_task(self._release(decision.pod, decision.choice.released))
                spent = 0.0
            elif decision:
                self._tell(decision.pod, decision.choice)
            if not self._context.may_write():
                return
            resumed = self._clock.now()
        now = self._clock.now()
        self._rest_until = min(max(self._rest_until, now) + in_vain * REST_PER_WORK, now + MAX_REST)

    def _tell(self, pod: Pod, choice: FlavorChoice) -> None:
        if choice.problem:
            self._problems[pod.uid] = choice.problem
            self._reports.add(pod.uid, delay=GATHER_SECONDS)
            return
        self._problems.pop(pod.uid, None)
        whom = f"the group {pod.membership.group}" if pod.membership else "the pod"
        message = f"No flavor suits {whom}. {choice.reasons}"
        self._context.events.record(pod, "NoFlavor", message, warning=True)

    async def _report(self, uid: str) -> None:
        problem, pod = self._problems.pop(uid, None), self._context.store.pending_pod(uid)
        if problem and pod and awaits_flavor(pod):
            message = f"The pod stays gated: {problem.message}"
            self._context.events.record(pod, problem.reason, message, warning=problem.reason != INCOMPLETE)

    async def _release(self, pod: Pod, released: Pod) -> None:
        flavor = released.annotations[FLAVOR]
        try:
            if self._context.may_write():
                await self._context.writes.narrow("gates", pod, released.spec, {FLAVOR: flavor})
                self._forget_failures(pod.uid)
            else:
                self._decide_again(pod)
        except KubeError as error:
            self._patch_failed(pod, flavor, error)
        finally:
            self._slots.release()

    def _patch_failed(self, pod: Pod, flavor: str, error: KubeError) -> None:
        self._failed[pod.uid] = pod
        if self._retries.retry(pod.uid, asked=error.retry_after) > FAILURES_WITH_ROOM and self._is_current(
            pod
        ):
            self._backlog.withdraw(pod)
            self._signal()
        if not isinstance(error, Conflict | NotFound):
            message = f"Flavor {flavor} could not be applied: {error}"
            self._context.events.record(pod, "FlavorNotApplied", message, warning=True)

    async def _retry(self, uid: str) -> None:
        if uid in self._failed and not self._decide_again(self._failed[uid]):
            self._forget_failures(uid)

    def _forget_failures(self, uid: str) -> None:
        self._failed.pop(uid, None)
        self._retries.forget(uid)

    def _decide_again(self, pod: Pod) -> bool:
        """False if the pod has changed: its own event has then queued it."""
        if current := self._is_current(pod):
            self._backlog.retry(pod)
            self._signal()
        return current

    def _is_current(self, pod: Pod) -> bool:
        known = self._context.store.pending_pod(pod.uid)
        return known is not None and known.version == pod.version

    async def _start_rounds(self) -> None:
        while True:
            await self._outdated.wait()
            await self._idle.wait()  # or the back of a long queue would never be reached
            await self._clock.sleep(max(MIN_REST, self._rest_until - self._clock.now()))
            self._outdated.clear()
            if self._planner.rounds.outdated:
                self._planner.rounds.call()
                self._signal()

    async def _review(self) -> None:
        told_at = self._clock.now()
        while True:
            await self._clock.sleep(REVIEW_SECONDS)
            self._backlog.review()
            for uid in [uid for uid in self._failed if not self._context.store.pending_pod(uid)]:
                self._forget_failures(uid)
            if self._clock.now() - told_at > REPEAT_AFTER:  # the API server lets Events expire
                told_at = self._clock.now()
                self._backlog.untold.update(self._backlog.tracked)
            self._signal()

    async def _follow_flavors(self) -> None:
        while self._reads_flavors:
            self._check_flavors()
            self._signal()
            await self._clock.sleep(FLAVORS_POLL)

    def _check_flavors(self) -> None:
        self._planner.set_flavors_readable(not self._reads_flavors or self._context.cache.is_fresh(FLAVORS))
