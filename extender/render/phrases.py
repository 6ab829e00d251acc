"""The sentences that every output format shares."""

import shlex
from collections.abc import Sequence

from extender.explain import changes
from extender.explain.answer import Answer
from extender.explain.capacity.removable import Stay
from extender.explain.capacity.replicas import Filled
from extender.explain.chance import Odds
from extender.explain.changes import ClusterChange, Fix, SimpleFix
from extender.explain.drift import demand
from extender.explain.forecast import Forecast
from extender.explain.report.finding import Check, Finding
from extender.explain.report.sweep import Report
from extender.model.pod import TEMPLATE_HASH, Pod
from extender.model.quantity import Amounts, format_amount
from extender.simulate.admission.quotas import format_quota
from extender.simulate.controllers.play import Play
from extender.simulate.pools.growth import NewNode, by_pool
from extender.simulate.release import Idle
from extender.simulate.scenarios import Blocked
from extender.util.text import counted, listed

TRY_REBALANCE = "`kube-extender rebalance` says which evictions would repair this."


def suggestion(change: ClusterChange | Fix) -> str:
    match change:
        case changes.AddNodes():
            return _more_nodes(change)
        case changes.DeleteBudget(budget, overlaps):
            return f"Delete the budget {budget}, which overlaps {overlaps}."
        case changes.SetBudgetField(budget, field, value):
            return f"In the budget {budget}, set {field}: {value}."
        case changes.RaiseQuota(quota, hard):
            raised = (f"{name} to {format_quota(name, amount)}" for name, amount in hard.items())
            return f"In ResourceQuota {quota}, raise {' and '.join(raised)}."
        case changes.SetMaxUnavailable(pods):
            return f"Set maxUnavailable: {pods}, so that old pods make way first."
        case changes.DeletePods(pods, force=True):
            return f"If the node is really down, force-delete {', '.join(pods)}, or delete the Node."
        case changes.DeletePods(pods, _):
            return f"After applying it, delete {', '.join(pods)} by hand."
        case changes.NoStrategyHelps(replicas, because_of_disk):
            trouble = "cannot all share the disk" if because_of_disk else "do not fit"
            return f"No strategy helps: {replicas} replicas {trouble} even without the old pods."
        case changes.SpreadBy(key):
            settings = f"whenUnsatisfiable: ScheduleAnyway and matchLabelKeys: [{TEMPLATE_HASH}]"
            return f"Add a topologySpreadConstraint by {key}, with maxSkew: 1, {settings}."
        case SimpleFix.NO_SURGE:
            return "Set maxSurge: 0 and maxUnavailable: 1, so that on each node the old pod goes first."
        case SimpleFix.HONOR_TAINTS:
            why = "Nodes whose taints it does not tolerate now count, and hold the minimum down."
            return f"Set nodeTaintsPolicy: Honor in its spread constraints. {why}"
        case SimpleFix.RECREATE:
            return "Or set strategy.type: Recreate, which stops every old pod before it starts a new one."
        case SimpleFix.RECREATE_TO_FREE_DISK:
            return "Set strategy.type: Recreate, so that the old pod lets go of the disk first."
        case SimpleFix.LABEL_KEYS_HELP_LATER:
            return "Its matchLabelKeys helps only later rollouts: the old pods lack it, and repel the new."
        case SimpleFix.ADDING_LABEL_KEYS_HELPS_LATER:
            keys = f"matchLabelKeys: [{TEMPLATE_HASH}]"
            return f"Adding {keys} helps only later rollouts: old pods repel the new."


def _more_nodes(change: changes.AddNodes) -> str:
    pool, instance_type, zone = change.place
    labels = [f"{key}={value}" for key, value in change.labels.items()]
    parts = (
        f"Add {counted(change.count, 'node')}",
        f"of type {instance_type}" if instance_type else f"of {amounts(change.size)}",
        zone and f"in zone {zone}",
        pool and f"to the pool {pool}",
        "" if pool or not labels else f"with {listed(labels, 3)}",
    )
    return " ".join(filter(None, parts)) + "."


def amounts(of: Amounts) -> str:
    return ", ".join(f"{format_amount(name, amount)} {name}" for name, amount in of.items() if name != "pods")


def scale_up(nodes: Sequence[NewNode]) -> list[str]:
    """A clause for each pool."""
    clauses = []
    for pool, places in by_pool(nodes).items():
        types = listed(sorted({each.instance_type for each in places} - {""}), 3)
        zones = listed(sorted({each.zone for each in places} - {""}), 3)
        detail = " in ".join(filter(None, (types, zones)))
        clauses.append(f"the pool {pool} adds {counted(len(places), 'node')}" + f" ({detail})" * bool(detail))
    return clauses


