"""Which nodes could go together. Sums suggest a set, and only a drain that goes through confirms it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from extender.explain.capacity.loads import Loads
from extender.explain.capacity.pins import Pin, Pins
from extender.explain.capacity.trials import Trials
from extender.model.autoscaler_reports import AutoscalerEvent
from extender.simulate.pools.pool import Blocker, Pool
from extender.simulate.pools.survey import blockers, last_words, policies
from extender.simulate.world import StartingPoint

WORK = 2_500_000
"""For the whole search, in the units of `chance.WORK`. It goes on beyond until some set has passed."""


class Stay(NamedTuple):
    """Why a node stays, or why an autoscaler leaves one that could go."""

    pins: list[Pin]
    blockers: list[Blocker]
    said: AutoscalerEvent | None


@dataclass
class Removal:
    removable: list[str]
    at_most: int
    why: dict[str, Stay]
    """For every node."""


def removable_nodes(start: StartingPoint, on_progress: Callable[[float], object]) -> Removal:
    view, names = start.view, sorted(start.view.nodes)
    loads, pins, words = Loads(view, start.settings), Pins(start), last_words(view)
    why = {name: Stay(list(pins.of(name, loads.of[name].pods)), [], words.get(name)) for name in names}
    for each in (*blockers(names, view, start.pools, start.now), *policies(names, view, start.pools)):
        why[each.node].blockers.append(each)
    free = [n for n in names if not (why[n].pins or any(each.protects for each in why[n].blockers))]
    search = _Search(loads, start.pools, Trials(start, lambda work: on_progress(work / WORK)))
    removable = search.best(free)
    for name in set(free).difference(removable):
        why[name].pins.append(search.why_not(name, removable))
    unpinned = [name for name in names if not any(pin.is_sure for pin in why[name].pins)]
    return Removal(sorted(removable), loads.at_most(unpinned), why)


class _Search:
    def __init__(self, loads: Loads, pools: Sequence[Pool], trials: Trials) -> None:
        self._loads, self._trials = loads, trials
        self._pool_of = {name: pool for pool in pools if pool.fewest for name in pool.members}
        self._refused: dict[str, Pin] = {}
        self._checks: tuple[Sequence[str], Callable[[str], Pin | None]] | None = None

    def best(self, free: Sequence[str]) -> list[str]:
        """Small pods fill the gaps that large ones cannot, so their nodes may be the better ones to empty."""
        loads = self._loads
        emptiest = sorted(free, key=loads.fullness)
        orders = [self._within_sizes(each) for each in (emptiest, sorted(emptiest, key=loads.largest_pod))]
        guesses = sorted(((loads.guess(order), order) for order in orders), key=lambda pair: -len(pair[0]))
        best, refused, most = list[str](), dict[str, Pin](), loads.at_most(free)
        for turn, (guess, order) in enumerate([*guesses, ([], orders[0])], 1):
            if turn > 1 and (len(best) == most or self._trials.work >= WORK):
                break
            self._refused = {}
            found = self._extended(self._confirmed(guess), order, most, WORK * min(turn, 2) // 2)
            if turn == 1 or len(found) > len(best):
                best, refused = found, self._refused
        self._refused = refused
        return best

    def why_not(self, name: str, removable: Sequence[str]) -> Pin:
        if not (self._checks and self._checks[0] is removable):
            self._checks = removable, self._by_sums(removable)
        untried = Pin("too little room seems left for its pods, and we stopped before we tried it")
        return self._checks[1](name) or self._refused.get(name, untried)

    def _within_sizes(self, order: Sequence[str]) -> list[str]:
        """Without those that would take a group below its minimum."""
        taken: Counter[Pool | None] = Counter()
        kept = []
        for name in order:
            taken[pool := self._pool_of.get(name)] += 1
            if pool is None or taken[pool] <= len(pool.members) - pool.fewest:
                kept.append(name)
        return kept

    def _by_sums(self, gone: Sequence[str]) -> Callable[[str], Pin | None]:
        lacking, taken = self._loads.lacking(gone), Counter(map(self._pool_of.get, gone))

        def check(name: str) -> Pin | None:
            if (pool := self._pool_of.get(name)) and taken[pool] >= len(pool.members) - pool.fewest:
                return Pin(f"{pool.autoscaler} keeps the pool {pool.name} at its minSize of {pool.fewest}")
            resource = lacking(name)
            return (
                Pin(f"the nodes that stay have too little {resource} free for its pods") if resource else None
            )

        return check

    def _confirmed(self, guess: list[str]) -> list[str]:
        """What is left of the guess once it passes."""
        share = 32
        while flaws := self._trials.flaws(guess):
            self._refused |= flaws
            kept = [name for name in guess if name not in flaws]
            fullest_last = sorted(kept, key=self._loads.fullness)
            guess = fullest_last[: min(len(kept), len(guess) - 1 - len(guess) // share)]
            share = max(share // 2, 2)
        return guess

    def _extended(self, gone: list[str], order: Sequence[str], most: int, work: int) -> list[str]:
        """Tries the others in that order, several at a time while that works."""
        left, step = list(order), max((most - len(gone)) // 2, 1)
        while self._trials.work < work:
            check, taken = self._by_sums(gone), set(gone)
            if not (left := [name for name in left if name not in taken and not check(name)]):
                break
            more = left[:step]
            if not (flaws := self._trials.flaws([*gone, *more])):
                gone, step = [*gone, *more], max(min(step, (most - len(gone) - step) // 2), 1)
            elif len(more) > 1:
                step = len(more) // 2
            else:
                self._refused[left.pop(0)] = flaws.get(more[0]) or next(iter(flaws.values()))
        return gone
