"""The one choice of node: among a bounded number that fit, the best by the scheduler's default scores."""

from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from extender.cluster.overlay import Overlay, without
from extender.cluster.view import View
from extender.config import Settings
from extender.model.labels import Labels
from extender.model.node import Node
from extender.model.pod import Pod
from extender.scheduling.placement import Placement, warm_up
from extender.scheduling.registry import SCORES
from extender.scheduling.rule import Cycle, Refusal
from extender.scheduling.score import Score
from extender.scheduling.verdict_cache import VerdictCache
from extender.util.steps import Steps

SMALLEST_SAMPLE = 100
"""However it is configured, the scheduler looks until it has this many nodes that fit."""
NODES_PER_STEP = 128


class Found(NamedTuple):
    node: str | None
    reason: str = ""
    """Why there is none. It has no counts, so that it stays the same while the cause does."""


def sample_size(nodes: int) -> int:
    """How many nodes that fit the scheduler collects by default."""
    return max(nodes * max(50 - nodes // 125, 5) // 100, SMALLEST_SAMPLE)


class NodeChooser:
    """Worth keeping: it remembers which nodes are full, and takes each sample after the last one."""

    def __init__(self, view: View, settings: Settings) -> None:
        self._view = view
        self._settings = settings
        self._offset = 0
        self.verdicts = VerdictCache(view)

    def choose(
        self, pod: Pod, among: Iterable[str] | None = None, *, sample: int = 0, assumed: Collection[Pod] = ()
    ) -> Steps[Found]:
        """The node fits as of the last step. `assumed` pods are scored as placed, as they soon will be."""
        view = self._view
        names = None if among is None else list(among)
        yield from warm_up(pod, view)
        while True:
            revision, placement = view.revision, Placement.of(pod, view, self._settings)
            if refusal := placement.everywhere:
                return Found(None, refusal.message)
            selector = placement.cycle.runtime.node_selector
            pool = list(view.topology.labelled(selector)) if names is None else names
            fitting, refusals = yield from self._fitting(
                placement, pool, sample or sample_size(len(view.nodes))
            )
            if not fitting:
                return Found(None, ", ".join(sorted({each.message for each in refusals})) or _empty(selector))
            ranked = yield from rank(pod, view, self._settings, fitting, assumed)
            if view.revision == revision:
                return Found(ranked[0])
            placement = Placement.of(pod, view, self._settings)
            if still := placement.feasible(ranked[: placement.batch_size(NODES_PER_STEP)]):
                return Found(still[0])

    def _fitting(
        self, placement: Placement, pool: list[str], wanted: int
    ) -> Steps[tuple[list[str], set[Refusal]]]:
        """Building a placement can cost a visit to every node, so one serves for all the steps."""
        local, others = placement.local_and_others()
        names, known = self.verdicts.recall(local, self._existing(pool))
        refusals, fitting = set(known), list[str]()
        start = self._offset % len(names) if len(names) > wanted else 0
        names = names[start:] + names[:start]
        most = placement.batch_size(NODES_PER_STEP)
        done, size = 0, min(wanted, most)
        while done < len(names) and len(fitting) < wanted:
            if done:
                yield
            passing, refused = self.verdicts.judge(local, self._existing(names[done : done + size]))
            beyond = others.first_refused(passing) if passing else {}
            refusals.update(refused, beyond)
            barred = set(chain.from_iterable(beyond.values()))
            fitting += [name for name in passing if name not in barred]
            done, size = done + size, min(2 * size, most)
        self._offset = start + done - max(len(fitting) - wanted, 0)
        return fitting[:wanted], refusals

    def _existing(self, names: list[str]) -> list[str]:
        known = self._view.topology.names
        return names if known.issuperset(names) else [name for name in names if name in known]


def rank(
    pod: Pod, view: View, settings: Settings, names: Sequence[str], assumed: Collection[Pod] = ()
) -> Steps[list[str]]:
    """Best first. Where the scheduler would draw lots, the node with the fewest pods wins."""
    nodes = [view.nodes[name] for name in names if name in view.nodes]
    if len(nodes) <= 1:
        return list(names)
    totals = [0] * len(nodes)
    cycle, revision = None, -1
    for score in SCORES:
        if cycle is None or revision != view.revision:
            cycle, revision = Cycle(pod, _with_assumed(without(view, pod), assumed), settings), view.revision
        points = yield from scored(score, cycle, nodes)
        totals = [total + score.weight * each for total, each in zip(totals, points, strict=True)]
        if len(nodes) > NODES_PER_STEP:
            yield
    order = sorted(
        (-total, len(view.residents(n.key)), n.key) for total, n in zip(totals, nodes, strict=True)
    )
    return [name for _, _, name in order]


def scored(score: Score, cycle: Cycle, nodes: Sequence[Node]) -> Steps[list[int]]:
    """From 0 to 100 for each node."""
    cost = score.cost(cycle.pod) if score.cost else 0
    size = max(1, NODES_PER_STEP * 16 // cost) if cost else len(nodes)
    raw: list[int] = []
    for start in range(0, len(nodes), size):
        if start:
            yield
        raw += score.raw(cycle, nodes[start : start + size])
    return score.normalize(raw)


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
