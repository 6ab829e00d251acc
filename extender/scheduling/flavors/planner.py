"""Decides, one pod at a time and in order, who gets which flavor: for the controller and `explain` alike.

A pod is queued, or assumed on a node, or neither; never both. It is assumed from the moment of the
decision, so the order of the patches does not matter. Everything here is rebuilt from the pods after a
restart. A change only leaves a note, at a cost that does not depend on how many pods wait; `plan` does
the work.
"""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from extender.cluster.view import View
from extender.config import Settings
from extender.model.kinds import FLAVORS, KINDS, NODES, PODS, AnyKind, Record
from extender.model.node import Node
from extender.model.pod import Pod
from extender.scheduling.choice import NodeChooser
from extender.scheduling.flavors.assumed import AssumedPods
from extender.scheduling.flavors.choice import (
    FlavorChoice,
    awaits_flavor,
    choose_flavor,
    nodes_to_score,
    was_released,
)
from extender.scheduling.flavors.queue import GateQueue, Group
from extender.scheduling.placement import triggers_of
from extender.scheduling.triggers import Arrival, Departure, Edit
from extender.util.steps import Steps

UNREADABLE = "ResourceFlavors cannot be read at the moment"
_NOT_TRIED_YET = ("", "Scheduling is blocked due to non-empty scheduling gates")


class Decision(NamedTuple):
    """Release the pod, or if the choice has no flavor, tell it why it waits."""

    pod: Pod
    choice: FlavorChoice


