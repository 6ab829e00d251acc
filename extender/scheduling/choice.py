"""The one choice of node: among a bounded number that fit, the best by the scheduler's default scores."""

from collections.abc import Collection, Iterable, Sequence
from itertools import filterfalse, islice
from math import inf
from random import Random
from typing import NamedTuple

from extender.cluster.index.node_sets import NodeFilter
from extender.cluster.overlay import Overlay, without
from extender.cluster.view import View
from extender.config import Settings
from extender.model.labels import Labels
from extender.model.pod import Pod
from extender.scheduling.placement import Placement, warm_up
from extender.scheduling.registry import SCORES
from extender.scheduling.rule import Cycle, Refusal
from extender.scheduling.score import Score
from extender.scheduling.verdict_cache import VerdictCache
from extender.util.steps import Steps, result_of

SMALLEST_SAMPLE = 100
"""However it is configured, the scheduler looks until it has this many nodes that fit."""
NODES_PER_STEP = 128
SPARE = 16
"""Nodes to try beyond what the share that has passed so far calls for."""
NEAR_TIE = 5
"""Scores this close count as a tie: pulled images or terminating pods can make up the difference."""


class Found(NamedTuple):
    node: str | None
    reason: str = ""
    """Why there is none. It has no counts, so that it stays the same while the cause does."""
    topology_keys: Collection[str] = ()
    """A pod that lands in the node's domain of one of these may stop the node from fitting."""
    choices: int = 0
    """How many nodes that fit it was chosen from."""


