"""The recent changes to the cluster.

A scheduler decides some time before its decision shows, and on a cache that lags. So it has erred only if
nothing that changed around then could explain the decision.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Any, NamedTuple

from extender.model.kinds import PODS, AnyKind
from extender.model.pod import Pod
from extender.scheduling.triggers import Edit, Trigger

LAG = 2.0
"""How far a scheduler's cache of one kind is taken to be behind ours, at most."""
KEPT_SECONDS = 660.0
"""A pod can wait ten minutes for its volumes between the decision and the binding."""
MOST_CHANGES = 100_000


class Change(NamedTuple):
    at: float
    kind: AnyKind
    before: Any
    after: Any

    @property
    def key(self) -> str:
        record = self.after or self.before
        return str(record.key) if record else ""

    @property
    def pods(self) -> list[Pod]:
        return [each for each in (self.before, self.after) if each] if self.kind is PODS else []

    def is_among(self, triggers: Iterable[Trigger]) -> bool:
        return Edit(self.kind) in triggers or Edit(self.kind, self.key) in triggers


class History:
    def __init__(self, now: float) -> None:
        self._changes: deque[Change] = deque()
        self.complete_since = now
        """Changes from before this moment may be missing."""

    def add(self, change: Change) -> None:
        changes = self._changes
        changes.append(change)
        while changes[0].at < change.at - KEPT_SECONDS:
            changes.popleft()
        if len(changes) > MOST_CHANGES:
            self.complete_since = max(self.complete_since, changes.popleft().at)

    def since(self, moment: float) -> Iterator[Change]:
        """Newest first."""
        return takewhile(lambda change: change.at >= moment, reversed(self._changes))
