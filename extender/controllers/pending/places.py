"""Keeps a free place for the most important pod that waits for it.

Stock tries waiting pods in order, and each sees every node. With us the first pod's sample may miss the
place, and its nomination takes a while. So we nominate it in our own cache at once, and do that before a
less important pod is judged.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from extender.cluster.overlay import Overlay
from extender.cluster.view import View
from extender.controllers.context import Context
from extender.controllers.pending.state import PendingPod, State
from extender.controllers.pending.victims import Victims
from extender.model.pod import Pod
from extender.scheduling.choice import NodeChooser
from extender.scheduling.placement import Concerns, Placement, unchecked
from extender.util.steps import Steps
from extender.util.time_share import TimeShare

KEEP_SECONDS = 15.0
"""Past the scheduler's longest backoff."""
SEARCH_SHARE, SEARCH_BURST = 0.2, 0.25
"""The part of our time, and the seconds at once, that pods may wait while we search for those ahead."""


@dataclass(frozen=True, slots=True)
class _Place:
    entry: PendingPod
    node: str
    since: float
    free: bool
    """The pod fits there now, rather than once its victims have gone."""
    topology_keys: Collection[str] = ()
    """A related pod in the node's domain of one of these may spoil the place."""

    @property
    def priority(self) -> int:
        return self.entry.pod.spec.priority


