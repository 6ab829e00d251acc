"""From a pod to the Services, or the disruption budgets, whose selectors match it."""

from typing import Generic, TypeVar

from extender.cluster.index.selector_index import SelectorIndex
from extender.model.budget import Budget
from extender.model.kinds import BUDGETS, SERVICES, AnyKind
from extender.model.owner import Service
from extender.model.pod import Pod
from extender.model.selector import Selector
from extender.model.term import PodSelector

C = TypeVar("C", bound=Service | Budget)
COVERING_KINDS: tuple[AnyKind, ...] = (SERVICES, BUDGETS)


class CoveringIndex(Generic[C]):
    """Its owner must report each change."""

    def __init__(self) -> None:
        self._index: SelectorIndex[C] = SelectorIndex()

    def changed(self, before: C | None, after: C | None) -> None:
        if before:
            self._index.remove(before)
        if after:
            self._index.add(after, PodSelector(_selector(after), (after.key.partition("/")[0],)))

    def covering(self, pod: Pod) -> list[C]:
        candidates = self._index.candidates(pod)  # all are in the pod's namespace
        return [each for each in candidates if (selector := _selector(each)) and selector.matches(pod.labels)]


def _selector(record: Service | Budget) -> Selector | None:
    return record.selector.labels if isinstance(record, Budget) else record.selector