def verdict_of(report: Report) -> str:
    new, known = report.new, len(report.findings) - len(report.new)
    sure = sum(each.answer is Answer.NO for each in new)
    fresh = "new " * report.has_baseline
    if sure:
        text = counted(sure, f"{fresh}finding") + f", and {len(new) - sure:,} that we cannot tell" * (
            sure < len(new)
        )
        return f"No: {text}." + f" The baseline has {known:,} more." * bool(known)
    if report.answer is Answer.UNKNOWN:
        return f"Cannot tell: {report.doubts[0]}."
    if known:
        return f"Yes: nothing new. The baseline has all of the {counted(known, 'finding')}."
    return "Yes: it survives all that we tried, and nothing is broken or stuck now."


def what_was_tried(report: Report) -> str:
    nodes = counted(sum(not each.is_down for each in report.nodes), "node")
    zones = f", losing each of {counted(len(report.zones), 'zone')}" * bool(report.zones)
    rollouts = counted(sum(each.has_template for each in report.workloads), "next rollout")
    namespace, selector = report.scope
    narrowed = " and ".join(
        filter(None, (namespace and f"in {namespace}", f"with {selector}" if selector else ""))
    )
    return f"We tried draining and losing each of {nodes}{zones}, and {rollouts}." + (
        f" Only workloads {narrowed} count." * bool(narrowed)
    )


def where_else(finding: Finding) -> str:
    """Empty if its message names the only place."""
    if len(finding.nodes) + len(finding.zones) < 2:
        return ""
    places = (("node", finding.nodes), ("zone", finding.zones))
    return "; ".join(f"{counted(len(names), noun)}: {listed(names, 5)}" for noun, names in places if names)


def fixes_of(finding: Finding) -> list[str]:
    return [*map(suggestion, finding.fixes), *[TRY_REBALANCE] * (finding.check is Check.AUDIT)]


def command_line(finding: Finding) -> str:
    return shlex.join(["kube-extender", *finding.command])


def what_stops(filled: Filled) -> list[str]:
    """Those that more room would end come first."""
    stops = sorted(filled.stops.items(), key=lambda pair: (not pair[0].resolvable, -pair[1], pair[0].message))
    counts = (
        f"{nodes:,} {each.message}" if each.message.startswith("node(s)") else each.message
        for each, nodes in stops
    )
    return [f"it {filled.cause}"] if filled.cause else list(counts)


def why_it_stays(stay: Stay) -> list[tuple[str, Pod | None]]:
    return [
        *((f"a pod {pin.cause}" if pin.pod else pin.cause, pin.pod) for pin in stay.pins),
        *((f"for {each.autoscaler}, {each.cause}", each.pod) for each in stay.blockers),
        *((f"{said.autoscaler} last said: {said.message}", None) for said in filter(None, [stay.said])),
    ]


def workload_fixes(forecast: Forecast) -> list[str]:
    return [f"{workload.title}: {suggestion(fix)}" for workload, fix in forecast.fixes]


def why_blocked(blocked: Blocked) -> str:
    first, *others = blocked.standings
    if others:
        keys = ", ".join(each.budget.key for each in blocked.standings)
        return f"a pod under more than one budget cannot be evicted: {keys}"
    owned = f". It belongs to {first.budget.owner}, so change that and not the budget" * bool(
        first.budget.owner
    )
    return f"the budget {first.budget.key} {demand(first)}{owned}"


def why_waiting(played: Play) -> str:
    """For a workload whose controller waits for pods that were there before."""
    first, *others = played.awaited
    more = f" and {counted(len(others), 'other pod')}" * bool(others)
    if played.world.cannot_end(first):
        return f"it waits for {first.key}{more}, which cannot end while the node {first.node} is unreachable"
    return f"it waits for {first.key}{more} to be ready, and never replaces a pod that is not"


def why_idle(played: Play) -> str:
    """For a workload that replaces no pod."""
    release = played.release
    if release.idle is Idle.ONLY_NEW_PODS:
        return "running pods keep their old template until they are deleted"
    return f"{'unchanged' if release.idle is Idle.UNCHANGED else 'paused'}, so nothing is rolled out"


def chance(odds: Odds) -> list[str]:
    if odds.close:
        return []  # it is the cause of the unknown answer
    if odds.details_vary:
        return ["Which pods are left over rests on how ties break. The answer was the same in every play."]
    return ["This may rest on how ties break. It is too large to play in other orders."] * (
        odds.untried and not odds.result.succeeds
    )
