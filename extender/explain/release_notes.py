"""What to tell of a release besides whether its pods fit."""

from collections.abc import Iterable, Iterator

from extender.cluster.ledger import Standing
from extender.cluster.view import View
from extender.config import Settings
from extender.explain.doubts import MAX_NAMES, named
from extender.explain.drift import demand
from extender.explain.lint import idle_terms, unknown_scheduler
from extender.model.labels import FLAVOR
from extender.model.pod import Pod
from extender.scheduling.flavors.choice import awaits_flavor
from extender.scheduling.live_class import runtime_of
from extender.simulate.release import Release
from extender.util.text import listed

_NO_FLAVORS = "it waits for a flavor, and none are configured: pass the extender's --config"


def warnings_about(release: Release, view: View, settings: Settings) -> list[str]:
    workload = release.workload
    warnings = list(workload.warnings)
    if workload.kind == "DaemonSet" and not workload.nodes:
        warnings.append("no node suits its node selector, node affinity and tolerations, so it has no pods")
    if release.assumed and not (release.idle and len(release.pods) <= len(release.running)):
        warnings.append(
            f"we assumed that admission gives its new pods {listed(release.assumed, 2 * MAX_NAMES)}"
        )
    if release.idle and (pending := [pod for pod in release.running if not (pod.node or pod.terminating)]):
        warnings.append(f"these of its pods are pending already: {named(pending)}")
    for pod in release.pods[:1]:
        warnings += [*idle_terms(workload.pods[0], view), *_skew_after_rollout(release, view)]
        if not workload.stored:
            warnings += [_skips_scheduler(pod, view)] if pod.node else unknown_scheduler(pod, view)
        if conflict := runtime_of(pod, view, settings.runtime_classes).conflict:
            warnings.append(f"{conflict}. The pod keeps its own selector")
        warnings += [_NO_FLAVORS] * (awaits_flavor(pod) and not settings.flavors)
    return warnings


def left_to_others(pod: Pod, view: View, settings: Settings) -> Iterator[str]:
    """What must happen, and may not, before a new pod is scheduled."""
    if gates := [gate for gate in pod.spec.gates if gate != FLAVOR]:
        yield f"its pods are not scheduled while they have gates: {listed(gates, MAX_NAMES)}"
    if awaits_flavor(pod) and not settings.flavors:
        yield _NO_FLAVORS
    if pod.spec.scheduler not in settings.scheduler_names:
        yield from unknown_scheduler(pod, view)


def blocking_budgets(standings: Iterable[Standing], view: View) -> Iterator[str]:
    overlaps = set[str]()
    for standing in standings:
        budget, covered = standing.budget, view.matches.matching((standing.budget.selector,))
        others = sorted({each.key for pod in covered for each in view.budgets_of(pod)} - {budget.key})
        lead = f"The budget {budget.key} will block every drain of its pods' nodes"
        if others and budget.key not in overlaps:
            overlaps.update(others)
            yield f"{lead}: it shares pods with {listed(others, MAX_NAMES)}"
        elif covered and standing.never_allows:
            yield f"{lead}: it {demand(standing)}"


def _skew_after_rollout(release: Release, view: View) -> Iterator[str]:
    """New pods are spread against old ones, which then go from any domain."""
    pace, label = release.workload.pace, release.workload.revision_label
    if not (label and pace and pace.surge) or release.idle:
        return
    for spread in release.pods[0].spec.spread:
        key, most = spread.topology_key, spread.max_skew
        counts_old = any(view.namespaces.selects(spread.selector, pod) for pod in release.running)
        if counts_old and len(release.pods) > most and len(set(view.topology.domains(key).values())) > 1:
            yield (
                f"its rollout can end above its maxSkew of {most} by {key}, since old pods count and go. "
                f"Add matchLabelKeys: [{label}] to the constraint"
            )


def _skips_scheduler(pod: Pod, view: View) -> str:
    if pod.node not in view.nodes:
        return f"nodeName: there is no node {pod.node}"
    return "nodeName: skips the scheduler, and with it pod affinity, spread, cordons and NoSchedule taints"
