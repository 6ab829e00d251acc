"""Whether a selector picks a pod, which depends on the labels of the pod's namespace."""

from collections.abc import Iterable

from extender.model.labels import Labels
from extender.model.node import Namespace
from extender.model.pod import Pod
from extender.model.term import PodSelector


class Namespaces(dict[str, Namespace]):
    def labels_of(self, name: str) -> Labels:
        return (self.get(name) or Namespace.bare(name)).labels

    def lacking(self, pods: Iterable[Pod]) -> set[str]:
        """The namespaces of these pods that are not here."""
        return {pod.namespace for pod in pods}.difference(self)

    def selects(self, selector: PodSelector, pod: Pod) -> bool:
        if selector.labels is None or not selector.labels.matches(pod.labels):
            return False
        if selector.skips_terminating and pod.terminating:
            return False
        if pod.namespace in selector.namespaces:
            return True
        by_label = selector.namespace_selector
        return by_label is not None and by_label.matches(self.labels_of(pod.namespace))
