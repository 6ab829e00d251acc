"""What we are doing for one pending pod, as a state table, and what the scheduler has shown us about it.

At most one attempt is under way for a pod at a time. This module changes nothing outside the pod's entry,
and takes the time as an argument.
"""

import enum
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf

from extender.cluster.view import View
from extender.model.pod import NOMINATION, Pod
from extender.scheduling.choice import SMALLEST_SAMPLE
from extender.scheduling.placement import unchecked
from extender.scheduling.preemption.patience import Delay, delay_of
from extender.scheduling.scheduler_message import (
    filter_failed,
    left_to_us,
    skipped_filter,
    unmodelled_reasons,
)
from extender.util.errors import IllegalStep

LOOKS_BY_PRIORITY = 3
"""A pod looked at in vain this often goes behind the others, so that it cannot starve them."""
MAX_NODES_TRIED = 8
STRIKES_PER_NODE = 3
"""The end of a failed cycle can erase a nomination that was never tried, so one loss proves little."""
FORGIVE_AFTER = 300.0
"""As often as the scheduler retries a pod unasked."""
IDLE_RETRIES, SPINS = 2, 3
FRESH_SECONDS, FRESH_WHEN_ASKED = 2.0, 10.0
"""How long an offer is evidence. The answer to our own question must outlast a backlog of other pods."""


class State(enum.Enum):
    WAITING = enum.auto()
    WOKEN = enum.auto()
    """We woke it for a node that fits."""
    PROBING = enum.auto()
    """We woke it to learn whether the scheduler would take it on a node where we could evict."""
    PASSED = enum.auto()
    """`filter` passed a node, and the bind should follow."""


class Event(enum.Enum):
    REFUSED = enum.auto()
    ANSWERED = enum.auto()
    """Refused in a cycle that began after we woke the pod."""
    PASSED = enum.auto()
    WAKE = enum.auto()
    PROBE = enum.auto()
    LAPSED = enum.auto()
    """What was under way has ended without the pod being placed."""


_NEXT: dict[State, dict[Event, State]] = {
    State.WAITING: {
        Event.REFUSED: State.WAITING,
        Event.PASSED: State.PASSED,
        Event.WAKE: State.WOKEN,
        Event.PROBE: State.PROBING,
    },
    State.WOKEN: {
        Event.REFUSED: State.WOKEN,
        Event.ANSWERED: State.WAITING,
        Event.PASSED: State.PASSED,
        Event.LAPSED: State.WAITING,
    },
    State.PROBING: {
        Event.REFUSED: State.PROBING,
        Event.ANSWERED: State.WAITING,
        Event.PASSED: State.PASSED,
        Event.LAPSED: State.WAITING,
    },
    State.PASSED: {
        Event.REFUSED: State.WAITING,
        Event.ANSWERED: State.WAITING,
        Event.PASSED: State.PASSED,
        Event.LAPSED: State.WAITING,
    },
}


@dataclass(frozen=True, slots=True)
class Phase:
    state: State
    since: float
    node: str = ""
    token: str = ""
    """The annotation with which we woke the pod."""


@dataclass(slots=True, eq=False)
class Preemption:
    """The last set of victims for the pod."""

    granted: Mapping[str, Sequence[Pod]] = field(default_factory=dict)
    """By node, the sets of which one was to be evicted."""
    granted_at: float = -inf
    """Infinite while we are still writing an eviction of our own."""
    node: str = ""
    """Empty until we know which set it was."""
    nominated_at: float = inf
    """Since when we have seen the pod nominated there beside terminating victims."""
    restored: int = 0
    """How often we wrote the nomination again after a cycle that found no node."""

    def move_to(self, node: str) -> None:
        if node != self.node:
            self.node, self.nominated_at, self.restored = node, inf, 0


@dataclass(slots=True)
class Offer:
    """The nodes of the last refusal, which all the scheduler's plugins accepted. Lost in a restart."""

    nodes: Sequence[str] = ()
    complete: bool = False
    """The plugins accepted no other node."""
    fresh_until: float = 0.0
    awaits_preempt: bool = False
    """No `preempt` call has come since, so the next belongs to the same cycle."""


