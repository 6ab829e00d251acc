"""A batch's choice of node: the one that stock would make, if the scheduler has vouched for it."""

from collections.abc import Callable, Container, Sequence
from operator import add
from random import Random

from extender.cluster.view import View
from extender.scheduling.batches.agreement import Agreement
from extender.scheduling.batches.offers import Pool
from extender.scheduling.batches.standings import Scorer, Standings, best_of
from extender.scheduling.batches.stops import Stop
from extender.scheduling.choice import NodeChooser, sample_size
from extender.scheduling.placement import Placement

DRAWS = 8
"""Among nodes that tie. If we may not use most of these, taking the rest would skew the pods."""


class Picker:
    def __init__(self, view: View, chooser: NodeChooser, now: Callable[[], float], rng: Random) -> None:
        self._view, self._chooser, self._now, self._rng = view, chooser, now, rng
        self.scorer = Scorer(view)

    def sample(self, placement: Placement, withheld: frozenset[str], at_least: int = 0) -> list[str]:
        """As many nodes that fit as the scheduler would score, from where the last sample ended."""
        if placement.everywhere:
            return []
        wanted = max(at_least, sample_size(len(self._view.nodes)))
        return self._chooser.sample(placement, wanted, withheld)

    def vouched_for(
        self,
        placement: Placement,
        standings: Standings,
        pool: Pool,
        agreement: Agreement,
        contested: Container[str],
    ) -> str | Stop:
        """One of the best nodes, or why none of them will do."""
        names, totals, gains = standings
        nodes, now, ruled = self._view.nodes, self._now(), placement.topology_keys
        rival_best = None if agreement.strategy_is_proven else max(map(add, totals, gains))

        def doubt(position: int) -> Stop | None:
            name = names[position]
            if name in contested:
                return Stop.POD_AHEAD
            if not pool.is_fresh(name, now):
                return Stop.NOT_OFFERED
            suits_both = rival_best is None or totals[position] + gains[position] == rival_best
            return None if suits_both and pool.favourites.allows(nodes[name], names, ruled) else Stop.UNPROVEN

        drawn = self._draw(totals)
        if agreement.strategy_is_proven and placement.cycle.profile.strategy == "LeastAllocated":
            drawn.sort(key=lambda position: self._view.used(names[position]).get("pods", 0))
        if (first := doubt(drawn[0])) is None:
            return names[drawn[0]]
        sure = [position for position in drawn if doubt(position) is None]
        if 2 * len(sure) > len(drawn):
            return names[sure[0]]
        pool.lacked_offer |= first is Stop.NOT_OFFERED
        return first

    def most_likely(self, placement: Placement, names: Sequence[str], agreement: Agreement) -> str:
        """For a pod that cannot wait for proof."""
        standings = self.scorer.standings(placement.cycle, names, with_rival=agreement.follows_rival)
        return names[self._draw(standings.rival_totals or standings.totals)[0]]

    def _draw(self, totals: Sequence[int]) -> list[int]:
        best = best_of(totals)
        return self._rng.choices(best, k=DRAWS) if len(best) > 1 else best
