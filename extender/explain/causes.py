"""Many pods without a node, grouped by cause. Replicas are judged once."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from heapq import nsmallest
from typing import NamedTuple

from extender.cluster.view import View
from extender.config import Settings
from extender.explain.verdict import Verdict, judge
from extender.explain.waiting import why_waiting
from extender.model.pod import Pod
from extender.scheduling.diagnosis import diagnose
from extender.scheduling.flavors.choice import FlavorChoice
from extender.scheduling.registry import RULES
from extender.scheduling.rule import Refusal
from extender.scheduling.verdict_cache import VerdictCache
from extender.simulate.scheduler import Attempt, Simulation
from extender.util.steps import result_of

NODES_LISTED = 100_000
"""For all the pods together. Every node for thousands of pods would be gigabytes of JSON."""
FEWEST_LISTED = 5

_STAGES = {name: stage for stage, rule in enumerate(RULES) for name in rule.names}


class _Judged(NamedTuple):
    refusal: str
    """That of the nodes which passed the most rules. Empty if one fits."""
    nearest: Sequence[str]


@dataclass
class Group:
    cause: str
    """It follows the name of a pod."""
    fits: bool
    outcomes: list[Attempt] = field(default_factory=list)


class Causes:
    """The view must not change while this is in use."""

    def __init__(self, view: View, settings: Settings, pods: int) -> None:
        self._view, self._settings = view, settings
        self._listed = max(NODES_LISTED // max(pods, 1), FEWEST_LISTED)
        self._cache = VerdictCache(view)
        self._judged: dict[object, _Judged] = {}
        self._verdicts: dict[object, Verdict] = {}

    @property
    def lists_every_node(self) -> bool:
        return self._listed >= len(self._view.nodes)

    def of_pending(self, pods: Iterable[Pod], now: float, on_pod: Callable[[], object]) -> list[Group]:
        """For pods of the cluster."""
        flavors: dict[str, FlavorChoice] = {}
        if self._settings.flavors:
            for pod, choice in Simulation(self._view, self._settings, now).flavor_decisions():
                flavors[pod.uid] = choice
                on_pod()

        def cause(outcome: Attempt) -> tuple[str, bool]:
            on_pod()
            refusal = self._judge(outcome).refusal
            nowhere = refusal and f"fits nowhere: {refusal}"
            waiting = why_waiting(outcome.pod, self._view, fits=not refusal)
            gated = obstacle(outcome)
            return ", and ".join(filter(None, (waiting, gated, nowhere))), not (refusal or gated)

        ordered = sorted(pods, key=lambda pod: pod.key)
        return _grouped([Attempt(pod, None, flavor=flavors.get(pod.uid)) for pod in ordered], cause)

    def of_stuck(self, outcomes: Iterable[Attempt]) -> list[Group]:
        """For pods that do not get to run in a what-if, whose final state is the view."""

        def cause(outcome: Attempt) -> tuple[str, bool]:
            return obstacle(
                outcome
            ) or f"fits nowhere: {self._judge(outcome).refusal or 'its own node refuses it'}", False

        return _grouped(outcomes, cause)

    def brief(self, outcome: Attempt) -> Verdict:
        """On as many nodes as may be listed, the nearest misses first."""
        question = _question(outcome)
        if question not in self._verdicts:
            nearest = self._judge(outcome).nearest
            self._verdicts[question] = judge(outcome.pod, self._view, self._settings, outcome.plan, nearest)
        return self._verdicts[question]

    def whole(self, outcome: Attempt) -> Verdict:
        return judge(outcome.pod, self._view, self._settings, outcome.plan, outcome.among)

    def _judge(self, outcome: Attempt) -> _Judged:
        question = _question(outcome)
        if question not in self._judged:
            self._judged[question] = self._diagnose(outcome)
        return self._judged[question]

    def _diagnose(self, outcome: Attempt) -> _Judged:
        pod, among = outcome.pod, outcome.among
        if pod.node or among:
            reasons = (reason for reasons in self.whole(outcome).rejected.values() for reason in reasons)
            return _Judged(
                "" if pod.node else next((r.summary for r in reasons), ""), among or list(self._view.nodes)
            )
        diagnosis = result_of(diagnose(pod, self._view, self._settings, self._cache))

        def nearness(refusal: Refusal) -> tuple[int, int, str]:
            return -_STAGES[refusal.rule], -len(diagnosis.refused[refusal]), refusal.message

        refusals, nearest = sorted(diagnosis.refused, key=nearness), list[str]()
        for nodes in (diagnosis.fitting, *map(diagnosis.refused.__getitem__, refusals)):
            nearest += nsmallest(self._listed - len(nearest), nodes)
        if diagnosis.fitting:
            return _Judged("", nearest)
        return _Judged(refusals[0].message if refusals else "there is no node", nearest)


def obstacle(outcome: Attempt) -> str:
    """What keeps a pod from running in a what-if, other than the scheduler. It follows the pod's name."""
    if outcome.rejection:
        return f"is refused by {outcome.rejection}"
    if hold := outcome.hold:
        holder = f"{hold.holder.key} holds on {hold.holder.node}"
        return (
            f"can land away from the ReadWriteOnce claim {hold.claim}, which {holder}, and then never starts"
        )
    if outcome.flavor and not outcome.flavor.flavor:
        whom = "its group" if outcome.pod.membership else "it"
        problem = outcome.flavor.problem
        return f"stays gated: {problem.message if problem else f'no flavor suits {whom}'}"
    return ""


def _question(outcome: Attempt) -> object:
    pod = outcome.pod
    return pod.likeness, outcome.among, pod.node, pod.nominated_node and pod.uid


def _grouped(outcomes: Iterable[Attempt], cause: Callable[[Attempt], tuple[str, bool]]) -> list[Group]:
    groups: dict[tuple[str, bool], Group] = {}
    for outcome in outcomes:
        key = cause(outcome)
        groups.setdefault(key, Group(*key)).outcomes.append(outcome)
    return sorted(groups.values(), key=lambda group: (-len(group.outcomes), group.cause))