@dataclass(slots=True)
class Strikes:
    """Nodes that the scheduler turned down for a reason that we cannot see."""

    _counts: dict[str, int] = field(default_factory=dict)
    forgiven_at: float = 0.0

    def add(self, node: str, now: float, *, surely: bool) -> None:
        self._counts[node] = STRIKES_PER_NODE if surely else self._counts.get(node, 0) + 1
        self.forgiven_at = now + FORGIVE_AFTER

    def forgive(self, nodes: Iterable[str]) -> None:
        for node in self._counts.keys() & nodes if self._counts else ():
            del self._counts[node]

    def failed(self, now: float) -> set[str]:
        if now >= self.forgiven_at:
            self._counts.clear()
        return {node for node, count in self._counts.items() if count >= STRIKES_PER_NODE}


@dataclass(slots=True, eq=False)
class Evidence:
    """What the scheduler has shown of where it would take the pod."""

    offer: Offer = field(default_factory=Offer)
    proposed: Collection[str] | None = None
    """The nodes of its last `preempt` call."""
    unmodelled: dict[str, int] = field(default_factory=dict)
    """Every reason that it has given and we have no rule for."""
    misfits: Strikes = field(default_factory=Strikes)
    """Where we thought that the pod fits."""
    misprobes: Strikes = field(default_factory=Strikes)
    """Where we thought that it would after an eviction."""
    evicted_on: str = ""
    """Where we last evicted for it."""


@dataclass(slots=True)
class Retries:
    """Tells a pod that unrelated events keep waking from one that its own changing message does."""

    _message: int | None = None
    _streak: int = 0
    """Cycles in a row with the same message, or if negative with a new one."""
    _spun: bool = False
    idle: bool = False
    """It is being retried for nothing, so a short reply will do."""

    def note(self, message: str) -> None:
        same, self._message = hash(message) == self._message, hash(message)
        self._streak = max(self._streak, 0) + 1 if same else min(self._streak, 0) - 1
        self._spun |= self.idle and self._streak <= -SPINS
        self.idle = not self._spun and (self.idle or self._streak >= IDLE_RETRIES)


