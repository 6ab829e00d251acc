"""Places and removes pods for the sake of argument, then puts the cluster back as it was."""

from collections import Counter
from dataclasses import dataclass, replace
from types import TracebackType

from extender.cluster.store import Cluster
from extender.config import Settings
from extender.explain.verdict import Verdict, judge, judge_pinned
from extender.model.kinds import PODS
from extender.model.pod import Pod
from extender.scheduling.flavors.choice import FlavorChoice, awaits_flavor, choose_flavor, was_released
from extender.scheduling.placement import Placement
from extender.scheduling.scores.pod_affinity import affinity_totals


@dataclass(frozen=True)
class Outcome:
    pod: Pod
    node: str | None
    """Where the rehearsal put it."""
    verdict: Verdict | None
    """Left out where nobody will read it, since it costs several times what placing does."""
    evicted: tuple[Pod, ...] = ()
    flavor: FlavorChoice | None = None
    """For a pod that awaits one. If one was chosen, `pod` is narrowed to it."""


class Rehearsal:
    """A context manager. Unless `thorough`, only the first pod and those that do not fit get a verdict."""

    def __init__(self, cluster: Cluster, settings: Settings, now: float, *, thorough: bool) -> None:
        self.cluster = cluster
        self._settings = settings
        self._now = now
        self._thorough = thorough
        self._originals: dict[str, Pod | None] = {}
        self._placed: Counter[str] = Counter()
        self._last_refusal: tuple[object, Verdict] | None = None

    def __enter__(self) -> "Rehearsal":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        for key, original in self._originals.items():
            self.cluster.delete(PODS, key)
            if original:
                self.cluster.put(original)

    def remove(self, pod: Pod) -> None:
        self._originals.setdefault(pod.key, self.cluster.pods.get(pod.key))
        self.cluster.delete(PODS, pod.key)

    def place(self, pod: Pod) -> Outcome:
        """On the best node that it fits, or else by evicting."""
        if not (awaits_flavor(pod) and self._settings.flavors):
            return self._schedule(pod)
        self._hold_room_for_released()
        choice = choose_flavor(pod, self.cluster, self._settings)
        if choice.released is None:
            # It stays gated, so it evicts nobody.
            return Outcome(pod, None, replace(self._verdict(pod), prospect=None), flavor=choice)
        return replace(self._schedule(choice.released), flavor=choice)

    def _hold_room_for_released(self) -> None:
        """Pods that have their flavor and no node yet count against room, as in the controller."""
        for pod in sorted(filter(was_released, self.cluster.occupancy.pending.values()), key=lambda p: p.key):
            node = self._best_node(pod)
            self.remove(pod)
            if node:
                self.cluster.put(pod.on(node))

    def _schedule(self, pod: Pod) -> Outcome:
        if pod.node:
            pinned = judge_pinned(pod, self.cluster, self._settings)
            return self._put(pod, pod.node, pinned) if pinned.scores else Outcome(pod, None, pinned)
        # Replicas that wait behind one that is stuck get the same answer.
        question = (pod.spec, pod.labels, self.cluster.revision)
        if self._last_refusal and self._last_refusal[0] == question:
            return Outcome(pod, None, self._last_refusal[1])
        if node := self._best_node(pod):
            return self._put(pod, node, self._verdict(pod) if self._thorough or not self._placed else None)
        verdict = self._verdict(pod)
        eviction = verdict.prospect.eviction if verdict.prospect else None
        if eviction is None:
            self._last_refusal = question, verdict
            return Outcome(pod, None, verdict)
        for victim in eviction.victims:
            self.remove(victim)
        return self._put(pod, eviction.node, verdict, tuple(eviction.victims))

    def _put(self, pod: Pod, node: str, verdict: Verdict | None, evicted: tuple[Pod, ...] = ()) -> Outcome:
        self.remove(pod)
        self.cluster.put(pod.on(node))
        self._placed[node] += 1
        return Outcome(pod, node, verdict, evicted)

    def _verdict(self, pod: Pod) -> Verdict:
        return judge(pod, self.cluster, self._settings, self._now)

    def _best_node(self, pod: Pod) -> str | None:
        """By affinity score. Among equals the scheduler spreads replicas, and prefers idle nodes."""
        placement = Placement(pod, self.cluster, self._settings)
        names = placement.passing(list(self.cluster.nodes))
        totals = affinity_totals(pod, self.cluster, self._settings.affinity, names)
        residents, placed = self.cluster.occupancy.residents, self._placed
        ranked = sorted(
            (-total, placed.get(name, 0), len(residents(name)), name)
            for name, total in zip(names, totals, strict=True)
        )
        return next(filter(placement.scheduler_accepts, (rank[-1] for rank in ranked)), None)
