"""Everything that `explain` has to say about one pod or workload."""

from dataclasses import dataclass, field
from functools import partial

from extender.cluster.store import Cluster
from extender.config import Settings
from extender.explain.lint import idle_terms
from extender.model.pod import Pod, pod_from
from extender.scheduling.flavors.choice import awaits_flavor
from extender.simulate.admission import admit
from extender.simulate.rollout import Rollout, fixes, play
from extender.simulate.scheduler import Outcome, Rehearsal
from extender.simulate.workloads import Workload
from extender.util.errors import BadInput


@dataclass(frozen=True)
class Explanation:
    workload: Workload
    outcomes: list[Outcome]
    warnings: list[str]
    runs_on: str = ""
    """The node of a pod that is already bound. It is judged as if it had to be scheduled again."""
    rollout: Rollout | None = None
    fixes: list[str] = field(default_factory=list)

    @property
    def fits(self) -> bool:
        """Every pod has a node, and nobody is evicted for it."""
        return all(outcome.node and not outcome.evicted for outcome in self.outcomes)


def admitted(workload: Workload, cluster: Cluster) -> list[Pod]:
    try:
        return [pod_from(raw) if workload.stored else admit(raw, cluster) for raw in workload.pods]
    except BadInput as error:
        whom = "Pod" if workload.kind == "Pod" else f"the pods of {workload.kind}"
        raise BadInput(f"the API server would reject {whom} {workload.key}: {error}") from error


def explain(
    workload: Workload, pods: list[Pod], cluster: Cluster, settings: Settings, now: float, *, thorough: bool
) -> Explanation:
    """`pods` are the workload's, admitted. The cluster is left as it was."""
    rehearse = partial(Rehearsal, cluster, settings, now)
    warnings = list(idle_terms(workload.pods[0], cluster)) if pods else []
    runs_on = pods[0].node if workload.stored else ""
    if runs_on:
        pods = [pods[0].on("")]
    elif pods and pods[0].node:
        warnings.append(_skips_scheduler(pods[0], cluster))
    if pods and awaits_flavor(pods[0]) and not settings.flavors:
        warnings.append("it waits for a flavor, and none are configured: pass the extender's --config")
    running = _running(workload, cluster)
    if workload.pace is None or not running:
        with rehearse(thorough=thorough) as rehearsal:
            return Explanation(workload, _replace_in_turn(pods, running, rehearsal), warnings, runs_on)
    with rehearse(thorough=thorough) as rehearsal:
        rollout = play(pods, running, workload.pace, rehearsal)
    advice = list(fixes(rollout, running, partial(rehearse, thorough=False))) if rollout.stuck else []
    return Explanation(workload, rollout.outcomes, warnings, rollout=rollout, fixes=advice)


def _skips_scheduler(pod: Pod, cluster: Cluster) -> str:
    if pod.node not in cluster.nodes:
        return f"nodeName: there is no node {pod.node}"
    return "nodeName: skips the scheduler, and with it pod affinity, spread, cordons and NoSchedule taints"


def _running(workload: Workload, cluster: Cluster) -> list[Pod]:
    if workload.kind == "Pod":
        return [pod for pod in [cluster.pods.get(workload.key)] if pod]
    return sorted(filter(workload.owns, cluster.pods.values()), key=lambda pod: pod.key)


def _replace_in_turn(pods: list[Pod], running: list[Pod], rehearsal: Rehearsal) -> list[Outcome]:
    """Each new pod takes over from the running one of its name, or else from any other."""
    namesakes = {pod.key: pod for pod in running}
    predecessors = {pod.key: namesakes.pop(pod.key) for pod in pods if pod.key in namesakes}
    others = list(namesakes.values())
    if not predecessors:
        predecessors = {pod.key: others.pop() for pod in pods if others}
    for surplus in others:
        rehearsal.remove(surplus)
    outcomes: list[Outcome] = []
    for pod in pods:
        if pod.key in predecessors:
            rehearsal.remove(predecessors[pod.key])
        outcomes.append(rehearsal.place(pod))
    return outcomes