class Places:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._store, self._now = context.store, context.clock.now
        self.chooser = NodeChooser(context.store, context.settings)
        self.victims = Victims(context, self._without_kept)
        self._kept: dict[str, _Place] = {}
        self._unsearched: dict[str, tuple[PendingPod, int]] = {}
        """By UID, the pods for which a place may have opened, and as of which revision."""
        self._searching = TimeShare(self._now, SEARCH_SHARE, SEARCH_BURST)

    def may_have_opened(self, entry: PendingPod) -> None:
        self._unsearched[entry.pod.uid] = entry, self._store.revision

    def forget(self, uid: str) -> None:
        """For a pod that is placed or gone, whose place the store has released by itself."""
        self._kept.pop(uid, None)
        self._unsearched.pop(uid, None)

    def release(self, uid: str) -> None:
        if place := self._kept.pop(uid, None):
            self._store.keep_room(place.entry.pod, "")

    def nomination_settled(self, uid: str) -> None:
        """From now on the nomination keeps the room that the pod's victims make, if it should be kept."""
        if (place := self._kept.get(uid)) and not place.free:
            self.release(uid)

    def release_overdue(self) -> None:
        for uid in [uid for uid, place in self._kept.items() if self._now() - place.since > KEEP_SECONDS]:
            self.release(uid)

    def serve_those_ahead_of(self, pod: Pod) -> Steps[None]:
        """Keep a place for each pod that comes before this one, and may have one since its last search."""
        # Again and again, since a place can open in the middle of the searches.
        while self._unsearched and self._context.leads() and self._searching.has_time():
            ahead = [entry for entry, _ in self._unsearched.values() if entry.comes_before(pod)]
            if not ahead:
                return
            yield from self._serve(ahead)

    def _serve(self, entries: list[PendingPod]) -> Steps[None]:
        placeless = set[object]()
        for entry in sorted(entries, key=lambda each: (each.rank, each.pod.created_at)):
            if not self._searching.has_time():
                return
            started, revision = self._now(), self._store.revision
            alike = entry.pod.likeness, entry.pod.nominated_node
            if entry.pod.uid in self._unsearched and entry.state is not State.PASSED:
                worth_a_search = alike not in placeless and entry.depends_on_us(started)
                if worth_a_search and not (yield from self.find(entry)):
                    placeless.add(alike)
                self.keep_victims_room(entry)
            self._searched(entry, revision)
            self._searching.spend(self._now() - started)
            yield

    def find(self, entry: PendingPod, *, sample: int = 0) -> Steps[str | None]:
        """The best node that fits the pod, of those that the scheduler might accept. It is then kept.

        With a `sample` of one, this only asks whether there is any.
        """
        pod, phase, revision = entry.pod, entry.phase, self._store.revision
        barred = entry.evidence.misfits.failed(self._now()) | self._near_kept_places(pod)
        if self.victims.awaited(entry) and unchecked(pod, self._store):
            barred.add(entry.preemption.node)  # it only seems to fit: its victims use what we cannot see
        kept = self._kept.get(pod.uid)
        # Stock tries a nominated node first, and so do we: its room was kept, or made, for this pod.
        first = [kept.node if kept and kept.free else "", pod.nominated_node, entry.preemption.node]
        first = [name for name in dict.fromkeys(first) if name in self._store.nodes and name not in barred]
        found = (yield from self.chooser.choose(pod, first)) if first else None
        if not (found and found.node):
            names = entry.nodes_to_search(self._store, self._now())
            among = [name for name in names if name not in barred] if barred else names
            # Stock would have counted the pods that were woken just before this one.
            woken = [each.entry.pod.on(each.node) for each in self._others(pod) if each.free]
            found = yield from self.chooser.choose(pod, among, sample=sample, assumed=woken)
        if found.node and (sample or entry.phase is not phase):
            return found.node
        self._searched(entry, revision)
        if found.node:
            self._keep(_Place(entry, found.node, self._now(), True, found.topology_keys))
        elif kept and kept.free:
            self.release(pod.uid)
        return found.node

    def keep_victims_room(self, entry: PendingPod) -> bool:
        """Whether the pod awaits victims. Their room is kept until its nomination has been restored."""
        awaited, pod = self.victims.awaited(entry), entry.pod
        if awaited and awaited.nomination not in ("", pod.nominated_node) and pod.uid not in self._kept:
            self._keep(_Place(entry, awaited.nomination, self._now(), False))
        return awaited is not None

    def kept_from(self, pod: Pod) -> set[str]:
        """The nodes that the pod may not take for now, lest a pod that comes first lose its place."""
        priority = pod.spec.priority
        nodes = list({place.node for place in self._others(pod) if place.priority >= priority})
        if not nodes:
            return set()
        fitting = Placement.of(pod, self._store, self._context.settings).feasible(nodes)
        return set(nodes).difference(fitting) | self._near_kept_places(pod)

    def waits_its_turn(self, pod: Pod) -> bool:
        """The pod would fit but for a place that is kept, and that the other pod may yet not take."""
        nodes = list(self.kept_from(pod))
        return bool(nodes and Placement.of(pod, self._without_kept(), self._context.settings).feasible(nodes))

    def _searched(self, entry: PendingPod, revision: int) -> None:
        """Call this only after the search, so that a pod that is judged meanwhile still waits for it."""
        if self._unsearched.get(entry.pod.uid, (entry, 0))[1] <= revision:
            self._unsearched.pop(entry.pod.uid, None)

    def _others(self, pod: Pod) -> Iterator[_Place]:
        return (place for uid, place in self._kept.items() if uid != pod.uid)

    def _near_kept_places(self, pod: Pod) -> set[str]:
        """The nodes where the pod would spoil a more important pod's place, from elsewhere in its domain."""
        places = [
            each for each in self._others(pod) if each.topology_keys and each.priority > pod.spec.priority
        ]
        if not places:
            return set()
        store, settings = self._store, self._context.settings.in_full_mode()
        own, near, names = Concerns(pod, store, settings), set[str](), list(store.nodes)
        for place in places:
            if own.shares_rule_with(Concerns(place.entry.pod, store, settings)):
                for key in place.topology_keys:
                    if (domain := store.topology.domains(key).get(place.node)) is not None:
                        near |= store.topology.within(names, key, {domain: None})
        return near

    def _without_kept(self) -> View:
        if not self._kept:
            return self._store
        overlay = Overlay(self._store)
        for place in self._kept.values():
            overlay.remove(place.entry.pod)
        return overlay

    def _keep(self, place: _Place) -> None:
        if self._context.leads() and self._store.keep_room(place.entry.pod, place.node):
            self._kept[place.entry.pod.uid] = place
