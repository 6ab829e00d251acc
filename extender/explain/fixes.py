"""What would let a stuck rollout finish. A change of strategy is offered only after it has been played."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from extender.explain.verdict import Verdict
from extender.model.pod import Pod
from extender.scheduling.rules.pod_affinity import ANTI_AFFINITY
from extender.simulate.rollout import Rollout, play
from extender.simulate.scheduler import Simulation
from extender.simulate.workloads import TEMPLATE_HASH, Pace


def rollout_fixes(
    rollout: Rollout,
    stuck: Verdict,
    new: Sequence[Pod],
    running: Sequence[Pod],
    start: Callable[[], Simulation],
) -> Iterator[str]:
    def finishes(pace: Pace) -> bool:
        return play(new, running, pace, start()).stuck is None

    if not rollout.old_left or not finishes(Pace(0, len(new), recreate=True)):
        yield f"No strategy helps: {len(new)} replicas do not fit even without the old pods."
        return
    wider = [replace(rollout.pace, unavailable=n) for n in range(rollout.pace.unavailable + 1, len(new) + 1)]
    # One more is nearly always enough, and each try is a whole rollout.
    enough = 0 if wider and finishes(wider[0]) else bisect_left(wider, True, key=finishes)
    if enough < len(wider):
        yield f"Set maxUnavailable: {wider[enough].unavailable}, so that old pods make way first."
    yield "Or set strategy.type: Recreate, which stops every old pod before it starts a new one."
    yield from _label_key_advice(new[0], stuck, set(rollout.old_left))


def _label_key_advice(pod: Pod, stuck: Verdict, old: set[Pod]) -> Iterator[str]:
    reasons = (reason for reasons in stuck.rejected.values() for reason in reasons)
    if not any(reason.rule == ANTI_AFFINITY and not old.isdisjoint(reason.pods) for reason in reasons):
        return
    selectors = (term.selector.labels for term in pod.spec.anti_affinity)
    if any(r.key == TEMPLATE_HASH for selector in selectors if selector for r in selector.requirements):
        yield "Its matchLabelKeys helps only later rollouts: the old pods lack it, and repel the new."
    else:
        yield f"Adding matchLabelKeys: [{TEMPLATE_HASH}] helps only later rollouts: old pods repel the new."
