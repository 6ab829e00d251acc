"""The one record for a pool of nodes that an autoscaler sizes, whichever autoscaler that is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from extender.model.karpenter import NODE_POOL
from extender.model.labels import Labels
from extender.model.migration import BETA_ZONE, ZONE
from extender.model.node import INSTANCE_TYPE, Node
from extender.model.pod import Pod
from extender.model.quantity import Amounts
from extender.model.selector import Requirement
from extender.model.toleration import Taint

NODE_COUNT = "nodes"
"""Limits count it like a resource, of which each node has one."""
CAPACITY_TYPE = "karpenter.sh/capacity-type"
OFFERING = (ZONE, CAPACITY_TYPE)
"""The labels in which nodes of one instance type may differ."""
GROUP_LABELS = (
    *("eks.amazonaws.com/nodegroup", "alpha.eksctl.io/nodegroup-name", "cloud.google.com/gke-nodepool"),
    *("kubernetes.azure.com/agentpool", "agentpool", "kops.k8s.io/instancegroup"),
)


class NodeShape(NamedTuple):
    """A node that the pool has launched, as a new one like it would be."""

    node: Node
    capacity: Amounts
    """What it counts as against the pool's limits."""
    like: str
    """The node whose daemons it would get. Empty if there is none."""


@dataclass(eq=False, kw_only=True)
class Pool:
    name: str
    autoscaler: str
    members: Mapping[str, Amounts]
    """By node, what it counts as against the limits."""
    shapes: Sequence[NodeShape]
    limits: Amounts
    used: Amounts
    halted: str = ""
    """Why it grows for no pod."""
    doubt: str = ""
    """Why it may not grow as this record says."""
    fewest: int = 0
    """It never shrinks below so many nodes."""
    lowest_priority: int | None = None
    """It grows for no pod below it."""
    stops_when_unready: bool = False
    chooses_shape: bool = False
    """It launches a node that suits the pod. If not, any of its shapes may come."""
    requirements: Sequence[Requirement] = ()
    min_values: Mapping[str, int] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    may_have: Callable[[str], bool] | None = None
    """Whether an unseen shape may have a label that no requirement names. None if all have been seen."""


class Blocker(NamedTuple):
    """Why an autoscaler would not take a node away, though kubectl would."""

    autoscaler: str
    node: str
    cause: str
    pod: Pod | None = None
    protects: bool = True
    """Somebody wants the node or its pods to stay. If not, it is only how the autoscaler is tuned."""
    stops_upgrades: bool = False


class Place(NamedTuple):
    """How people name the sort of a node. A part is empty if no label says."""

    pool: str
    instance_type: str
    zone: str


def place_of(labels: Labels) -> Place:
    return Place(
        labels.get(NODE_POOL) or group_of(labels),
        labels.get(INSTANCE_TYPE) or labels.get("beta.kubernetes.io/instance-type", ""),
        labels.get(ZONE) or labels.get(BETA_ZONE, ""),
    )


def group_of(labels: Labels) -> str:
    """The cloud's group of a node that is not Karpenter's."""
    return "" if NODE_POOL in labels else next(filter(None, map(labels.get, GROUP_LABELS)), "")