@dataclass(slots=True, eq=False)
class PendingPod:
    pod: Pod
    phase: Phase
    evidence: Evidence = field(default_factory=Evidence)
    preemption: Preemption = field(default_factory=Preemption)
    retries: Retries = field(default_factory=Retries)
    full_mode: bool = True
    """That of the last call about this pod. Until one comes after a restart, we assume that every rule is
    ours to enforce. If that is wrong, it costs a needless nomination or a wait for a related pod's node."""
    first_refused: float = inf
    searched_at: int | None = None
    """The revision at which nothing could be done. Until a trigger fires, only nodes changed since matter."""
    searched_for_victims: bool = False
    """That search looked for victims too, as none were leaving for the pod."""
    triggered_at: int = 0
    fruitless_looks: int = 0
    was_held_up: bool = False
    """We saw it fail for another reason than want of a node, as under a gate."""
    tried_unseen: bool = False
    """It had a cycle before we knew of it, so it may have victims that we know nothing of."""
    ungated_at: float = 0.0
    """The wall time of its first cycle, if it had been gated."""

    @property
    def state(self) -> State:
        return self.phase.state

    @property
    def rank(self) -> float:
        """The lowest is searched for first."""
        return -self.pod.spec.priority if self.fruitless_looks < LOOKS_BY_PRIORITY else inf

    def comes_before(self, other: Pod) -> bool:
        """Whether stock would try this pod first: by priority, then by age if it has been refused."""
        pod = self.pod
        if pod.spec.priority != other.spec.priority:
            return pod.spec.priority > other.spec.priority
        return self.first_refused < inf and pod.created_at < other.created_at

    def depends_on_us(self, now: float) -> bool:
        """Its last cycle would not have ended as it did under stock. Its message may not show that yet."""
        failure = self.pod.scheduling_failure
        return now < self.evidence.offer.fresh_until or left_to_us(failure) or filter_failed(failure)

    def delay(self, view: View, now: float) -> Delay | None:
        """How long it may not evict."""
        return delay_of(self.pod, view, now, was_held_up=self.was_held_up, ungated_at=self.ungated_at)

    def trusts_only_offer(self, view: View, now: float) -> bool:
        """The scheduler knows more than we do, so a node that it did not offer is not worth a try."""
        evidence = self.evidence
        saw_all_nodes = evidence.offer.complete or skipped_filter(self.pod.scheduling_failure)
        if saw_all_nodes and (evidence.unmodelled or unchecked(self.pod, view)):
            return True
        return len(evidence.misfits.failed(now)) >= MAX_NODES_TRIED

    def changed_nodes(self, view: View) -> list[str]:
        """Those that may have a place, or victims, since the last search."""
        return list(view.nodes) if self.searched_at is None else view.changed_nodes(self.searched_at)

    def nodes_to_search(self, view: View, now: float) -> Sequence[str]:
        return self.evidence.offer.nodes if self.trusts_only_offer(view, now) else self.changed_nodes(view)

    def step(self, event: Event, now: float, node: str = "", token: str = "") -> None:
        after = _NEXT[self.state].get(event)
        if after is None:
            raise IllegalStep(f"a pending pod in {self.state} cannot take {event}")
        if event is not Event.REFUSED or after is not self.state:
            self.phase = Phase(after, now, node, token)
            self.searched_at = None

    def update(self, pod: Pod) -> None:
        if pod.likeness != self.pod.likeness or pod.nominated_node != self.pod.nominated_node:
            self.searched_at = None
        self.pod = pod
        if pod.nominated_node in self.preemption.granted and has_foreign_nomination(pod):
            self.preemption.move_to(pod.nominated_node)
        self.evidence.unmodelled |= unmodelled_reasons(pod.scheduling_failure)

    def answers_us(self, seen: Pod) -> bool:
        """The scheduler's copy of the pod bears the token of our attempt."""
        return bool(self.phase.token) and seen.annotations.get(NOMINATION) == self.phase.token

    def refused(self, seen: Pod, offered: Sequence[str], now: float) -> None:
        evidence, answered = self.evidence, self.answers_us(seen)
        evidence.misfits.forgive(offered)
        evidence.misprobes.forgive(offered)
        if answered and (self.state is State.PASSED or self.phase.node not in offered):
            # A nominated node is tried first. But if that was erased, the sample may have missed it.
            self.strike(now, surely=seen.nominated_node == our_node(seen))
        self.step(Event.ANSWERED if answered else Event.REFUSED, now)
        fresh_until = now + (FRESH_WHEN_ASKED if answered else FRESH_SECONDS)
        if list(offered) == [seen.nominated_node]:  # the cycle's other call follows, with the real offer
            evidence.offer = Offer(offered, False, fresh_until, awaits_preempt=True)
            return
        self.first_refused = min(self.first_refused, now)
        self.retries.note(seen.scheduling_failure)
        first = evidence.offer
        if first.awaits_preempt and list(first.nodes) == [seen.nominated_node]:
            offered, fresh_until = (
                tuple(dict.fromkeys([*first.nodes, *offered])),
                max(fresh_until, first.fresh_until),
            )
        evidence.offer = Offer(offered, len(offered) < SMALLEST_SAMPLE, fresh_until, awaits_preempt=True)

    def strike(self, now: float, *, surely: bool) -> None:
        """Count the attempt under way against its node."""
        strikes = self.evidence.misprobes if self.state is State.PROBING else self.evidence.misfits
        strikes.add(self.phase.node, now, surely=surely)


def our_node(pod: Pod) -> str:
    """The node that we last nominated, whether or not the scheduler has since erased that."""
    return pod.annotations.get(NOMINATION, "").partition("/")[0]


def has_foreign_nomination(pod: Pod) -> bool:
    return pod.nominated_node not in ("", our_node(pod))
