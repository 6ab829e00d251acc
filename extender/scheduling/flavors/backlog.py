"""The pods that await a flavor or a node in one, kept up to date with the cluster.

Outside a trial, a pod is queued, or assumed on a node, or neither; never both. It is assumed from the moment
of the decision, so the order of the patches does not matter. Everything here is rebuilt from the pods after a
restart. A change only leaves a note, at a cost that does not depend on how many pods wait; the planner does
the work.
"""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import chain

from extender.cluster.view import View
from extender.config import Settings
from extender.model.kinds import FLAVORS, KINDS, NODES, PODS, AnyKind, Record
from extender.model.node import Node
from extender.model.pod import Pod
from extender.scheduling.flavors.choice import FlavorChoice, awaits_flavor, was_released
from extender.scheduling.flavors.groups import GroupFlavors
from extender.scheduling.flavors.overtaking import Overtaking
from extender.scheduling.flavors.queue import GateQueue, Line
from extender.scheduling.flavors.releases import Decision, Releases
from extender.scheduling.flavors.room import Room
from extender.scheduling.placement import triggers_of
from extender.scheduling.preemption.plan import READS
from extender.scheduling.triggers import Arrival, Departure, Edit, Trigger
from extender.util.steps import Steps

_NOT_TRIED_YET = ("", "Scheduling is blocked due to non-empty scheduling gates")


