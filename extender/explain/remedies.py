"""Finds the nodes to add and budgets to loosen so that a what-if succeeds, by playing it with them."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from extender.cluster.index.counts import summed
from extender.cluster.ledger import Standing
from extender.cluster.overlay import Overlay
from extender.explain.chance import Scenario
from extender.explain.changes import AddNodes, ClusterChange, DeleteBudget, SetBudgetField
from extender.model.budget import Budget
from extender.model.kinds import BUDGETS, NODES, PODS
from extender.model.node import HOSTNAME, UNREACHABLE
from extender.model.pod import Pod
from extender.model.quantity import UNIT, Amounts, Share
from extender.scheduling.placement import fits
from extender.simulate.nodes import NodeTemplate, add_node, movable, one_of_each_sort, template_of
from extender.simulate.pools.pool import place_of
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
    return [each.pod for each in result.world.unplaced if each.lacks_a_node]


def missing_room(result: Result) -> Amounts:
    """What the pods that fit nowhere ask for."""
    return summed([pod.requests for pod in without_room(result)])


def remedy(
    result: Result, scenario: Scenario, start: StartingPoint, gone: Collection[str] = ()
) -> Remedy | None:
    """New nodes are copies of existing ones, but not of those that are `gone`."""
    templates = _templates(result, start, gone)
    added: dict[str, NodeTemplate] = {}
    advice: dict[str, ClusterChange] = {}
    amended, cluster = result, Overlay(start.view)
    for _ in range(ROUNDS):
        if nodes := dict(_more_nodes(amended, templates, start, len(added))):
            for name, template in nodes.items():
                add_node(template, name, cluster, start.settings)
            added |= nodes
        elif budgets := _looser_budgets(amended, advice):
            for key, budget in budgets.items():
                cluster.put(budget) if budget else cluster.delete(BUDGETS, key)
        else:
            break
        amended = scenario(replace(start, view=cluster))
    if amended.obstacles >= result.obstacles:
        return None
    used = {move.target for move in amended.world.moves}
    if idle := [name for name in added if name not in used and not movable([name], amended.world.view)]:
        for name in idle:
            for daemon in list(cluster.residents(name).values()):
                cluster.delete(PODS, daemon.key)
            cluster.delete(NODES, name)
        if (leaner := scenario(replace(start, view=cluster))).obstacles <= amended.obstacles:
            amended, added = leaner, {name: each for name, each in added.items() if name not in idle}
    counts = Counter(template.node.key for template in added.values())
    changes = [
        _described(each, counts[each.node.key], templates) for each in templates if each.node.key in counts
    ]
    return Remedy([*changes, *advice.values()], enough=amended.succeeds)


def _templates(result: Result, start: StartingPoint, gone: Collection[str]) -> list[NodeTemplate]:
    """From the end of the what-if, so that new nodes also get the DaemonSets that it applies."""
    world, nodes = result.world, start.view.nodes
    working = (name for name, node in nodes.items() if name not in gone and not node.has_taint(UNREACHABLE))
    taints = {name: pool.taints for pool in start.pools if pool.chooses_shape for name in pool.members}
    templates = []
    for name in one_of_each_sort(working, start.view)[:MOST_TEMPLATES]:
        made = template_of(name, world.view if name in world.view.nodes else start.view, world.unplaced)
        # A pool's new nodes get the taints that it has now.
        templates.append(
            replace(made, node=structs.replace(made.node, taints=taints.get(name, made.node.taints)))
        )
    return templates


def _described(template: NodeTemplate, count: int, templates: list[NodeTemplate]) -> AddNodes:
    node, place = template.node, place_of(template.node.labels)
    others = [each.node.labels for each in templates if place_of(each.node.labels) == place]
    telling = {
        key: value
        for key, value in sorted(node.labels.items())
        if key != HOSTNAME and value != node.key and any(labels.get(key) != value for labels in others)
    }
    size = Counter(
        {name: n for name, n in node.allocatable.items() if name in ("cpu", "memory") or "/" in name}
    )
    for each in template.slices:
        size[each.pool.driver] += len(each.devices) * UNIT
    return AddNodes(count, place, +size, telling)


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
    """By key, with None for one to delete."""
    by_budget: dict[str, list[Blocked]] = {}
    for blocked in result.blocked_for_good:
        by_budget.setdefault(blocked.standings[0].budget.key, []).append(blocked)
    loosened: dict[str, Budget | None] = {}
    for blocked_pods in by_budget.values():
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
