"""Plays a Deployment's rollout as its controller would, supposing that every placed pod gets ready."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from extender.model.pod import Pod
from extender.scheduling.refusal import Rule
from extender.simulate.scheduler import Outcome, Rehearsal
from extender.simulate.workloads import TEMPLATE_HASH, Pace

Rehearse = Callable[[], Rehearsal]


@dataclass(frozen=True)
class Rollout:
    pace: Pace
    outcomes: list[Outcome]
    """One for each new pod. Those after a stuck one are judged on the cluster as it is then."""
    steps: int
    """In a step the controller adds what maxSurge allows, then removes what maxUnavailable allows."""
    old_left: list[Pod]

    @property
    def stuck(self) -> Outcome | None:
        return next((outcome for outcome in self.outcomes if outcome.node is None), None)


def play(new: Sequence[Pod], running: Sequence[Pod], pace: Pace, rehearsal: Rehearsal) -> Rollout:
    old = _in_order_of_removal([pod for pod in running if not pod.terminating])
    for pod in running:
        if pod.terminating or pace.recreate:
            rehearsal.remove(pod)
    if pace.recreate:
        old = []
    placed: list[Outcome] = []
    step = 0
    while old or len(placed) < len(new):
        step += 1
        before = len(old), len(placed)
        for pod in new[len(placed) : max(len(new) + pace.surge - len(old), 0)]:
            outcome = rehearsal.place(pod)
            if outcome.node is None:
                break
            placed.append(outcome)
            if outcome.evicted:
                old = [each for each in old if each not in outcome.evicted]
        spare = max(len(old) + len(placed) - (len(new) - pace.unavailable), 0)
        for pod in old[:spare]:
            rehearsal.remove(pod)
        old = old[spare:]
        if before == (len(old), len(placed)):
            break
    return Rollout(pace, placed + [rehearsal.place(pod) for pod in new[len(placed) :]], step, old)


def fixes(rollout: Rollout, running: Sequence[Pod], rehearse: Rehearse) -> Iterator[str]:
    """For a rollout that is stuck. Each change of strategy is offered only after it has been played."""
    new = [outcome.pod for outcome in rollout.outcomes]

    def finishes(pace: Pace) -> bool:
        with rehearse() as rehearsal:
            return play(new, running, pace, rehearsal).stuck is None

    if not rollout.old_left or not finishes(Pace(0, len(new), recreate=True)):
        yield f"No strategy helps: {len(new)} replicas do not fit even without the old pods."
        return
    wider = [replace(rollout.pace, unavailable=n) for n in range(rollout.pace.unavailable + 1, len(new) + 1)]
    # One more is nearly always enough, and each try is a whole rollout.
    enough = 0 if wider and finishes(wider[0]) else bisect_left(wider, True, key=finishes)
    if enough < len(wider):
        yield f"Set maxUnavailable: {wider[enough].unavailable}, so that old pods make way first."
    yield "Or set strategy.type: Recreate, which stops every old pod before it starts a new one."
    yield from _label_key_advice(rollout)


def _label_key_advice(rollout: Rollout) -> Iterator[str]:
    stuck, old = rollout.stuck, set(rollout.old_left)
    if stuck is None or stuck.verdict is None:
        return
    reasons = (reason for reasons in stuck.verdict.rejected.values() for reason in reasons)
    if not any(r.rule is Rule.POD_ANTI_AFFINITY and not old.isdisjoint(r.pods) for r in reasons):
        return
    selectors = (term.selector.labels for term in stuck.pod.spec.anti_affinity)
    if any(r.key == TEMPLATE_HASH for selector in selectors if selector for r in selector.requirements):
        yield "Its matchLabelKeys helps only later rollouts: the old pods lack it, and repel the new."
    else:
        yield f"Adding matchLabelKeys: [{TEMPLATE_HASH}] helps only later rollouts: old pods repel the new."


def _in_order_of_removal(pods: list[Pod]) -> list[Pod]:
    """Unscheduled, then unready, then by oldest revision, the most crowded node and the newest pod."""
    crowd = Counter(pod.node for pod in pods)
    born: dict[str, float] = {}
    for pod in sorted(pods, key=lambda pod: pod.created_at):
        born.setdefault(pod.labels[TEMPLATE_HASH], pod.created_at)
    return sorted(
        pods,
        key=lambda p: (
            bool(p.node),
            p.ready,
            born[p.labels[TEMPLATE_HASH]],
            -crowd[p.node],
            -p.created_at,
            p.key,
        ),
    )
