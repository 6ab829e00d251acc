"""Finds the nodes to add and budgets to loosen so that a what-if succeeds, by playing it with them."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from extender.cluster.index.counts import summed
from extender.cluster.view import View
from extender.explain.causes import obstacle
from extender.explain.chance import Scenario
from extender.explain.changes import AddNodes, ClusterChange, DeleteBudget, SetBudgetField
from extender.model.budget import Budget
from extender.model.node import HOSTNAME, Node
from extender.model.pod import Pod
from extender.model.quantity import Amounts, Share
from extender.scheduling.rules.cordon import CORDON_TAINT
from extender.simulate.evictions import Standing
from extender.simulate.scenarios import TIED_TO_THEIR_NODE, Blocked, Result
from extender.simulate.scheduler import Simulation
from extender.simulate.world import FEWEST_TO_SCORE, StartingPoint

ROUNDS = 4
"""A change can bring the next obstacle to light."""
MOST_MODELS = 32


class Remedy(NamedTuple):
    changes: list[ClusterChange]
    """All of them are needed."""
    enough: bool


def without_room(result: Result) -> list[Pod]:
    return [each.pod for each in result.world.unplaced if not (obstacle(each) or each.among or each.pod.node)]


def missing_room(result: Result) -> Amounts:
    """What the pods that fit nowhere ask for."""
    return summed([pod.requests for pod in without_room(result)])


def remedy(
    result: Result, scenario: Scenario, start: StartingPoint, gone: Collection[str] = ()
) -> Remedy | None:
    """New nodes are copies of existing ones, but not of those that are `gone`."""
    models = _models(start.view, gone)
    added: Counter[str] = Counter()
    advice: dict[str, ClusterChange] = {}
    amended = result
    for _ in range(ROUNDS):
        nodes = list(_more_nodes(amended, models, start, added))
        budgets = {} if nodes else dict(_looser_budgets(amended, advice))
        if not (nodes or budgets):
            break
        start = replace(start, extra_nodes=(*start.extra_nodes, *nodes), budgets={**start.budgets, **budgets})
        amended = scenario(start)
    if amended.obstacles >= result.obstacles:
        return None
    changes = [AddNodes(name, count) for name, count in added.items()]
    return Remedy([*changes, *advice.values()], enough=not amended.obstacles)


def _models(view: View, gone: Collection[str]) -> list[Node]:
    """One node of each sort, less the room that its daemons take. The most common sort comes first."""
    sorts: dict[object, list[Node]] = {}
    for name in sorted(view.nodes.keys() - gone):
        node = view.nodes[name]
        labels = frozenset(pair for pair in node.labels.items() if pair[0] != HOSTNAME and pair[1] != name)
        sorts.setdefault((labels, node.taints, frozenset(node.allocatable.items())), []).append(node)
    models = []
    for node, *_ in sorted(sorts.values(), key=len, reverse=True)[:MOST_MODELS]:
        daemons = [
            pod.requests for pod in view.residents(node.key).values() if pod.owner_kind in TIED_TO_THEIR_NODE
        ]
        taints = tuple(taint for taint in node.taints if taint != CORDON_TAINT)
        room = summed([node.allocatable], less=summed(daemons))
        models.append(structs.replace(node, cordoned=False, taints=taints, allocatable=room, images=()))
    return models


def _more_nodes(
    result: Result, models: list[Node], start: StartingPoint, added: Counter[str]
) -> Iterator[Node]:
    """Each pod that fits nowhere, not even on the nodes added so far, gets the first model that suits it."""
    trial = Simulation(result.world.view, start.settings, start.now, nodes={}, sample=FEWEST_TO_SCORE)
    hopeless = set()
    for pod in sorted(without_room(result), key=lambda pod: -pod.requests.get("cpu", 0)):
        if pod.likeness in hopeless or trial.place(pod, preempting=False).node:
            continue
        for model in models:
            node = _copy_of(model, added.total() + 1)
            trial.view.set_node(node.key, node)
            if trial.place(pod, (node.key,), preempting=False).node:
                added[model.key] += 1
                yield node
                break
            trial.view.set_node(node.key, None)
        else:
            hopeless.add(pod.likeness)


def _copy_of(model: Node, number: int) -> Node:
    name = f"(new node {number})"
    own = {key: name for key, value in model.labels.items() if key == HOSTNAME or value == model.key}
    return structs.replace(model, key=name, labels={**model.labels, **own})


def _looser_budgets(result: Result, advice: dict[str, ClusterChange]) -> Iterable[tuple[str, Budget | None]]:
    """Not a budget that is waiting for a replacement, as there it does what it is for."""
    view = result.world.view
    waiting = {budget.key for outcome in result.world.unplaced for budget in view.budgets_of(outcome.pod)}
    by_budget: dict[str, list[Blocked]] = {}
    for blocked in result.blocked:
        by_budget.setdefault(blocked.standings[0].budget.key, []).append(blocked)
    return [
        pair
        for key, blocked in by_budget.items()
        if key not in waiting
        for pair in _loosened(blocked, advice).items()
    ]


def _loosened(blocked: list[Blocked], advice: dict[str, ClusterChange]) -> Mapping[str, Budget | None]:
    first = blocked[0].standings[0]
    budget = first.budget
    if others := {other.budget.key for each in blocked for other in each.standings[1:]}:
        advice.update({key: DeleteBudget(key, overlaps=budget.key) for key in others})
        return dict.fromkeys(others)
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
