"""The result of `report`."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from extender.cluster.view import View
from extender.explain import dependence
from extender.explain.answer import Answer, CommandResult
from extender.explain.capacity.use import Use, pool_and_zone, use_by_zone
from extender.explain.pending import explain_pending
from extender.explain.report.census import Census
from extender.explain.report.concentration import concentrated
from extender.explain.report.disruptions import Disruptions
from extender.explain.report.finding import Check, Finding, Severity
from extender.explain.report.present import broken_rules, stuck_pods
from extender.explain.report.rollouts import Rollouts, with_templates
from extender.explain.report.screen import Screen
from extender.explain.scope import Scope
from extender.model.kinds import BUDGETS, CONTROLLERS, LIMIT_RANGES, PODS, QUOTAS, AnyKind
from extender.model.migration import BETA_ZONE, ZONE
from extender.model.shape import ObjectName
from extender.simulate.nodes import is_down
from extender.simulate.pools.survey import unread_pools
from extender.simulate.workloads.live import live_record, live_sample
from extender.simulate.world import StartingPoint
from extender.util.text import counted, listed

MOST_FIXED = 50
"""Fixes are sought for only so many of the worst findings, since each takes several more plays."""

Baseline = Mapping[str, Severity]
"""By the identity of each finding in an earlier report."""


class NodeRow(NamedTuple):
    name: str
    pool: str
    zone: str
    fullness: float
    """The larger of the shares of its CPU and memory that are requested."""
    is_down: bool
    drain: Answer


class WorkloadRow(NamedTuple):
    name: ObjectName
    replicas: int
    has_template: bool


@dataclass
class Report(CommandResult):
    findings: list[Finding]
    nodes: list[NodeRow]
    zones: list[str]
    """Those whose loss was tried. None if there is only one."""
    workloads: list[WorkloadRow]
    use: list[Use]
    pending: list[tuple[str, int]]
    """Each cause, with its number of pods."""
    scope: Scope
    made_at: float
    has_baseline: bool
    notes: list[str] = field(default_factory=list)

    @property
    def new(self) -> list[Finding]:
        return [each for each in self.findings if not each.is_known]


def sweep(
    start: StartingPoint, scope: Scope, baseline: Baseline | None, on_progress: Callable[[float], object]
) -> Report:
    view, census = start.view, Census(start.view, start.settings)
    screen, groups = Screen(start, census), explain_pending(None, start).groups
    waiting = [
        each.pod for group in groups for each in group.attempts if group.fits or each.pod.nominated_node
    ]
    disruptions, rollouts = Disruptions(start, census, screen, waiting), Rollouts(start, census, screen)
    in_scope = cache(lambda name: _is_in_scope(name, scope, census, view))
    zone_key, zones = _zones(view)
    names = sorted(name for name, node in view.nodes.items() if not is_down(node))
    templated = set(filter(in_scope, with_templates(view)))
    found, steps = disruptions.findings, 2 * len(names) + len(templated)
    for done, name in enumerate(names):
        disruptions.try_node(name)
        on_progress(done / steps)
    for done, (zone, members) in enumerate(zones.items(), 1):
        disruptions.try_zone((zone_key, zone), members)
        on_progress(len(names) * (1 + done / len(zones)) / steps)
    for done, workload in enumerate(sorted(templated)):
        for finding in filter(None, [rollouts.try_next(workload)]):
            found.add(finding)
        on_progress((2 * len(names) + done) / steps)
    for finding in (
        *concentrated(census, zone_key, start),
        *broken_rules(census, start),
        *stuck_pods(groups, census, start),
    ):
        found.add(finding)
    findings = _finished([f for f in found if any(map(in_scope, f.workloads or [f.subject]))], baseline or {})
    templated.difference_update(rollouts.untried)
    workloads = sorted(
        {*filter(in_scope, census.pods), *templated} - {n for n in census.pods if n.kind == "Node"}
    )
    pending = Counter[str]()
    for group in groups:
        pending[group.cause] += sum(in_scope(census.workload_of(each.pod)) for each in group.attempts)
    report = Report(
        Answer.of(not any(each.answer is Answer.NO and not each.is_known for each in findings)),
        findings,
        _node_rows(findings, start),
        list(zones),
        [WorkloadRow(name, len(census.replicas(name)), name in templated) for name in workloads],
        use_by_zone(view, start.pools),
        (+pending).most_common(),
        scope,
        start.now,
        baseline is not None,
    )
    report.doubt(f"{each.subject} {each.message}" for each in report.new)
    report.notes += _untried(report, view)
    report.depends_on, report.mentions = _needed(census, view), unread_pools(view) if findings else set()
    return report


def _zones(view: View) -> tuple[str, dict[str, list[str]]]:
    """The label, and the nodes of each zone that works. Losing the only zone teaches nothing."""
    key = ZONE if view.topology.domains(ZONE) else BETA_ZONE
    zones: dict[str, list[str]] = {}
    for name, zone in sorted(view.topology.domains(key).items(), key=lambda pair: pair[::-1]):
        zones.setdefault(zone, []).append(name)
    zones = {zone: names for zone, names in zones.items() if not all(is_down(view.nodes[n]) for n in names)}
    return (key, zones) if len(zones) > 1 else ("", {})


def _is_in_scope(name: ObjectName, scope: Scope, census: Census, view: View) -> bool:
    namespace = name.key.partition("/")[0]
    if scope.selector is None:
        return scope.has(namespace, {})
    labels = [pod.labels for pod in census.pods.get(name, ())]
    if not labels and (live := live_sample(name, view)):
        labels = [live.pods[0].metadata.labels or {}]
    return any(scope.has(namespace, each) for each in labels)


def _finished(findings: list[Finding], baseline: Baseline) -> list[Finding]:
    for each in findings:
        each.is_known = each.identity in baseline and each.severity <= baseline[each.identity]
        each.nodes, each.zones = sorted(set(each.nodes)), sorted(set(each.zones))
    findings.sort(key=lambda each: each.is_known)
    for each in [each for each in findings if each.find_fixes][:MOST_FIXED]:
        each.fixes += each.find_fixes() if each.find_fixes else ()
    return findings


def _node_rows(findings: Iterable[Finding], start: StartingPoint) -> list[NodeRow]:
    view, drains = start.view, dict[str, Answer]()
    for finding in sorted(
        (each for each in findings if each.check is Check.DRAIN), key=lambda each: each.severity
    ):
        drains |= dict.fromkeys(finding.nodes, finding.answer)
    rows = []
    for name, (pool, zone) in pool_and_zone(view, start.pools).items():
        node, used = view.nodes[name], view.used(name)
        shares = (
            used.get(each, 0) / node.allocatable[each]
            for each in ("cpu", "memory")
            if node.allocatable.get(each)
        )
        rows.append(
            NodeRow(name, pool, zone, max(shares, default=0), is_down(node), drains.get(name, Answer.YES))
        )
    return sorted(rows, key=lambda row: (row.pool, row.zone, row.name))


def _untried(report: Report, view: View) -> Iterable[str]:
    if down := [row.name for row in report.nodes if row.is_down]:
        yield f"Not drained or lost, as they are down already: {listed(down, 3)}"
    if not report.zones:
        yield "No zone was lost, as there are not two"
    rows = (row for row in report.workloads if row.name.kind in CONTROLLERS and row.name.kind != "Job")
    known = ((row, live_record(row.name, view)) for row in rows if not row.has_template)
    if lacking := [row.name.key for row, record in known if not (record and record.replicas == 0)]:
        some = counted(len(lacking), "workload")
        yield f"No rollout was tried for {some} whose template we lack: {listed(lacking, 3)}"


def _needed(census: Census, view: View) -> set[AnyKind]:
    if not view.unread:
        return set()
    unlike = {(pod.spec, pod.claims[:1]): pod for pods in census.pods.values() for pod in pods[:1]}.values()
    kinds: set[AnyKind] = {
        PODS,
        BUDGETS,
        QUOTAS,
        LIMIT_RANGES,
        *(CONTROLLERS[n.kind] for n in census.pods if n.kind in CONTROLLERS),
    }
    return kinds.union(*(dependence.to_place(pod, (), view) for pod in unlike))
