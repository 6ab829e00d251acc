"""Pods that are created and deleted in a what-if: admitted by quota, queued, placed, and tried again."""

import enum
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from extender.cluster.view import View
from extender.config import Settings
from extender.model.kinds import NODES, PODS
from extender.model.node import UNREACHABLE, Node
from extender.model.pod import REVISION_HASH, Pod
from extender.model.quantity import parse_integer
from extender.model.spec import Spec
from extender.model.term import PodSelector
from extender.scheduling.choice import sample_size
from extender.scheduling.devices.holdings import held_by
from extender.scheduling.flavors.choice import awaits_flavor
from extender.scheduling.wake_index import WaitingPods
from extender.simulate.admission.names import affinity_rejection
from extender.simulate.admission.quotas import Quotas
from extender.simulate.admission.rejection import Rejection
from extender.simulate.claims import renew_ephemeral_claims
from extender.simulate.controllers.jobs import Jobs
from extender.simulate.disks import disks_in_use, used_away_from
from extender.simulate.pools.growth import Growth, NewNode
from extender.simulate.pools.pool import Pool
from extender.simulate.revisions import successor_of
from extender.simulate.scheduler import Attempt, AttemptListener, Simulation
from extender.simulate.workloads.workload import MAX_REPLICAS

T = TypeVar("T")

NODES_TO_SCORE = 100_000
"""In all, shared among the pods to place. Stock's full sample would take minutes for a large drain."""
FEWEST_TO_SCORE = 8
SHORT_QUEUE = 16


@dataclass(frozen=True)
class StartingPoint:
    """What a what-if starts from. To try it on a changed cluster, replace `view` with an overlay."""

    view: View
    settings: Settings
    now: float
    rng: Random | None = None
    """For what is left to chance in a cluster: the order of pods, and ties between nodes."""
    on_attempt: Callable[[], object] = lambda: None
    pools: Sequence[Pool] = ()
    plays: Callable[[Pod], bool] = lambda _: True
    """The other pods stay as they are, whether pending or on a node that goes. A sweep leaves most out."""


class Move(NamedTuple):
    pod: Pod
    source: str | None
    """None for a new pod."""
    target: str


class Wait(enum.Enum):
    """Why a pod on an unreachable node gets no replacement."""

    STATEFUL_SET = "a StatefulSet replaces only a pod that has ended, and only its node can say so"
    JOB = "the Job replaces only a pod that has ended, and only its node can say so"
    TOLERATES = "it tolerates an unreachable node for ever, and so is never evicted"
    ZONE_HALTED = "Kubernetes evicts nothing while 55% or more, but not all, of a small zone is down"


class Unreplaced(NamedTuple):
    pod: Pod
    why: Wait


@dataclass(eq=False)
class _Queued:
    pod: Pod
    among: tuple[str, ...] | None = None
    source: str | None = None
    rejection: Rejection | None = None
    admitted: bool = False
    bystander: bool = False
    """It was pending before the what-if. It competes for room, but its failure is not the what-if's."""
    temporary: bool = False
    """A rollout creates it only to delete it again, so it is not a move."""
    tried_at: int = -1
    had_a_node_added: bool = False


