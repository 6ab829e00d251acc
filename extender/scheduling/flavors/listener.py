"""Keeps the backlog up to date with the cluster. A change only leaves a note; the planner does the work."""

from collections.abc import Callable
from functools import partial
from itertools import chain

from extender.cluster.view import View
from extender.config import Settings
from extender.model.device_claim import DeviceClaim
from extender.model.kinds import FLAVORS, KINDS, NODES, PODS, AnyKind, Record
from extender.model.node import Node
from extender.model.pod import Pod
from extender.scheduling.flavors.backlog import Backlog
from extender.scheduling.flavors.choice import awaits_flavor, was_released
from extender.scheduling.flavors.groups import GroupFlavors
from extender.scheduling.flavors.rounds import Event
from extender.scheduling.triggers import Edit


class BacklogListener:
    """Listens to the view for as long as the view lives."""

    def __init__(self, backlog: Backlog, view: View, settings: Settings) -> None:
        self._view, self._settings = view, settings
        self._backlog, self._rounds, self._assumed = backlog, backlog.rounds, backlog.room.assumed
        self.on_note: Callable[[], object] = lambda: None
        """Called after each change that concerned the backlog."""
        self.groups = GroupFlavors(view, on_change=self._group_changed)
        view.subscribe(PODS, self._pod_changed)
        view.subscribe(NODES, self._node_changed)
        for kind in KINDS:
            if kind not in (PODS, NODES):
                view.subscribe(kind, partial(self._edited, kind))
        for pod in chain(*(view.residents(node).values() for node in view.nodes), view.pending()):
            self._pod_changed(None, pod)

    def _concerns_us(self, pod: Pod) -> bool:
        if pod.node or pod.terminating or pod.spec.scheduler not in self._settings.scheduler_names:
            return False
        return awaits_flavor(pod) or was_released(pod, self._view, self._settings)

    def _pod_changed(self, before: Pod | None, after: Pod | None) -> None:
        backlog = self._backlog
        if (before and before.annotations) or (after and after.annotations):
            self.groups.pod_changed(before, after)
            backlog.overtaking.pod_changed(before, after)
        ours = after if after and self._concerns_us(after) else None
        if not (backlog.tracked or ours):
            return
        if (before.footprint if before else "") != (after.footprint if after else ""):
            self._footprint_changed(before, after)
        if before and not (ours and awaits_flavor(ours) and ours.membership == before.membership):
            backlog.releases.end(before)
        if ours:
            backlog.track(ours)
        elif before and before.uid in backlog.tracked:
            backlog.untrack(before)
        if before and before.membership and awaits_flavor(before):
            backlog.look_again_at(before.membership.group)
        self.on_note()

    def _group_changed(self, group: str) -> None:
        self._backlog.look_again_at(group)
        self.on_note()

    def _footprint_changed(self, before: Pod | None, after: Pod | None) -> None:
        if before and (left := before.node or before.nominated_node):
            self._rounds.room_freed(left)
        if after and (taken := after.node or after.nominated_node):
            self._assumed.disturb(taken)
            if self._backlog.queue.waits_for_arrival(after):
                self._rounds.step(Event.CLUSTER_CHANGED)

    def _node_changed(self, before: Node | None, after: Node | None) -> None:
        if self._backlog.tracked and (node := after or before):
            self._assumed.disturb(node.key)
            self._rounds.room_freed(node.key)
            self.on_note()

    def _edited(self, kind: AnyKind, before: Record | None, after: Record | None) -> None:
        backlog, record = self._backlog, after or before
        if not backlog.tracked:
            return
        if isinstance(after, DeviceClaim) and after.allocation:
            for node in (each for each in after.allocation.reaches if isinstance(each, str)):
                self._assumed.disturb(node)
        if kind is FLAVORS and after:  # its labels may show that a pod was never released into it
            for pod in [each for each in backlog.tracked.values() if not self._concerns_us(each)]:
                backlog.untrack(pod)
        if kind is FLAVORS or record is None:
            self._rounds.step(Event.RULES_CHANGED)
        elif backlog.queue.wake_index.waits_for(Edit(kind, record.key)):
            self._assumed.disturb_all()
            self._rounds.step(Event.RULES_CHANGED)
        elif backlog.queue.wake_index.waits_for(Edit(kind)):
            self._rounds.step(Event.CLUSTER_CHANGED)
        self.on_note()
