"""The kinds of object that the cluster holds."""

from collections.abc import Callable
from dataclasses import dataclass

from extender.model.budget import Budget, RawBudget, parse_budget
from extender.model.flavor import Flavor, RawFlavor, parse_flavor
from extender.model.node import Namespace, Node, RawNamespace, RawNode, parse_namespace, parse_node
from extender.model.pod import Pod, RawPod, parse_pod
from extender.model.priority_class import PriorityClass, RawPriorityClass, parse_priority_class
from extender.model.runtime_class import RawRuntimeClass, RuntimeClass, parse_runtime_class
from extender.model.shape import Shape

Record = Pod | Node | Namespace | RuntimeClass | PriorityClass | Budget | Flavor


@dataclass(frozen=True)
class Kind:
    name: str
    plural: str
    api_versions: tuple[str, ...]
    """Newest first."""
    shape: type[Shape]
    record: type[Record]
    parse: Callable[[object], Record]
    optional: bool = False
    """A custom resource, which the cluster may not serve."""


PODS = Kind("Pod", "pods", ("v1",), RawPod, Pod, parse_pod)
NODES = Kind("Node", "nodes", ("v1",), RawNode, Node, parse_node)
NAMESPACES = Kind("Namespace", "namespaces", ("v1",), RawNamespace, Namespace, parse_namespace)
RUNTIME_CLASSES = Kind(
    "RuntimeClass", "runtimeclasses", ("node.k8s.io/v1",), RawRuntimeClass, RuntimeClass, parse_runtime_class
)
PRIORITY_CLASSES = Kind(
    "PriorityClass",
    "priorityclasses",
    ("scheduling.k8s.io/v1",),
    RawPriorityClass,
    PriorityClass,
    parse_priority_class,
)
BUDGETS = Kind("PodDisruptionBudget", "poddisruptionbudgets", ("policy/v1",), RawBudget, Budget, parse_budget)
FLAVORS = Kind(
    "ResourceFlavor",
    "resourceflavors",
    ("kueue.x-k8s.io/v1beta2", "kueue.x-k8s.io/v1beta1"),
    RawFlavor,
    Flavor,
    parse_flavor,
    optional=True,
)

KINDS = (NODES, NAMESPACES, RUNTIME_CLASSES, PRIORITY_CLASSES, BUDGETS, FLAVORS, PODS)
"""Nodes come before pods, which are then indexed only once."""
