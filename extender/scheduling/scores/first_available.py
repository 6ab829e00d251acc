"""From Kubernetes 1.35, nodes score higher where a claim gets an earlier one of its alternatives."""

from collections.abc import Iterator, Sequence

from extender.scheduling.devices import effort
from extender.scheduling.devices.allocator import Allocator
from extender.scheduling.devices.needs import Needs
from extender.scheduling.devices.search import Aborted, Search
from extender.scheduling.rule import Cycle
from extender.scheduling.score import Score, share_of_best

MOST_ALTERNATIVES = 8


def _applies(cycle: Cycle, _names: Sequence[str]) -> bool:
    if not cycle.pod.device_claims or cycle.view.topology.release < (1, 35):
        return False
    return any(len(own) > 1 for each in Needs(cycle.pod, cycle.view).wanted for own in each.spec.requests)


def _ranks(cycle: Cycle, names: Sequence[str]) -> Iterator[int]:
    allocator = Allocator(cycle.pod, cycle.view)
    has_choice = ["/" in own[0].name for each in allocator.needs.wanted for own in each.spec.requests]
    for name in names:
        try:
            found = allocator.search(name)
        except Aborted:
            found = False
        ranks = zip(found.ranks if isinstance(found, Search) else (), has_choice, strict=False)
        yield sum(MOST_ALTERNATIVES - rank for rank, counts in ranks if counts)


FIRST_AVAILABLE = Score(
    "DynamicResources",
    2,
    _ranks,
    share_of_best,
    cost=lambda _: effort.COST,
    applies=_applies,
    preference=True,
)
