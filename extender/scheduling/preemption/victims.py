"""Stock's method of choosing victims on a node, and its order of nodes."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from math import inf
from operator import le, sub
from typing import NamedTuple

from extender.cluster.ledger import Ledger
from extender.model.budget import Budget
from extender.model.pod import Pod
from extender.scheduling.rule import Shortfall

MAX_SETS_TRIED = 64
"""How many sets of victims to try on one node, in search of one that is within strict budgets."""


class Eviction(NamedTuple):
    node: str
    victims: Sequence[Pod]
    """Most important first."""
    violations: int


def by_importance(pods: Iterable[Pod]) -> list[Pod]:
    return sorted(pods, key=lambda pod: (-pod.spec.priority, pod.started_at or inf, pod.key))


def best_eviction(evictions: Iterable[Eviction]) -> Eviction:
    """Fewest violations, then the least important victims, the fewest, and the latest started."""

    def cost(eviction: Eviction) -> tuple[float, ...]:
        first, victims = eviction.victims[0], eviction.victims
        total = sum(victim.spec.priority + 2**31 for victim in victims)
        return eviction.violations, first.spec.priority, total, len(victims), -(first.started_at or inf)

    return min(evictions, key=cost)


def suffices(shortfalls: Iterable[Shortfall], victims: Sequence[Pod]) -> bool:
    return all(sum(map(shortfall.freed_by, victims)) >= shortfall.amount for shortfall in shortfalls)


def left_after(shortfalls: list[Shortfall], leaving: Collection[Pod]) -> list[Shortfall]:
    if not leaving:
        return shortfalls
    reduced = (s._replace(amount=s.amount - sum(map(s.freed_by, leaving))) for s in shortfalls)
    return [shortfall for shortfall in reduced if shortfall.amount > 0]


def minimal_set(shortfalls: Sequence[Shortfall], pods: Sequence[Pod], ledger: Ledger) -> list[Pod] | None:
    """The victims. Remove every pod, then give back each that still fits, those beyond a budget first."""
    freed = [list(map(shortfall.freed_by, pods)) for shortfall in shortfalls]
    spare = [sum(column) - shortfall.amount for column, shortfall in zip(freed, shortfalls, strict=True)]
    if min(spare) < 0:
        return None
    order: Iterable[int] = range(len(pods))
    if beyond := ledger.overdrafts(pods):
        order = sorted(order, key=lambda index: pods[index] not in beyond)
    victims = [pods[index] for index in _not_given_back(order, freed, spare)]
    return by_importance(victims) if beyond else victims


def _not_given_back(order: Iterable[int], freed: list[list[int]], spare: list[int]) -> Iterator[int]:
    if len(freed) == 1:  # the usual case, and several times quicker in plain numbers
        (column,), (left,) = freed, spare
        for index in order:
            if column[index] <= left:
                left -= column[index]
            else:
                yield index
        return
    rows = list(zip(*freed, strict=True))
    for index in order:
        if all(map(le, rows[index], spare)):
            spare = list(map(sub, spare, rows[index]))
        else:
            yield index


def set_within_budgets(
    shortfalls: Sequence[Shortfall],
    pods: Sequence[Pod],
    ledger: Ledger,
    overdrafts: Callable[[list[Pod]], Mapping[Pod, Budget]],
) -> list[Pod] | None:
    """Stock's victims if budgets allow them. Otherwise we spare each in turn and choose again."""
    pending: list[frozenset[Pod]] = [frozenset()]
    seen = set(pending)
    for _ in range(MAX_SETS_TRIED):
        if not pending:
            break
        spared = pending.pop()
        victims = minimal_set(
            shortfalls, [pod for pod in pods if pod not in spared] if spared else pods, ledger
        )
        if victims is None:
            continue
        beyond = overdrafts(victims)
        if not beyond:
            return victims
        exceeded = next(iter(beyond.values()))
        for victim in victims:
            if exceeded in ledger.drawn_on(victim) and (option := spared | {victim}) not in seen:
                seen.add(option)
                pending.append(option)
    return None
