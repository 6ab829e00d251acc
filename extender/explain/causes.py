"""Groups pods that have no node by the cause. Pods that are alike are judged only once."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from heapq import nsmallest
from typing import NamedTuple

from extender.cluster.view import View
from extender.config import Settings
from extender.explain.verdict import Verdict, judge
from extender.explain.waiting import why_waiting
from extender.model.autoscaler_reports import AutoscalerEvent
from extender.model.pod import Pod
from extender.scheduling.diagnosis import diagnose
from extender.scheduling.flavors.choice import FlavorChoice
from extender.scheduling.registry import RULES
from extender.scheduling.rule import Refusal
from extender.scheduling.verdict_cache import VerdictCache
from extender.simulate.pools.growth import Outlook
from extender.simulate.scheduler import Attempt, Simulation
from extender.util.steps import result_of

NODES_LISTED = 100_000
"""How many nodes the JSON lists, over all pods. Every node for thousands of pods would be gigabytes."""
FEWEST_LISTED = 5

_STAGES = {name: stage for stage, rule in enumerate(RULES) for name in rule.names}


class _Judged(NamedTuple):
    refusal: str
    """Why the nodes that passed the most rules were refused. Empty if some node fits."""
    nearest: Sequence[str]
    is_crowded: bool = False


@dataclass
class Group:
    cause: str
    """The rest of a sentence that starts with a pod's name."""
    fits: bool
    attempts: list[Attempt] = field(default_factory=list)
    is_sure: bool = True
    """False if whether they fit rests on something that we do not check."""
    outlook: Outlook = field(default_factory=Outlook)
    said: AutoscalerEvent | None = None
    """An autoscaler's last word on one of them."""

    @property
    def keys(self) -> list[str]:
        return [attempt.pod.key for attempt in self.attempts]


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
        """Groups pods that are pending in the cluster itself."""
        flavors: dict[str, FlavorChoice] = {}
        if self._settings.flavors:
            for pod, choice in Simulation(self._view, self._settings, now).flavor_decisions():
                flavors[pod.uid] = choice
                on_pod()

        def cause(attempt: Attempt) -> tuple[str, bool]:
            on_pod()
            refusal = self._judge(attempt).refusal
            nowhere = refusal and f"fits nowhere: {refusal}"
            waiting = why_waiting(attempt.pod, self._view, fits=not refusal)
            gated = obstacle(attempt)
            return ", and ".join(filter(None, (waiting, gated, nowhere))), not (refusal or gated)

        ordered = sorted(pods, key=lambda pod: pod.key)
        return _grouped([Attempt(pod, None, flavor=flavors.get(pod.uid)) for pod in ordered], cause)

    def of_stuck(self, attempts: Iterable[Attempt]) -> list[Group]:
        """Groups the pods that did not get to run in a what-if. The view must be its final state."""

        def cause(attempt: Attempt) -> tuple[str, bool]:
            if other := obstacle(attempt):
                return other, False
            return f"fits nowhere: {self._judge(attempt).refusal or 'its own node refuses it'}", False

        return _grouped(attempts, cause)

    def short_verdict(self, attempt: Attempt) -> Verdict:
        """The verdict on only as many nodes as the JSON lists: those that came closest to fitting."""
        key = _cache_key(attempt)
        if key not in self._verdicts:
            nearest = self._judge(attempt).nearest
            self._verdicts[key] = judge(attempt.pod, self._view, self._settings, attempt.plan, nearest)
        return self._verdicts[key]

    def lacks_only_room(self, attempt: Attempt) -> bool:
        """On some node."""
        return self._judge(attempt).is_crowded

    def full_verdict(self, attempt: Attempt) -> Verdict:
        return judge(attempt.pod, self._view, self._settings, attempt.plan, attempt.among)

    def _judge(self, attempt: Attempt) -> _Judged:
        key = _cache_key(attempt)
        if key not in self._judged:
            self._judged[key] = self._diagnose(attempt)
        return self._judged[key]

    def _diagnose(self, attempt: Attempt) -> _Judged:
        pod, among = attempt.pod, attempt.among
        if pod.node or among:
            reasons = [] if pod.node else self.full_verdict(attempt).reasons
            return _Judged(reasons[0].summary if reasons else "", among or list(self._view.nodes))
        diagnosis = result_of(diagnose(pod, self._view, self._settings, self._cache))

        def nearness(refusal: Refusal) -> tuple[int, int, str]:
            stage = len(_STAGES) * 2 if refusal is diagnosis.aborted else _STAGES[refusal.rule]
            return -stage, -len(diagnosis.refused[refusal]), refusal.message

        refusals, nearest = sorted(diagnosis.refused, key=nearness), list[str]()
        for nodes in (diagnosis.fitting, *map(diagnosis.refused.__getitem__, refusals)):
            nearest += nsmallest(self._listed - len(nearest), nodes)
        if diagnosis.fitting:
            return _Judged("", nearest)
        return _Judged(
            refusals[0].message if refusals else "there is no node", nearest, bool(diagnosis.crowded)
        )


def obstacle(attempt: Attempt) -> str:
    """What other than the scheduler keeps a pod from running, as words to put after its name. Or empty."""
    if attempt.rejection:
        return f"is refused by {attempt.rejection}"
    if disk := attempt.disk_in_use:
        user = f"{disk.user.key} uses on {disk.user.node}"
        return f"can land away from the ReadWriteOnce claim {disk.claim}, which {user}, and then never starts"
    if attempt.node_down:
        return f"tolerates the unreachable node {attempt.node}, lands there, and never starts"
    if attempt.flavor and not attempt.flavor.flavor:
        whom = "its group" if attempt.pod.membership else "it"
        problem = attempt.flavor.problem
        return f"stays gated: {problem.message if problem else f'no flavor suits {whom}'}"
    return ""


def _cache_key(attempt: Attempt) -> object:
    pod = attempt.pod
    return pod.likeness, attempt.among, pod.node, pod.nominated_node and pod.uid


def _grouped(attempts: Iterable[Attempt], cause: Callable[[Attempt], tuple[str, bool]]) -> list[Group]:
    groups: dict[tuple[str, bool], Group] = {}
    for attempt in attempts:
        key = cause(attempt)
        groups.setdefault(key, Group(*key)).attempts.append(attempt)
    return sorted(groups.values(), key=lambda group: (-len(group.attempts), group.cause))
