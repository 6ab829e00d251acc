"""The kinds of object that the cluster holds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from extender.model.budget import Budget, RawBudget, parse_budget
from extender.model.flavor import Flavor, RawFlavor, parse_flavor
from extender.model.node import Namespace, Node, RawNamespace, RawNode, parse_namespace, parse_node
from extender.model.pod import Pod, RawPod, parse_pod, parse_pod_outline
from extender.model.priority_class import PriorityClass, RawPriorityClass, parse_priority_class
from extender.model.runtime_class import RawRuntimeClass, RuntimeClass, parse_runtime_class
from extender.model.shape import Shape


class Record(Protocol):
    @property
    def key(self) -> str:
        """`namespace/name`, or the name alone."""


R = TypeVar("R", bound=Record)


@dataclass(frozen=True, eq=False)
class Kind(Generic[R]):
    name: str
    plural: str
    api_versions: tuple[str, ...]
    """Newest first."""
    shape: type[Shape]
    record: type[R]
    parse: Callable[[object], R]
    optional: bool = False
    """A custom resource, which the cluster may not serve."""
    outline: Callable[[object], R] | None = None
    """Reads what it can of an object that `parse` refuses."""


AnyKind = Kind[Any]

PODS = Kind("Pod", "pods", ("v1",), RawPod, Pod, parse_pod, outline=parse_pod_outline)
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

KINDS: tuple[AnyKind, ...] = (NODES, NAMESPACES, RUNTIME_CLASSES, PRIORITY_CLASSES, BUDGETS, FLAVORS, PODS)
"""Nodes come before pods, which are then indexed only once."""
