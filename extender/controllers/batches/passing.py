"""Whether a batch may go past a pod that it does not place, and which nodes it must then leave alone."""

from extender.controllers.context import Context
from extender.controllers.pending.registry import PendingPods
from extender.model.pod import Pod
from extender.scheduling.batches.eligibility import can_judge_fully
from extender.scheduling.batches.queue import Queue, Queued
from extender.scheduling.diagnosis import diagnose
from extender.scheduling.placement import Concerns, Placement, unchecked, warm_up
from extender.scheduling.preemption.plan import can_preempt
from extender.util.steps import Steps

WAKING_SECONDS = 1.0
"""Room that came free this recently may have woken a pod after the scheduler took the current one."""
QUEUED_SECONDS = 60.0
"""A pod that was woken this long ago may still be queued behind the current one."""


class Passing:
    """For one batch."""

    def __init__(
        self, context: Context, pending: PendingPods, queue: Queue, current: Queued, *, swamped: bool
    ) -> None:
        self._swamped = swamped
        self._context, self._pending, self._queue, self._current = context, pending, queue, current
        self._began = context.clock.now()
        self._verdicts: dict[object, tuple[Queued, bool]] = {}
        """For pods that are alike. It keeps the first alive, on which their likeness rests."""
        self._placeless: set[object] = set()
        """The keys of those verdicts that a placement can overturn."""
        self._ties: dict[object, Concerns] = {}
        self._contested: set[str] = set()
        self._any_passed = False

    def __contains__(self, node: object) -> bool:
        """Whether a pod that we passed may want the node."""
        opened = self._any_passed and self._queue.opened_at(str(node)) > self._began
        return opened or node in self._contested

    def note_passed(self) -> None:
        self._any_passed = True

    def note_placed(self) -> None:
        while self._placeless:
            del self._verdicts[self._placeless.pop()]

    def is_tied_to(self, pod: Pod) -> bool:
        """Whether a rule ties the pod to one that fits somewhere, and that the batch passed all the same."""
        if not self._ties:
            return False
        own = Concerns(pod, self._context.store, self._context.settings.in_full_mode())
        return any(map(own.shares_rule_with, self._ties.values()))

    def may_pass(self, queued: Queued) -> Steps[bool]:
        self._any_passed = True
        # The scheduler would have taken it first, so it is not ready to be taken.
        overtaken = queued.rank < self._current.rank
        if queued.untried and overtaken and queued.rank[1] < self._current.rank[1]:
            return True
        alike = queued.pod.likeness, queued.pod.nominated_node, queued.untried, overtaken
        if alike not in self._verdicts:
            steps = self._has_no_place(queued) if queued.untried else self._leave_room(queued, overtaken)
            self._verdicts[alike] = queued, (yield from steps)
            if queued.untried:
                self._placeless.add(alike)
        if self._verdicts[alike][1]:
            return True
        return self._swamped and queued.untried and self._set_node_aside(queued.pod)

    def _set_node_aside(self, pod: Pod) -> bool:
        """One pod that needs the scheduler must not make all those behind it starve too."""
        store, settings = self._context.store, self._context.settings
        placement = Placement.of(pod, store, settings)
        if placement.everywhere or pod.spec.outsized or unchecked(pod, store):
            return False
        spare = self._pending.chooser.sample(placement, 1, frozenset(self._contested))
        self._contested.update(spare)
        if placement.topology_keys and pod.likeness not in self._ties:
            self._ties[pod.likeness] = Concerns(pod, store, settings.in_full_mode())
        return bool(spare)

    def _has_no_place(self, queued: Queued) -> Steps[bool]:
        """Whether the pod fits nowhere, and could not make room by evicting."""
        store = self._context.store
        if not can_judge_fully(queued.pod, store):
            return False
        found = yield from diagnose(queued.pod, store, self._context.settings, self._pending.chooser.verdicts)
        return not found.fitting and not (found.resolvable and can_preempt(queued.pod, store))

    def _leave_room(self, queued: Queued, overtaken: bool) -> Steps[bool]:
        """For a pod that was refused before: sets aside new room that it fits. False if that won't do."""
        store, settings = self._context.store, self._context.settings
        opened = self._queue.opened_since(self._began - (WAKING_SECONDS if overtaken else QUEUED_SECONDS))
        if not opened:
            return True
        yield from warm_up(queued.pod, store, settings)
        placement = Placement.of(queued.pod, store, settings)
        fitting = yield from self._pending.chooser.fitting_among(placement, opened)
        self._contested.update(fitting)
        return not (fitting and placement.topology_keys)  # a pod on another node could spoil it too
