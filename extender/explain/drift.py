"""What has drifted since pods were placed: spread, nodes' labels, and budgets that allow nothing."""

from collections.abc import Iterator
from typing import NamedTuple

from extender.cluster.index.node_sets import NodeFilter
from extender.cluster.view import View
from extender.config import Settings
from extender.model.kinds import BUDGETS, PODS
from extender.model.pod import Pod
from extender.model.term import Spread
from extender.scheduling.neighbours import MAX_NAMED
from extender.scheduling.rule import Cycle
from extender.scheduling.rules import node_affinity, spread
from extender.scheduling.spreading import constraints_of, count_in_domains, eligible_nodes, inclusion_filters
from extender.simulate.evictions import Evictions, Standing

BUDGET = "disruptionBudget"


class Drift(NamedTuple):
    rule: str
    subject: str
    """`Kind namespace/name`"""
    message: str
    """It follows the subject."""
    pods: list[Pod]


def drift(view: View, settings: Settings) -> list[Drift]:
    running = [pod for pod in view.table(PODS).values() if pod.node in view.nodes and not pod.terminating]
    found = [*_skewed(running, view, settings), *_misplaced(running, view), *_dead_budgets(running, view)]
    return sorted(found, key=lambda each: (each.subject, each.message))


def _skewed(running: list[Pod], view: View, settings: Settings) -> Iterator[Drift]:
    seen: dict[NodeFilter, set[Spread]] = {}
    for pod in {pod.likeness: pod for pod in running}.values():
        cycle = Cycle(pod, view, settings)
        constraints = constraints_of(cycle, hard=True)
        keys = frozenset(each.topology_key for each in constraints)
        filters = inclusion_filters(constraints, keys, cycle)
        counted = {policies: seen.setdefault(wanted, set()) for policies, wanted in filters.items()}
        for constraint, eligible in zip(constraints, eligible_nodes(constraints, keys, cycle), strict=True):
            if constraint in counted[constraint.policies]:
                continue
            counted[constraint.policies].add(constraint)
            key = constraint.topology_key
            counts, domains = count_in_domains(constraint, eligible, view), eligible.domains(key)
            most = max(counts, key=lambda domain: (counts[domain], domain), default="")
            least = (
                min(counts.values())
                if counts and len(counts) >= max(len(domains), constraint.min_domains)
                else 0
            )
            if (skew := counts.get(most, 0) - least) > constraint.max_skew:
                message = (
                    f"has a skew of {skew} by {key}, above its maxSkew of {constraint.max_skew}: "
                    f"{most} has {counts[most]} of its pods, and the emptiest domain {least}"
                )
                crowd = (
                    p
                    for p in view.matches.matching((constraint.selector,))
                    if view.nodes[p.node].labels.get(key) == most
                )
                yield Drift(spread.NAME, pod.workload, message, _named(list(crowd)))


def _misplaced(running: list[Pod], view: View) -> Iterator[Drift]:
    for pod in running:
        spec, labels, subject = pod.spec, view.nodes[pod.node].labels, f"Pod {pod.key}"
        for key, wanted in spec.node_selector.items():
            if labels.get(key) != wanted:
                has = f"has {key}={labels[key]}" if key in labels else f"has no label {key}"
                yield Drift(
                    node_affinity.SELECTOR, subject, f"selects {key}={wanted}, but {pod.node} {has}", [pod]
                )
        if spec.node_affinity and not view.topology.selected(spec.node_affinity, {pod.node}):
            yield Drift(
                node_affinity.AFFINITY,
                subject,
                f"needs a node with {spec.node_affinity}, and {pod.node} is not one",
                [pod],
            )


def _dead_budgets(running: list[Pod], view: View) -> Iterator[Drift]:
    evictions = Evictions(view, view)
    covered: dict[tuple[str, ...], list[Pod]] = {}
    for pod in running if view.table(BUDGETS) else ():
        if budgets := view.budgets_of(pod):
            covered.setdefault(tuple(sorted(each.key for each in budgets)), []).append(pod)
    for (key, *others), pods in covered.items():
        standing, subject = evictions.standing(view.table(BUDGETS)[key]), f"PodDisruptionBudget {key}"
        if others:
            message = f"shares pods with {', '.join(others)}, and a pod under two budgets cannot be evicted"
            yield Drift(BUDGET, subject, message, _named(pods))
        elif standing.never_allows:
            yield Drift(BUDGET, subject, f"can never allow an eviction: it {demand(standing)}", _named(pods))


def demand(standing: Standing) -> str:
    """Why a budget allows no eviction. It follows the budget's name."""
    if standing.unscalable:
        return "counts against a number of replicas, and covers pods whose controller has none"
    if not standing.expected:
        return "expects no pods, and so lets none go"
    return f"needs {standing.desired} of {standing.expected} pods healthy, and {standing.healthy} are"


def _named(pods: list[Pod]) -> list[Pod]:
    return sorted(pods, key=lambda pod: pod.key)[:MAX_NAMED]
