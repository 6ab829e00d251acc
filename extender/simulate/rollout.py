"""Plays a Deployment's rollout as its controller would, supposing that every placed pod gets ready."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from extender.model.pod import Pod
from extender.simulate.scheduler import Outcome, Simulation
from extender.simulate.workloads import TEMPLATE_HASH, Pace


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


def play(new: Sequence[Pod], running: Sequence[Pod], pace: Pace, simulation: Simulation) -> Rollout:
    old = _in_order_of_removal([pod for pod in running if not pod.terminating])
    for pod in running:
        if pod.terminating or pace.recreate:
            simulation.remove(pod)
    if pace.recreate:
        old = []
    placed: list[Outcome] = []
    step = 0
    while old or len(placed) < len(new):
        step += 1
        before = len(old), len(placed)
        for pod in new[len(placed) : max(len(new) + pace.surge - len(old), 0)]:
            outcome = simulation.place(pod)
            if outcome.node is None:
                break
            placed.append(outcome)
            if outcome.evicted:
                old = [each for each in old if each not in outcome.evicted]
        spare = max(len(old) + len(placed) - (len(new) - pace.unavailable), 0)
        for pod in old[:spare]:
            simulation.remove(pod)
        old = old[spare:]
        if before == (len(old), len(placed)):
            break
    return Rollout(pace, placed + [simulation.place(pod) for pod in new[len(placed) :]], step, old)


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
