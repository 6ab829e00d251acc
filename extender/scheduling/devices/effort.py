"""The bound on the work that one pod's claims may cause. Anyone can write a claim.

A unit is about a microsecond.
"""

AT_ONCE, PER_NODE = 20_000, 1_500
COST = 120
"""For `Rule.cost`. It makes a step about 16 nodes, and so at most 44,000 units."""


class CannotJudge(Exception):
    """Its text says why."""


class Effort:
    def __init__(self) -> None:
        self._left = AT_ONCE

    def next_node(self) -> None:
        self._left = min(self._left + PER_NODE, AT_ONCE)

    def spend(self, units: int) -> None:
        self._left -= units
        if self._left < 0:
            raise CannotJudge("they would take too long to work out")
