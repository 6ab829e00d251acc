"""What a score is. Each module of `scores` defines one, and `registry` lists them."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from extender.cluster.index.query import Query
from extender.cluster.view import View
from extender.model.kinds import AnyKind
from extender.model.pod import Pod
from extender.scheduling.rule import Cycle, Enforced

MAX_SCORE = 100


class Score(NamedTuple):
    plugin: str
    """The scheduler's plugin, whose numbers it gives."""
    weight: int
    """The plugin's default."""
    raw: Callable[[Cycle, Sequence[str]], Iterable[int]]
    """A score for each named node. If `served`, it must accept nodes that are not in the view."""
    normalize: Callable[[list[int]], list[int]] = list
    """From the raw scores of all the nodes to scores from 0 to 100."""
    cost: Callable[[Pod], int] | None = None
    """The relative cost of scoring a node. If above zero, `raw` gets the nodes a few at a time."""
    queries: Callable[[Cycle], Iterable[Query]] | None = None
    reads: Callable[[Pod, View], Iterable[AnyKind]] | None = None
    applies: Callable[[Cycle, Sequence[str]], object] | None = None
    """If false, all these nodes would score the same."""
    cache_key: Callable[[Cycle], Hashable] | None = None
    """Set it if a raw score depends on no other node's pods. Pods with equal keys then share scores."""
    preference: bool = False
    """It follows a stated preference, unlike the scores that only even out load."""
    served: Enforced = Enforced.NEVER
    """When `prioritize` returns it in place of the plugin."""


def share_of_best(raw: list[int]) -> list[int]:
    best = max(raw)
    return [MAX_SCORE * each // best for each in raw] if best > 0 else [0] * len(raw)