class World:
    def __init__(
        self,
        start: StartingPoint,
        listener: AttemptListener | None = None,
        *,
        pods: int = 0,
        others_react: bool = False,
        preempts: bool = True,
    ) -> None:
        """`pods`: about how many will be placed.

        If `others_react`, victims of preemption are replaced, pods that are already pending compete, and
        autoscalers add nodes.
        """
        base, self._rng, self._on_attempt = start.view, start.rng, start.on_attempt
        self.sample = min(max(NODES_TO_SCORE // max(pods, 1), FEWEST_TO_SCORE), sample_size(len(base.nodes)))
        self._simulation = Simulation(
            base, start.settings, start.now, listener, rng=self._rng, sample=self.sample
        )
        self.view = self._simulation.view
        self.view.subscribe(NODES, self._node_changed)
        self.quotas, self.jobs = Quotas(base, self.view), Jobs(self.view)
        self._others_react, self._preempts = others_react, preempts
        self.settings = start.settings
        self.growth = Growth(start.pools if others_react else (), base, self.view, start.settings)
        self._mixes_queue = bool(self._rng and self._rng.getrandbits(1))
        self._chance_to_get_ahead = self._rng.choice((0, 0.5, 1)) if self._rng else 0
        self._changes = 0
        waiting = sorted(
            filter(start.plays, base.pending() if others_react else ()),
            key=lambda pod: (pod.created_at, pod.key),
        )
        self._queue = {
            pod.uid: _Queued(pod, admitted=True, bystander=True)
            for pod in waiting
            if not (pod.spec.gates or pod.terminating)
        }
        self._waiting = WaitingPods(self.view, start.settings)
        self._stand_ins: Counter[tuple[str, str]] = Counter()
        self._stalled: dict[str, Attempt] = {}
        self.outcomes: dict[str, Attempt] = {}
        """By UID, the latest attempt for each pod that was created."""
        self.moves: list[Move] = []
        self.preempted: list[tuple[Pod, Pod]] = []
        """Victims, each with its preemptor."""
        self.lost: list[Pod] = []
        self.unreplaced: list[Unreplaced] = []
        self.successors: dict[str, Pod] = {}
        """By key, the pod that a StatefulSet would now make in place of its present one."""
        self._created: dict[str, Pod] = {}
        """By key."""
        self.attempts = 0

    @property
    def unplaced(self) -> list[Attempt]:
        """A replacement is none of them if a sibling that was pending already has got a node instead."""
        found, spare = [], self._stand_ins.copy()
        for uid, entry in self._queue.items():
            if entry.source and spare[entry.pod.namespace, entry.pod.owner] > 0:
                spare[entry.pod.namespace, entry.pod.owner] -= 1
            elif not entry.bystander:
                found.append(self.outcomes[uid])
        return found

    @property
    def stalled(self) -> list[Attempt]:
        """The pods that have a node, and cannot start: another node has their disk, or theirs is down."""
        return list(self._stalled.values())

    @property
    def new_nodes(self) -> list[NewNode]:
        """Those that autoscalers add, other than only for pods that were pending already."""
        used = {attempt.node for attempt in self.outcomes.values()}
        return [node for node in self.growth.added if node.name in used]

    @property
    def is_random(self) -> bool:
        return self._rng is not None

    def in_any_order(self, items: Sequence[T]) -> list[T]:
        return self._rng.sample(items, len(items)) if self._rng else list(items)

    def gets_ahead(self) -> bool:
        """Decides at random whether one controller takes another step before the next has its turn."""
        return bool(self._rng and self._rng.random() < self._chance_to_get_ahead)

    def runs(self, pod: Pod) -> bool:
        return pod.uid in self.outcomes and self.outcomes[pod.uid].runs

    def exists(self, pod: Pod) -> bool:
        return pod.uid in self._queue or self.view.current(pod.key, pod.uid) is not None

    def is_ready(self, pod: Pod) -> bool:
        now = self.view.current(pod.key, pod.uid)
        return bool(
            now and now.node and now.ready is not False and not (now.terminating or self._is_down(now))
        )

    def cannot_end(self, pod: Pod) -> bool:
        """Once deleted, it would wait for a kubelet that does not answer."""
        return self._is_down(pod) and not pod.spec.ends_at_once

    def create(
        self, pod: Pod, among: tuple[str, ...] | None, rejection: Rejection | None, *, temporary: bool = False
    ) -> None:
        """Queue a new pod for `settle` to place."""
        self._queue[pod.uid] = _Queued(pod, among, rejection=rejection, temporary=temporary)
        self._created[pod.key] = pod

    def try_once(self, pod: Pod, among: tuple[str, ...] | None, rejection: Rejection | None) -> None:
        """Try to place a new pod now, without queueing it."""
        self._attempt(_Queued(pod, among, rejection=rejection))

    def schedule_again(self, pod: Pod) -> None:
        """Place a pod that already exists, so skipping admission, and ignoring who uses its disks."""
        self.outcomes[pod.uid] = self._simulation.place(pod)

    def delete(self, pod: Pod) -> None:
        queued, current = self._queue.pop(pod.uid, None), self.view.current(pod.key, pod.uid)
        stays = current and self.cannot_end(current) and current
        if stays and stays.allocations is None:
            stays = replace(stays, allocations=held_by(stays, self.view))
        if current:
            self._simulation.remove(current)
        if stays:
            # Under another UID, since the replacement takes this one. It keeps its room, disks and devices.
            mounts = stays.mounts and stays.mounts.without_ephemeral()
            self.view.add(
                replace(stays, uid=f"{pod.uid} (ending)", terminating=True, ready=False, mounts=mounts)
            )
        if current or (queued and queued.admitted):
            self._gone(current or pod, with_claims=not stays)

    def evict(self, pod: Pod) -> None:
        """Delete the pod. Its controller, if it has one, makes another like it."""
        self.delete(pod)
        self._replace(pod)
        if not self.gets_ahead():
            return
        # The scheduler runs before the next eviction. Trying a long queue each time would take its square.
        if len(self._queue) <= SHORT_QUEUE:
            self.settle()
        elif entry := self._queue.get(pod.uid):
            self._attempt_if_queued(entry)

    def settle(self) -> None:
        """Place queued pods, until each that is left has failed on the cluster as it now is."""
        while due := [
            e for uid, e in self._queue.items() if e.tried_at != self._changes and uid not in self._waiting
        ]:
            due = self.in_any_order(due) if self._mixes_queue else due
            groups: dict[str, list[_Queued]] = {}
            for entry in due:
                if entry.pod.membership and awaits_flavor(entry.pod) and not entry.admitted:
                    groups.setdefault(entry.pod.membership.group, []).append(entry)
            for entry in sorted(due, key=lambda entry: -entry.pod.spec.priority):
                for member in groups.pop(entry.pod.membership.group, ()) if entry.pod.membership else ():
                    if not self._admit(member):
                        self._simulation.gate(member.pod)
                        self._changes += 1  # it may complete a group whose other members were tried
                self._attempt_if_queued(entry)

    def grow(self) -> bool:
        """Have autoscalers add nodes. They are slow, so call it once nothing else makes progress."""
        added, state = len(self.growth.added), self.growth.state
        if not (state.pools and any(attempt.lacks_a_node for attempt in self.unplaced)):
            return False
        state.look()
        due = sorted(self._queue.values(), key=lambda e: (not e.bystander, -e.pod.requests.get("cpu", 0)))
        alike = Counter(entry.pod.spec for entry in due)
        for entry in due:
            attempt = self._attempt_if_queued(entry)
            if attempt and attempt.lacks_a_node and not entry.had_a_node_added:
                entry.had_a_node_added = self.growth.add_for(attempt.pod, alike[entry.pod.spec])
                if entry.had_a_node_added:
                    self._attempt_if_queued(entry)
            alike[entry.pod.spec] -= 1
        self.settle()
        return len(self.growth.added) > added

    def _attempt_if_queued(self, entry: _Queued) -> Attempt | None:
        if self._queue.get(entry.pod.uid) is not entry:  # its Job has just failed
            return None
        entry.tried_at = self._changes
        return self._attempt(entry)

    def _is_down(self, pod: Pod) -> bool:
        node = self.view.nodes.get(pod.node)
        return node is not None and node.has_taint(UNREACHABLE)

    def _node_changed(self, _before: Node | None, _after: Node | None) -> None:
        self._changes += 1

    def _attempt(self, entry: _Queued) -> Attempt:
        pod = entry.pod
        self.attempts += 1
        self._on_attempt()
        if rejection := self._admit(entry):
            self.outcomes[pod.uid] = Attempt(pod, None, among=entry.among, rejection=rejection)
            self._simulation.announce(self.outcomes[pod.uid])
            return self.outcomes[pod.uid]
        disks = () if entry.bystander else disks_in_use(pod, self.view)
        attempt = self._simulation.place(
            pod, entry.among, disks=disks, preempting=self._preempts and not entry.bystander
        )
        if not entry.bystander:
            self.outcomes[pod.uid] = attempt
        elif attempt.node is None:
            self._waiting.add(pod)
        if attempt.node is None:
            return attempt
        self._queue.pop(pod.uid, None)
        self._changes += 1
        if (
            entry.bystander
            and attempt.runs
            and pod.owner_kind in ("ReplicaSet", "ReplicationController", "Job")
        ):
            self._stand_ins[pod.namespace, pod.owner] += 1
        if not (attempt.runs or entry.bystander):
            self._stalled[pod.uid] = attempt
        for victim in attempt.evicted:
            self._gone(victim)
            self.preempted.append((victim, pod))
            if self._others_react:
                self._replace(victim)
        if not (entry.bystander or entry.temporary):
            self.moves.append(Move(pod, entry.source, attempt.node))
        return attempt

    def _admit(self, entry: _Queued) -> Rejection | None:
        if entry.admitted:
            return None
        rejection = entry.rejection or affinity_rejection(entry.pod.spec, self.view.topology.release)
        rejection = rejection or self._out_of_turn(entry) or self.quotas.admit(entry.pod)
        entry.admitted = not rejection
        return rejection

    def _out_of_turn(self, entry: _Queued) -> Rejection | None:
        pod, owner = entry.pod, self.view.controller_of(entry.pod)
        if entry.source and owner and owner.ordered:
            ordinal = parse_integer(pod.name.rpartition("-")[2]) or 0
            for earlier in range(max(ordinal - MAX_REPLICAS, 0), ordinal):
                key = f"{owner.key}-{earlier}"
                if (known := self._created.get(key) or self.view.table(PODS).get(key)) and not self.is_ready(
                    known
                ):
                    return Rejection(f"its StatefulSet, which first waits for {key} to be ready")
        return None

    def _gone(self, pod: Pod, *, with_claims: bool = True) -> None:
        self._changes += 1
        self.quotas.release(pod, with_claims=with_claims)
        self._stalled.pop(pod.uid, None)
        for attempt in self.stalled if pod.claims else ():
            attempt.disk_in_use = used_away_from(attempt.node or "", disks_in_use(attempt.pod, self.view))
            if attempt.runs:
                del self._stalled[attempt.pod.uid]
                self._simulation.show(attempt)

    def _replace(self, pod: Pod) -> None:
        """The replacement keeps the pod's name and UID, so that a move can be followed."""
        is_stateful, is_job = pod.owner_kind == "StatefulSet", pod.owner_kind == "Job"
        waits = is_stateful or (is_job and self.jobs.waits_for_the_end_of(pod))
        if pod.terminating and not waits:
            return  # it has been replaced already
        if not pod.owner:
            self.lost.append(pod)
        elif waits and (self._is_down(pod) if is_job else self.cannot_end(pod)):
            self.unreplaced.append(Unreplaced(pod, Wait.JOB if is_job else Wait.STATEFUL_SET))
        elif is_job and not self.jobs.survives_loss_of(pod):
            self._end_job_of(pod)
        else:
            self._queue_replacement(pod)

    def _queue_replacement(self, pod: Pod) -> None:
        model = (
            (self.successors.get(pod.key) or successor_of(pod, self.view))
            if pod.owner_kind == "StatefulSet"
            else None
        )
        spec = (
            model.spec
            if model and model.labels.get(REVISION_HASH) != pod.labels.get(REVISION_HASH)
            else pod.spec
        )
        fresh = replacement_of(pod, spec)
        renew_ephemeral_claims(fresh, self.view)
        earlier = self.outcomes.get(pod.uid)
        self._queue[pod.uid] = _Queued(fresh, earlier.among if earlier else None, source=pod.node)

    def _end_job_of(self, pod: Pod) -> None:
        job = self.jobs.record_of(pod)
        placed = self.view.matches.matching((PodSelector(job.selector, (pod.namespace,)),)) if job else ()
        for other in [*placed, *(entry.pod for entry in self._queue.values())]:
            if other.workload == pod.workload and not other.terminating:
                self.delete(other)


def replacement_of(pod: Pod, spec: Spec) -> Pod:
    fresh = pod.with_new_claims()
    return replace(
        fresh, node="", nominated_node="", terminating=False, ready=False, spec=spec, requests=spec.requests
    )
