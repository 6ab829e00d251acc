"""Finds the nodes to add and budgets to loosen so that a what-if succeeds, by playing it with them."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from extender.cluster.index.counts import summed
from extender.cluster.ledger import Standing
from extender.cluster.overlay import Overlay
from extender.cluster.view import View
from extender.explain.causes import obstacle
from extender.explain.chance import Scenario
from extender.explain.changes import AddNodes, ClusterChange, DeleteBudget, SetBudgetField
from extender.model.budget import Budget
from extender.model.kinds import BUDGETS
from extender.model.node import HOSTNAME, UNREACHABLE
from extender.model.pod import Pod
from extender.model.quantity import Amounts, Share
from extender.scheduling.placement import fits
from extender.simulate.nodes import NodeTemplate, add_node, template_of
from extender.simulate.scenarios import Blocked, Result
from extender.simulate.scheduler import Simulation
from extender.simulate.world import FEWEST_TO_SCORE, StartingPoint

ROUNDS = 4
"""A change can bring the next obstacle to light."""
MOST_TEMPLATES = 32


class Remedy(NamedTuple):
    changes: list[ClusterChange]
    """To be made together."""
    enough: bool
    """With them the change goes through."""


def without_room(result: Result) -> list[Pod]:
    """The pods that fit on no node, and are free to go to a new one."""
    return [each.pod for each in result.world.unplaced if not (obstacle(each) or each.among or each.pod.node)]


def missing_room(result: Result) -> Amounts:
    """What the pods that fit nowhere ask for."""
    return summed([pod.requests for pod in without_room(result)])


def remedy(
    result: Result, scenario: Scenario, start: StartingPoint, gone: Collection[str] = ()
) -> Remedy | None:
    """New nodes are copies of existing ones, but not of those that are `gone`."""
    # From the end of the what-if, so that new nodes also get the DaemonSets that it applies.
    world, sorts = result.world, _one_of_each_sort(start.view, gone)
    templates = [template_of(name, world.view, world.unplaced) for name in sorts]
    added: Counter[str] = Counter()
    advice: dict[str, ClusterChange] = {}
    amended, cluster = result, Overlay(start.view)
    for _ in range(ROUNDS):
        if nodes := dict(_more_nodes(amended, templates, start, added.total())):
            for name, template in nodes.items():
                add_node(template, name, cluster, start.settings)
                added[template.node.key] += 1
        elif budgets := _looser_budgets(amended, advice):
            for key, budget in budgets.items():
                cluster.put(budget) if budget else cluster.delete(BUDGETS, key)
        else:
            break
        amended = scenario(replace(start, view=cluster))
    if amended.obstacles >= result.obstacles:
        return None
    changes = [AddNodes(name, count) for name, count in added.items()]
    return Remedy([*changes, *advice.values()], enough=amended.succeeds)


def _one_of_each_sort(view: View, gone: Collection[str]) -> list[str]:
    """Nodes are of one sort if they differ only in name. The most common sort comes first."""
    sorts: dict[object, list[str]] = {}
    for name in sorted(view.nodes.keys() - gone):
        node = view.nodes[name]
        if node.has_taint(UNREACHABLE):
            continue
        labels = frozenset(pair for pair in node.labels.items() if pair[0] != HOSTNAME and pair[1] != name)
        pools = map(view.devices.pool, view.devices.on_node.get(name, ()))
        devices = frozenset((each.name.driver, len(each.devices)) for each in pools)
        sorts.setdefault((labels, node.taints, frozenset(node.allocatable.items()), devices), []).append(name)
    return [names[0] for names in sorted(sorts.values(), key=len, reverse=True)[:MOST_TEMPLATES]]


def _more_nodes(
    result: Result, templates: list[NodeTemplate], start: StartingPoint, added: int
) -> Iterator[tuple[str, NodeTemplate]]:
    """A pod that fits nowhere, not even on the nodes added so far, gets the first template that suits it."""
    trial = Simulation(result.world.view, start.settings, start.now, sample=FEWEST_TO_SCORE)
    hopeless = set()
    for pod in sorted(without_room(result), key=lambda pod: -pod.requests.get("cpu", 0)):
        if pod.likeness in hopeless or trial.place(pod, preempting=False).node:
            continue
        name = f"(new node {added + 1})"
        for template in templates:
            grown = trial.view.fork()
            add_node(template, name, grown, start.settings)
            if fits(pod, name, grown, start.settings):
                grown.commit()
                trial.place(pod, (name,), preempting=False)
                added += 1
                yield name, template
                break
        else:
            hopeless.add(pod.likeness)


def _looser_budgets(result: Result, advice: dict[str, ClusterChange]) -> dict[str, Budget | None]:
    """By key, with None for one to delete. A budget that only waits for a replacement is left alone."""
    view = result.world.view
    waiting = {budget.key for outcome in result.world.unplaced for budget in view.budgets_of(outcome.pod)}
    by_budget: dict[str, list[Blocked]] = {}
    for blocked in result.blocked:
        by_budget.setdefault(blocked.standings[0].budget.key, []).append(blocked)
    loosened: dict[str, Budget | None] = {}
    for key, blocked_pods in by_budget.items():
        if key not in waiting:
            loosened |= _loosened(blocked_pods, advice)
    return loosened


def _loosened(blocked: list[Blocked], advice: dict[str, ClusterChange]) -> Mapping[str, Budget | None]:
    first = blocked[0].standings[0]
    budget = first.budget
    overlapping = {other.budget.key: other.budget for each in blocked for other in each.standings}
    if len(overlapping) > 1:
        staying, *others = sorted(overlapping.values(), key=lambda each: (not each.owner, each.key))
        deleted = [each.key for each in others if not each.owner]
        advice.update({key: DeleteBudget(key, overlaps=staying.key) for key in deleted})
        return dict.fromkeys(deleted)
    if budget.owner:  # its operator would undo the edit
        return {}
    if not any(each.pod.ready for each in blocked):
        advice[budget.key] = SetBudgetField(budget.key, "unhealthyPodEvictionPolicy", "AlwaysAllow")
        return {budget.key: structs.replace(budget, lets_unhealthy_go=True)}
    advice[budget.key], amended = _allowing_one(first)
    return {budget.key: amended}


def _allowing_one(standing: Standing) -> tuple[SetBudgetField, Budget]:
    budget, kept = standing.budget, max(standing.healthy - 1, 0)
    if budget.max_unavailable and standing.expected and not standing.unscalable:
        most = Share(standing.expected - kept)
        return SetBudgetField(budget.key, "maxUnavailable", most), structs.replace(
            budget, max_unavailable=most
        )
    amended = structs.replace(budget, min_available=Share(kept), max_unavailable=None)
    return SetBudgetField(budget.key, "minAvailable", Share(kept)), amended