class Backlog:
    """Listens to the view for as long as the view lives."""

    def __init__(self, view: View, settings: Settings) -> None:
        self._view = view
        self._settings = settings
        self.queue = GateQueue(self._triggers_of)
        self.room = Room(view, settings)
        self._assumed = self.room.assumed
        self.overtaking = Overtaking(self.room.view, settings)
        self.releases = Releases()
        self.tracked: dict[str, Pod] = {}
        """By UID, the pending pods that await a flavor or have one."""
        self._refused: set[str] = set()
        self._written_off: set[str] = set()
        self.untold: set[str] = set()
        self._freed: set[str] = set()
        """Nodes that may have gained room since the parked pods were last judged."""
        self.rules_changed = False
        self._gave_way_up_to = -1
        self.round_due = False
        self.changed = False
        self.times_parked = 0
        self.on_note: Callable[[], object] = lambda: None
        """Called after each change that concerned us."""
        self.groups = GroupFlavors(view, on_change=self._look_again_at)
        view.subscribe(PODS, self._pod_changed)
        view.subscribe(NODES, self._node_changed)
        for kind in KINDS:
            if kind not in (PODS, NODES):
                view.subscribe(kind, partial(self._edited, kind))
        for pod in chain(*(view.residents(node).values() for node in view.nodes), view.pending()):
            self._pod_changed(None, pod)

    @property
    def waiting(self) -> int:
        return self.queue.gated

    @property
    def has_work(self) -> bool:
        stirred = self.queue.first() or self.untold or self.round_due or self.rules_changed
        return bool(self.releases.due or (self.waiting and stirred))

    @property
    def outdated(self) -> bool:
        """Something happened that may let a parked pod fit."""
        return self.changed and self.queue.any_parked and not self.round_due

    def reconsider(self) -> None:
        """Have the planner look at the parked pods again."""
        self.round_due, self._gave_way_up_to = True, -1

    def retry(self, pod: Pod) -> None:
        """Decide again about a pod whose patch failed."""
        self.track(self.tracked[pod.uid])

    def withdraw(self, pod: Pod) -> None:
        """Until it changes or is retried, neither the pod nor those held behind it take or ask for room."""
        for each in (pod, *(held.pod for held in self.releases.behind(pod))):
            self.queue.take(each.uid)
            self._free_room(each.uid)

    def review(self) -> None:
        """To be called now and then.

        A pod that the scheduler was refusing at two calls in a row, although we see room for it, is stuck
        on something that we do not model. It stops counting.
        """
        assumed = self._assumed.pods.keys() - self.room.trial.keys() - self.room.debits.keys()
        refused = {uid for uid in assumed if self.tracked[uid].scheduling_failure not in _NOT_TRIED_YET}
        for uid in refused & self._refused:
            self._written_off.add(uid)
            self._free_room(uid)
        self._refused = refused
        self._assumed.disturb_all()
        self.changed = True

    def repeat_reasons(self) -> None:
        self.untold.update(self.tracked)

    def why_parked(self, uid: str) -> Decision | None:
        pod = self.queue.get(uid)
        choice = self.queue.line_of(pod).choice if pod else None
        return Decision(pod, choice) if pod and choice else None

    def start_round(self) -> None:
        self.changed = self.rules_changed = self.round_due = False
        self._freed.clear()
        self.queue.unpark()

    def gives_way(self, pod: Pod, nodes: Collection[str]) -> bool:
        """Calls a round if the room may have come free since a pod ahead of this one was parked.

        The pods that are queued give way once between them, since in a busy cluster something has always
        just come free.
        """
        gave_way = self.queue.rank_of(pod).first_version <= self._gave_way_up_to
        if gave_way or not (self.changed and self.queue.first_is_overtaking):
            return False
        if self._freed.isdisjoint(nodes) and Departure not in self.queue.line_of(pod).triggers:
            return False
        self.round_due, self._gave_way_up_to = True, self.queue.newest_version
        return True

    def keep_room(self, pods: Sequence[Pod]) -> None:
        self.changed |= bool(self.room.trial) and Arrival in self.queue.awaited
        self.room.trial.clear()
        for pod in pods:
            self.queue.take(pod.uid)

    def _free_room(self, uid: str) -> None:
        if pod := self.room.forget(uid):
            self._note_freed(pod.node)

    def _note_freed(self, node: str) -> None:
        self.changed = True
        if self.queue.any_parked:
            self._freed.add(node)

    def park(self, line: Line, choice: FlavorChoice | None) -> None:
        self.queue.set_parked(line, True)
        self.times_parked += 1
        if choice != line.choice:
            line.choice = choice
            self.untold.update(rank.uid for rank in line.ranks)

    def requeue_displaced(self) -> Steps[None]:
        for assumed in self.room.displaced():
            if assumed and assumed.uid in self.room.trial:
                self.room.forget(assumed.uid)
            elif assumed:
                self._free_room(assumed.uid)
                pod = self.tracked[assumed.uid]
                self.queue.put(assumed.on("") if awaits_flavor(pod) else pod)  # its patch is on the way
            yield

    def _triggers_of(self, pod: Pod) -> Collection[Trigger]:
        preempts = any(each.room_by_preemption for each in self._settings.flavors)
        return triggers_of(pod, self._view, self._settings) | {Edit(kind) for kind in READS if preempts}

    def _concerns_us(self, pod: Pod) -> bool:
        if pod.node or pod.terminating or pod.spec.scheduler not in self._settings.scheduler_names:
            return False
        return awaits_flavor(pod) or was_released(pod, self._view, self._settings)

    def _pod_changed(self, before: Pod | None, after: Pod | None) -> None:
        if (before and before.annotations) or (after and after.annotations):
            self.groups.pod_changed(before, after)
            self.overtaking.pod_changed(before, after)
        concerned = after if after and self._concerns_us(after) else None
        if not (self.tracked or concerned):
            return
        if (before.footprint if before else "") != (after.footprint if after else ""):
            self._footprint_changed(before, after)
        if before and not (
            concerned and awaits_flavor(concerned) and concerned.membership == before.membership
        ):
            self.releases.end(before)
        if concerned:
            self.tracked[concerned.uid] = concerned
            self.track(concerned)
        elif before and before.uid in self.tracked:
            self._untrack(before)
        if before and before.membership and awaits_flavor(before):
            self._look_again_at(before.membership.group)
        self.on_note()

    def _untrack(self, pod: Pod) -> None:
        del self.tracked[pod.uid]
        self.queue.forget(pod.uid)
        self._free_room(pod.uid)
        self.untold.discard(pod.uid)
        self._written_off.discard(pod.uid)
        if not self.tracked:
            self.room.chooser.verdicts.clear()

    def _look_again_at(self, group: str) -> None:
        if line := self.queue.lines.get(group):
            self.queue.set_parked(line, False)
            self.on_note()
        else:
            self.changed |= self.overtaking.open(group)

    def _footprint_changed(self, before: Pod | None, after: Pod | None) -> None:
        if before and (left := before.node or before.nominated_node):
            self._note_freed(left)
        if after and (taken := after.node or after.nominated_node):
            self._assumed.disturb(taken)
            self.changed |= Arrival in self.queue.awaited

    def _node_changed(self, before: Node | None, after: Node | None) -> None:
        if self.tracked and (node := after or before):
            self._assumed.disturb(node.key)
            self._note_freed(node.key)
            self.on_note()

    def _edited(self, kind: AnyKind, before: Record | None, after: Record | None) -> None:
        if not self.tracked:
            return
        record = after or before
        if kind is FLAVORS and after:  # its labels may show that a pod was never released into it
            for pod in [each for each in self.tracked.values() if not self._concerns_us(each)]:
                self._untrack(pod)
        if kind is FLAVORS or record is None:
            self.rules_changed = True
        elif Edit(kind, record.key) in self.queue.awaited:
            self._assumed.disturb_all()
            self.rules_changed = True
        elif Edit(kind) in self.queue.awaited:
            self.changed = True
        self.on_note()

    def track(self, pod: Pod) -> None:
        if awaits_flavor(pod):
            held = (each.pod for each in self.releases.call_off(pod))
            for each in (pod, *(other for other in held if self.tracked.get(other.uid) is other)):
                self._free_room(each.uid)
                self.queue.put(each)
                self.untold.add(each.uid)
            if pod.membership:
                self._look_again_at(pod.membership.group)
        elif pod.nominated_node or pod.uid in self._written_off:  # a nomination takes room by itself
            self.withdraw(pod)
        elif pod.uid in self.room.trial or not _assumed_as_is(self._assumed.pods.get(pod.uid), pod):
            self._free_room(pod.uid)
            self.queue.put(pod)


def _assumed_as_is(assumed: Pod | None, pod: Pod) -> bool:
    return assumed is not None and _demands(assumed) == _demands(pod)


def _demands(pod: Pod) -> object:
    return pod.labels, pod.requests, pod.spec.node_selector, pod.spec.node_affinity, pod.spec.tolerations