def sample_size(nodes: int) -> int:
    """How many nodes that fit the scheduler collects by default."""
    return max(nodes * max(50 - nodes // 125, 5) // 100, SMALLEST_SAMPLE)


class NodeChooser:
    """Worth keeping: it remembers which nodes are full, and takes each sample after the last one."""

    def __init__(
        self, view: View, settings: Settings, rng: Random | None = None, *, warms_up: bool = True
    ) -> None:
        """`warms_up` keeps each step short, which costs time and is of no use without an event loop."""
        self._view = view
        self._warms_up = warms_up
        self._rng = rng
        self._settings = settings
        self._next = 0
        self.verdicts = VerdictCache(view)

    def choose(
        self, pod: Pod, among: Iterable[str] | None = None, *, sample: int = 0, assumed: Collection[Pod] = ()
    ) -> Steps[Found]:
        """The node fits as of the last step. `assumed` pods are scored as placed, as they soon will be."""
        view = self._view
        names = None if among is None else list(among)
        if self._warms_up:
            yield from warm_up(pod, view, self._settings)
        while True:
            revision, placement = view.revision, Placement.of(pod, view, self._settings)
            if refusal := placement.everywhere:
                return Found(None, refusal.message)
            selector = placement.cycle.runtime.node_selector
            wanted = sample or sample_size(len(view.nodes))
            fitting, refusals = yield from self._fitting(placement, names, wanted, NODES_PER_STEP)
            if not fitting:
                return Found(None, ", ".join(sorted({each.message for each in refusals})) or _empty(selector))
            ranked = yield from rank(pod, view, self._settings, fitting, assumed, self._rng)
            if view.revision == revision:
                return Found(ranked[0], topology_keys=placement.topology_keys, choices=len(ranked))
            placement = Placement.of(pod, view, self._settings)
            if still := placement.feasible(ranked[: placement.nodes_per_step(NODES_PER_STEP)]):
                return Found(still[0], topology_keys=placement.topology_keys)

    def sample(self, placement: Placement, wanted: int, barred: frozenset[str]) -> list[str]:
        """That many nodes that fit, if there are so many. It takes one long step."""
        return result_of(self._fitting(placement, None, wanted, wanted, barred))[0]

    def fitting_among(self, placement: Placement, names: list[str]) -> Steps[list[str]]:
        if placement.everywhere:
            return []
        return (yield from self._fitting(placement, names, len(names), NODES_PER_STEP))[0]

    def _fitting(
        self,
        placement: Placement,
        among: list[str] | None,
        wanted: int,
        per_step: int,
        barred: frozenset[str] = frozenset(),
    ) -> Steps[tuple[list[str], set[Refusal]]]:
        """Building a placement can cost a visit to every node, so one serves for all the steps."""
        local, others = placement.local_and_others()
        verdicts = self.verdicts.of(local)
        numbering = verdicts.numbering
        if among is None:
            labels = frozenset(placement.cycle.runtime.node_selector.items())
            pool = numbering.pool_mask(self._view.node_sets.get(NodeFilter(labels)))
        else:
            pool = numbering.mask(filter(self._view.nodes.__contains__, among))
        if barred:
            pool &= ~numbering.frozen_mask(barred)
        most = placement.nodes_per_step(per_step)
        unjudged = verdicts.not_refused(pool) & ~verdicts.passing
        # After a placement few nodes have changed. Judging those first spares looking up each of the rest.
        if 0 < unjudged.bit_count() <= min(wanted, most):
            verdicts.judge(local, list(numbering.members(unjudged)))
        left = verdicts.not_refused(pool)
        names = numbering.members(left, self._next) if left else iter(())
        all_pass_at = None if left & ~verdicts.passing else self._view.revision
        fitting, refusals = list[str](), set[Refusal]()
        size, tried = min(wanted, most), 0
        while batch := list(islice(names, size)):
            passing = batch if self._view.revision == all_pass_at else verdicts.judge(local, batch)
            beyond = others.first_refused(passing) if passing else {}
            refusals.update(beyond)
            refused = set[str]().union(*beyond.values())
            fitting += filterfalse(refused.__contains__, passing) if refused else passing
            if len(fitting) >= wanted:
                self._next = numbering.bit(fitting[wanted - 1]) + 1
                break
            tried += len(batch)
            size = min(tried * (wanted - len(fitting)) // (len(fitting) + 1) + SPARE, most)
            yield
        refusals.update(each for each, mask in verdicts.refused.items() if mask & pool)
        return fitting[:wanted], refusals


def rank(
    pod: Pod,
    view: View,
    settings: Settings,
    names: Sequence[str],
    assumed: Collection[Pod] = (),
    rng: Random | None = None,
) -> Steps[list[str]]:
    """Best first. The scheduler chooses at random among equals. Without `rng`, the emptiest node wins."""
    if len(names) <= 1:
        return list(names)
    totals = yield from _totals(pod, view, settings, names, SCORES, assumed)
    if rng:
        totals = {name: total + rng.randrange(NEAR_TIE + 1) for name, total in totals.items()}
        return sorted(rng.sample(list(totals), len(totals)), key=lambda name: -totals[name])
    ranked = sorted(totals, key=lambda name: (-totals[name], view.used(name).get("pods", 0), name))
    return ranked or list(names)


def near_best(pod: Pod, view: View, settings: Settings, names: Sequence[str]) -> list[str]:
    """The best node, and then all that tie with it."""
    totals = result_of(_totals(pod, view, settings, names, SCORES, ()))
    least = max(totals.values(), default=0) - NEAR_TIE
    return sorted((name for name in totals if totals[name] >= least), key=lambda name: (-totals[name], name))


def prefers(pod: Pod, view: View, settings: Settings, name: str, others: Sequence[str]) -> Steps[bool]:
    """Whether the node suits stated preferences better than any of the others does."""
    totals = yield from _totals(pod, view, settings, [name, *others], [s for s in SCORES if s.preference], ())
    return name in totals and name not in others and totals.pop(name) > max(totals.values(), default=inf)


def _totals(
    pod: Pod,
    view: View,
    settings: Settings,
    names: Sequence[str],
    scores: Iterable[Score],
    assumed: Collection[Pod],
) -> Steps[dict[str, int]]:
    """A node that goes between the steps is left out."""
    totals = dict.fromkeys(names, 0)
    cycle, revision = None, -1
    for score in scores:
        if cycle is None or revision != view.revision:
            cycle, revision = Cycle(pod, _with_assumed(without(view, pod), assumed), settings), view.revision
            totals = {name: total for name, total in totals.items() if name in view.nodes}
        if totals and (score.applies is None or score.applies(cycle, list(totals))):
            points = yield from scored(score, cycle, list(totals))
            totals = {n: t + score.weight * p for (n, t), p in zip(totals.items(), points, strict=True)}
            if len(totals) > NODES_PER_STEP:
                yield
    return totals


def scored(score: Score, cycle: Cycle, names: Sequence[str]) -> Steps[list[int]]:
    """From 0 to 100 for each node."""
    cost = score.cost(cycle.pod) if score.cost else 0
    if not cost:
        return score.normalize(list(score.raw(cycle, names)))
    raw, size = dict.fromkeys(names, 0), max(1, NODES_PER_STEP * 16 // cost)
    for start in range(0, len(names), size):
        batch = [name for name in names[start : start + size] if name in cycle.view.nodes]
        raw.update(zip(batch, score.raw(cycle, batch), strict=True))
        yield
    return score.normalize(list(raw.values()))


def _with_assumed(view: View, assumed: Collection[Pod]) -> View:
    if not assumed:
        return view
    overlay = Overlay(view)
    for pod in assumed:
        overlay.add(pod)
    return overlay


def _empty(selector: Labels) -> str:
    listed = ", ".join(f"{key}={value}" for key, value in sorted(selector.items()))
    return f"no node has the labels {listed}" if listed else "there is no node"
