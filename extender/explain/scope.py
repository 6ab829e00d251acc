"""Narrows a command to one team's workloads."""

from typing import NamedTuple

from extender.model.labels import Labels
from extender.model.selector import Selector


class Scope(NamedTuple):
    namespace: str | None = None
    selector: Selector | None = None
    """For the labels of pods."""

    def has(self, namespace: str, labels: Labels) -> bool:
        return self.namespace in (None, namespace) and (
            self.selector is None or self.selector.matches(labels)
        )
