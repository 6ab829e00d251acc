"""How far one profile of the scheduler has been seen to choose the nodes that we would."""

from dataclasses import dataclass

from extender.scheduling.batches.standings import Standings
from extender.scheduling.batches.stops import Stop
from extender.scheduling.choice import NEAR_TIE

PROOFS = 3
"""Choices in a row that it takes to believe something. One may rest on a cache that was behind."""
PROOFS_AFTER_STOP = 20
FIRST_ALLOWANCE, MAX_ALLOWANCE = 64, 2048
ROUNDING = 20
"""Points that a score of ours can lose or gain on its way through `prioritize`."""


@dataclass(slots=True)
class Agreement:
    allowance: int = 0
    """Pods that batches may place before the scheduler must choose again. It doubles with each proof."""
    stopped: bool = False
    _streak: int = 0
    _misses: int = 0
    _lean: int = 0
    """Choices in a row that our strategy explains better than its rival does; if negative, worse."""

    @property
    def objection(self) -> Stop | None:
        return Stop.DISAGREEMENT if self.stopped else Stop.UNPROVEN if self.allowance <= 0 else None

    @property
    def strategy_is_proven(self) -> bool:
        return self._lean >= PROOFS

    @property
    def follows_rival(self) -> bool:
        return self._lean < 0

    def judge(self, standings: Standings, chosen: int, *, rounded: bool) -> bool:
        """Whether the scheduler's choice, a position in the standings, agrees with ours."""
        shortfall, rival_shortfall = (
            max(each) - each[chosen] for each in (standings.totals, standings.rival_totals)
        )
        if shortfall < rival_shortfall:
            self._lean = min(max(self._lean, 0) + 1, PROOFS)
        elif shortfall > rival_shortfall:
            self._lean = max(min(self._lean, 0) - 1, -PROOFS)
        agrees = shortfall <= NEAR_TIE + ROUNDING * rounded and self._lean > -PROOFS
        self._streak, self._misses = (self._streak + 1, self._misses) if agrees else (0, self._misses + 1)
        if self._streak >= PROOFS_AFTER_STOP:
            self._misses = 0
        self.stopped = self._misses >= PROOFS
        doublings = min(self._streak - PROOFS, MAX_ALLOWANCE.bit_length())
        self.allowance = (
            0 if self.stopped or doublings < 0 else min(FIRST_ALLOWANCE << doublings, MAX_ALLOWANCE)
        )
        return agrees
