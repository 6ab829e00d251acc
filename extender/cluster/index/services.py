"""From a pod to the selectors of the Services that match it."""

from extender.cluster.index.selector_index import SelectorIndex
from extender.model.owner import Service
from extender.model.pod import Pod
from extender.model.selector import Requirement
from extender.model.term import PodSelector


class ServiceIndex:
    """Its owner must report each change."""

    def __init__(self) -> None:
        self._index: SelectorIndex[Service] = SelectorIndex()

    def changed(self, before: Service | None, after: Service | None) -> None:
        if before:
            self._index.remove(before)
        if after:
            self._index.add(after, PodSelector(after.selector, (after.key.partition("/")[0],)))

    def requirements(self, pod: Pod) -> list[Requirement]:
        selectors = (service.selector for service in self._index.candidates(pod))
        return [r for each in selectors if each and each.matches(pod.labels) for r in each.requirements]
