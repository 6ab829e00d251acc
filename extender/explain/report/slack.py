"""Proves by sums that a pod finds a node, in whatever order other pods take room before it.

To close a node to the pod, the others must use up the node's slack in some resource. Weigh each resource
by its total slack. If closing every node in the cheapest way takes more than the others ask for, one is open.
"""

from collections.abc import Collection, Hashable, Iterable
from itertools import accumulate
from typing import NamedTuple

from extender.cluster.view import View
from extender.model.quantity import Amounts


class Slack(NamedTuple):
    """Of some nodes, for pods of one size."""

    totals: Amounts
    costs: list[float]
    """What it takes to close none, one, two and so on of the nodes, the cheapest first."""

    def outlasts(self, load: Amounts, barred: int) -> bool:
        """Whether a node stays open if the `barred` roomiest are closed anyway, and `load` comes on top."""
        if barred >= len(self.costs) - 1:
            return False
        asked = sum(load.get(name, 0) / total for name, total in self.totals.items())
        return self.costs[-1 - barred] > asked


class Slacks:
    """Valid until the view next changes."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._known: dict[Hashable, Slack] = {}

    def of(self, key: Hashable, names: Iterable[str], requests: Amounts) -> Slack:
        """`key` stands for the names. Requests are rounded up, so that pods of many sizes share the work."""
        size = frozenset((name, _rounded_up(amount)) for name, amount in requests.items() if amount)
        if (key, size) not in self._known:
            self._known[key, size] = self._measure(names, dict(size))
        return self._known[key, size]

    def _measure(self, names: Iterable[str], size: Amounts) -> Slack:
        rows: list[Collection[int]] = []
        for name in names:
            room, used = self._view.nodes[name].allocatable, self._view.used(name)
            row = [room.get(each, 0) - used.get(each, 0) - amount + 1 for each, amount in size.items()]
            if min(row) > 0:
                rows.append(row)
        totals = [sum(column) for column in zip(*rows, strict=True)]
        costs = sorted(min(each / total for each, total in zip(row, totals, strict=True)) for row in rows)
        return Slack(dict(zip(size, totals, strict=False)), [0.0, *accumulate(costs)])


def _rounded_up(amount: int) -> int:
    """By a quarter at most."""
    step = 1 << max(amount.bit_length() - 3, 0)
    return -(-amount // step) * step