class FlavorPlanner:
    """Listens to the view for as long as the view lives."""

    def __init__(self, view: View, settings: Settings) -> None:
        self._view = view
        self._settings = settings
        self._queue = GateQueue(partial(triggers_of, view=view, settings=settings))
        self._assumed = AssumedPods(view, settings)
        self._chooser = NodeChooser(self._assumed.view, settings)
        self._tracked: dict[str, Pod] = {}
        """By UID, the pending pods that await a flavor or have one."""
        self._refused: set[str] = set()
        self._written_off: set[str] = set()
        self._untold: set[str] = set()
        self._freed: set[str] = set()
        """Nodes that may have gained room since the parked pods were last judged."""
        self._flavors_readable = True
        self._rules_changed = False
        self._gave_way = ""
        self._round_due = False
        self._changed = False
        self.on_note: Callable[[], object] = lambda: None
        """Called after each change that concerned us."""
        view.subscribe(PODS, self._pod_changed)
        view.subscribe(NODES, self._node_changed)
        for kind in KINDS:
            if kind not in (PODS, NODES):
                view.subscribe(kind, partial(self._edited, kind))
        for pod in view.pending():
            self._pod_changed(None, pod)

    @property
    def waiting(self) -> int:
        return self._queue.gated

    @property
    def has_work(self) -> bool:
        return self.waiting > 0 and bool(
            self._queue.first() or self._untold or self._round_due or self._rules_changed
        )

    @property
    def outdated(self) -> bool:
        """Something happened that may let a parked pod fit."""
        return self._changed and self._queue.any_parked and not self._round_due

    def set_flavors_readable(self, readable: bool) -> None:
        self._rules_changed |= readable != self._flavors_readable
        self._flavors_readable = readable

    def reconsider(self) -> None:
        """Have `plan` look at the parked pods again."""
        self._round_due = True

    def retry(self, pod: Pod) -> None:
        """Decide again about a pod whose patch failed."""
        self._track(self._tracked[pod.uid])

    def withdraw(self, uid: str) -> None:
        """The pod neither takes room nor asks for any, until it changes or is retried."""
        self._queue.take(uid)
        self._free_room(uid)

    def review(self) -> None:
        """To be called now and then.

        A pod that the scheduler was refusing at two calls in a row, although we see room for it, is stuck
        on something that we do not model. It stops counting.
        """
        refused = {u for u in self._assumed.pods if self._tracked[u].scheduling_failure not in _NOT_TRIED_YET}
        for uid in refused & self._refused:
            self._written_off.add(uid)
            self._free_room(uid)
        self._refused = refused
        self._assumed.disturb_all()
        self._changed = True

    def repeat_reasons(self) -> None:
        self._untold.update(self._tracked)

    def plan(self) -> Iterator[Decision | None]:
        """In short steps, between which the view may change, until every pod is released or parked."""
        while self.has_work:
            if self._round_due or self._rules_changed:
                self._start_round()
            yield from self._requeue_displaced()
            if pod := self._queue.first():
                yield from self._serve(pod) if awaits_flavor(pod) else self._find_room(pod)
            elif self._untold:
                yield self._why_parked(self._untold.pop())
            yield None

    def _why_parked(self, uid: str) -> Decision | None:
        pod = self._queue.get(uid)
        choice = self._queue.group_of(pod).choice if pod else None
        return Decision(pod, choice) if pod and choice else None

    def _start_round(self) -> None:
        self._changed = self._rules_changed = self._round_due = False
        self._freed.clear()
        self._queue.unpark()

    def _serve(self, pod: Pod) -> Iterator[Decision | None]:
        choice = yield from self._choose(pod)
        revision = self._assumed.view.revision
        yield from self._requeue_displaced()
        if self._queue.first() is not pod or self._rules_changed:
            return
        if choice.released is None:
            self._park(self._queue.group_of(pod), choice)
            return
        if choice.node:
            if revision != self._assumed.view.revision and not self._assumed.fits(
                choice.released, choice.node
            ):
                return
            if self._must_give_way(pod, choice.node):
                self._gave_way = pod.uid
                self.reconsider()
                return
            self._assume(choice.released, choice.node, choice.topology_keys)
        self._queue.take(pod.uid)
        yield Decision(pod, choice)

    def _choose(self, pod: Pod) -> Steps[FlavorChoice]:
        flavors = self._settings.flavors
        # Passing over a flavor that we merely cannot see would be a choice that cannot be undone.
        known = flavors if self._flavors_readable else list(takewhile(lambda each: each.inline, flavors))
        choice = yield from choose_flavor(pod, self._assumed.view, self._settings, known, self._chooser)
        if choice.released is None and len(known) < len(flavors):
            choice.passed_over[flavors[len(known)].name] = UNREADABLE
        return choice

    def _must_give_way(self, pod: Pod, node: str) -> bool:
        """Whether the room may have come free since a pod ahead of this one was parked.

        A pod gives way only once, since in a busy cluster something has always just come free.
        """
        if not (self._changed and self._queue.first_is_overtaking) or self._gave_way == pod.uid:
            return False
        return node in self._freed or any(
            isinstance(t, Departure) for t in self._queue.group_of(pod).triggers
        )

    def _find_room(self, pod: Pod) -> Steps[None]:
        found = yield from self._chooser.choose(pod, sample=nodes_to_score(self._view))
        if self._queue.get(pod.uid) is not pod:
            return
        if found.node:
            self._queue.take(pod.uid)
            self._assume(pod, found.node, found.topology_keys)
        else:
            self._queue.park(self._queue.group_of(pod))

    def _assume(self, pod: Pod, node: str, topology_keys: Collection[str]) -> None:
        self._assumed.assume(pod, node, topology_keys)
        self._changed |= Arrival in self._queue.awaited

    def _free_room(self, uid: str) -> None:
        if pod := self._assumed.forget(uid):
            self._note_freed(pod.node)

    def _note_freed(self, node: str) -> None:
        self._changed = True
        if self._queue.any_parked:
            self._freed.add(node)

    def _park(self, group: Group, choice: FlavorChoice) -> None:
        self._queue.park(group)
        if choice != group.choice:
            group.choice = choice
            self._untold.update(rank.uid for rank in group.ranks)

    def _requeue_displaced(self) -> Steps[None]:
        for assumed in self._assumed.displaced():
            if assumed:
                self._free_room(assumed.uid)
                pod = self._tracked[assumed.uid]
                self._queue.put(pod if was_released(pod) else assumed.on(""))  # its patch is on the way
            yield

    def _concerns_us(self, pod: Pod) -> bool:
        ours = awaits_flavor(pod) and not pod.node and pod.spec.scheduler in self._settings.scheduler_names
        return ours or was_released(pod)

    def _pod_changed(self, before: Pod | None, after: Pod | None) -> None:
        concerned = after if after and self._concerns_us(after) else None
        if not (self._tracked or concerned):
            return
        if (before.footprint if before else "") != (after.footprint if after else ""):
            self._footprint_changed(before, after)
        if concerned:
            self._tracked[concerned.uid] = concerned
            self._track(concerned)
        elif before and self._tracked.pop(before.uid, None):
            self._queue.forget(before.uid)
            self._free_room(before.uid)
            self._untold.discard(before.uid)
            self._written_off.discard(before.uid)
            if not self._tracked:
                self._chooser.verdicts.clear()
        self.on_note()

    def _footprint_changed(self, before: Pod | None, after: Pod | None) -> None:
        if before and (left := before.node or before.nominated_node):
            self._note_freed(left)
        if after and (taken := after.node or after.nominated_node):
            self._assumed.disturb(taken)
            self._changed |= Arrival in self._queue.awaited

    def _node_changed(self, before: Node | None, after: Node | None) -> None:
        if self._tracked and (node := after or before):
            self._assumed.disturb(node.key)
            self._note_freed(node.key)
            self.on_note()

    def _edited(self, kind: AnyKind, before: Record | None, after: Record | None) -> None:
        if not self._tracked:
            return
        record = after or before
        if kind is FLAVORS or record is None:
            self._rules_changed = True
        elif Edit(kind, record.key) in self._queue.awaited:
            self._assumed.disturb_all()
            self._rules_changed = True
        elif Edit(kind) in self._queue.awaited:
            self._changed = True
        self.on_note()

    def _track(self, pod: Pod) -> None:
        if awaits_flavor(pod):
            self._free_room(pod.uid)
            self._queue.put(pod)
            self._untold.add(pod.uid)
        elif pod.nominated_node or pod.uid in self._written_off:  # a nomination takes room by itself
            self.withdraw(pod.uid)
        elif not _assumed_as_is(self._assumed.pods.get(pod.uid), pod):
            self._free_room(pod.uid)
            self._queue.put(pod)


def _assumed_as_is(assumed: Pod | None, pod: Pod) -> bool:
    return assumed is not None and _demands(assumed) == _demands(pod)


def _demands(pod: Pod) -> object:
    return pod.labels, pod.requests, pod.spec.node_selector, pod.spec.node_affinity, pod.spec.tolerations
