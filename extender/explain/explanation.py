"""Everything that `explain` has to say about one pod or workload."""

from dataclasses import dataclass, field
from functools import partial

from extender.cluster.view import View
from extender.config import Settings
from extender.explain.fixes import rollout_fixes
from extender.explain.lint import idle_terms
from extender.explain.verdict import Verdict, judge
from extender.model.kinds import PODS
from extender.model.pod import Pod, pod_from
from extender.scheduling.flavors.choice import awaits_flavor
from extender.simulate.admission import admit
from extender.simulate.rollout import Rollout, play
from extender.simulate.scheduler import Outcome, Simulation
from extender.simulate.workloads import Workload
from extender.util.errors import BadInput


@dataclass(frozen=True)
class Explanation:
    workload: Workload
    outcomes: list[Outcome]
    verdicts: dict[Outcome, Verdict]
    warnings: list[str]
    runs_on: str = ""
    """The node of a pod that is already bound. It is judged as if it had to be scheduled again."""
    rollout: Rollout | None = None
    fixes: list[str] = field(default_factory=list)

    @property
    def fits(self) -> bool:
        """Every pod has a node, and nobody is evicted for it."""
        return all(outcome.node and not outcome.evicted for outcome in self.outcomes)


def admitted(workload: Workload, view: View) -> list[Pod]:
    try:
        return [pod_from(raw) if workload.stored else admit(raw, view) for raw in workload.pods]
    except BadInput as error:
        whom = "Pod" if workload.kind == "Pod" else f"the pods of {workload.kind}"
        raise BadInput(f"the API server would reject {whom} {workload.key}: {error}") from error


def explain(
    workload: Workload, pods: list[Pod], view: View, settings: Settings, now: float, *, thorough: bool
) -> Explanation:
    """`pods` are the workload's, admitted."""
    warnings = list(idle_terms(workload.pods[0], view)) if pods else []
    runs_on = pods[0].node if workload.stored else ""
    if runs_on:
        pods = [pods[0].on("")]
    elif pods and pods[0].node:
        warnings.append(_skips_scheduler(pods[0], view))
    if pods and awaits_flavor(pods[0]) and not settings.flavors:
        warnings.append("it waits for a flavor, and none are configured: pass the extender's --config")
    running, judged = _running(workload, view), _Verdicts(settings, thorough=thorough)
    simulation = Simulation(view, settings, now, judged.witness)
    if workload.pace is None or not running:
        outcomes = _replace_in_turn(pods, running, simulation)
        return Explanation(workload, outcomes, judged.verdicts, warnings, runs_on)
    rollout, advice = play(pods, running, workload.pace, simulation), []
    if stuck := rollout.stuck:
        start = partial(Simulation, view, settings, now)
        advice = list(rollout_fixes(rollout, judged.verdicts[stuck], pods, running, start))
    return Explanation(workload, rollout.outcomes, judged.verdicts, warnings, rollout=rollout, fixes=advice)


class _Verdicts:
    """A verdict costs several times what placing does.

    Unless `thorough`, only the first pod and those that do not simply fit get one.
    """

    def __init__(self, settings: Settings, *, thorough: bool) -> None:
        self._settings = settings
        self._thorough = thorough
        self._placed_one = False
        self._last: tuple[object, Verdict] | None = None
        self.verdicts: dict[Outcome, Verdict] = {}

    def witness(self, outcome: Outcome, view: View) -> None:
        if self._thorough or not self._placed_one or outcome.node is None or outcome.plan:
            question = (outcome.pod.likeness, view.revision)
            if self._last is None or self._last[0] != question:
                self._last = question, judge(outcome.pod, view, self._settings, outcome.plan)
            self.verdicts[outcome] = self._last[1]
        self._placed_one |= bool(outcome.node)


def _skips_scheduler(pod: Pod, view: View) -> str:
    if pod.node not in view.nodes:
        return f"nodeName: there is no node {pod.node}"
    return "nodeName: skips the scheduler, and with it pod affinity, spread, cordons and NoSchedule taints"


def _running(workload: Workload, view: View) -> list[Pod]:
    if workload.kind == "Pod":
        return [pod for pod in [view.table(PODS).get(workload.key)] if pod]
    return sorted(filter(workload.owns, view.table(PODS).values()), key=lambda pod: pod.key)


def _replace_in_turn(pods: list[Pod], running: list[Pod], simulation: Simulation) -> list[Outcome]:
    """Each new pod takes over from the running one of its name, or else from any other."""
    namesakes = {pod.key: pod for pod in running}
    predecessors = {pod.key: namesakes.pop(pod.key) for pod in pods if pod.key in namesakes}
    others = list(namesakes.values())
    if not predecessors:
        predecessors = {pod.key: others.pop() for pod in pods if others}
    for surplus in others:
        simulation.remove(surplus)
    outcomes: list[Outcome] = []
    for pod in pods:
        if pod.key in predecessors:
            simulation.remove(predecessors[pod.key])
        outcomes.append(simulation.place(pod))
    return outcomes
