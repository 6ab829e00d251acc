"""Nodes with more of their CPU and memory left score higher."""

from collections.abc import Iterable, Sequence

from extender.scheduling.rule import Cycle
from extender.scheduling.score import MAX_SCORE, Score


def _left(cycle: Cycle, names: Sequence[str]) -> Iterable[int]:
    view, spec = cycle.view, cycle.pod.spec
    asked = {name: spec.requests.get(name, 0) + spec.unrequested.get(name, 0) for name in ("cpu", "memory")}
    for node in map(cycle.view.nodes.__getitem__, names):
        used, unrequested = view.used(node.key), view.unrequested(node.key)
        shares = [
            max(total - used.get(name, 0) - unrequested.get(name, 0) - amount, 0) * MAX_SCORE // total
            for name, amount in asked.items()
            if (total := node.allocatable.get(name))
        ]
        yield sum(shares) // len(shares) if shares else 0


LEAST_ALLOCATED = Score("NodeResourcesFit", 1, _left)
