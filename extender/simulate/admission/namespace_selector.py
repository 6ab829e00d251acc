"""The node selector that a namespace gives its pods, if the PodNodeSelector plugin is on.

No API says whether it is. Only the pods that the namespace already has can show it.
"""

from typing import NamedTuple

from msgspec.structs import replace

from extender.cluster.view import View
from extender.model.kinds import PODS
from extender.model.labels import Labels
from extender.model.selector import has_labels
from extender.model.spec import Spec
from extender.simulate.admission.defaults import in_namespace
from extender.simulate.admission.rejection import Rejection


class NamespaceSelector(NamedTuple):
    namespace: str
    labels: Labels
    seen: bool
    """The namespace's newest pod has it. If not, the namespace has no pods."""

    def __str__(self) -> str:
        return (
            f"the node selector {','.join(map('='.join, self.labels.items()))} of namespace {self.namespace}"
        )

    def added_to(self, spec: Spec) -> Spec:
        return replace(spec, node_selector={**self.labels, **spec.node_selector})

    def rejection(self, spec: Spec) -> Rejection | None:
        for key, value in self.labels.items():
            if spec.node_selector.get(key, value) != value:
                return Rejection(str(self), f"the pod selects {key}={spec.node_selector[key]}")
        return None


def namespace_selector(name: str, view: View) -> NamespaceSelector | None:
    namespace = view.namespaces.get(name)
    if not (namespace and namespace.node_selector):
        return None
    newest = max(in_namespace(view, PODS, name), key=lambda pod: (pod.created_at, pod.key), default=None)
    if newest and not has_labels(newest.spec.node_selector, namespace.node_selector):
        return None
    return NamespaceSelector(name, namespace.node_selector, seen=newest is not None)
