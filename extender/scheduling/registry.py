"""Every rule and every score. A node is refused for the first rule here that it breaks."""

from extender.scheduling.rule import Rule
from extender.scheduling.rules import (
    added_affinity,
    cordon,
    devices,
    host_ports,
    max_per_domain,
    node_affinity,
    pod_affinity,
    resources,
    runtime_class,
    spread,
    taints,
    volumes,
)
from extender.scheduling.score import Score
from extender.scheduling.scores import (
    allocation,
    balanced_allocation,
    first_available,
    image_locality,
    node_preferences,
    pod_preferences,
    soft_spread,
    soft_taints,
    storage_capacity,
)

RULES: tuple[type[Rule], ...] = (
    runtime_class.LiveRuntimeClass,
    cordon.Cordon,
    taints.Taints,
    added_affinity.AddedAffinity,
    node_affinity.NodeAffinity,
    resources.Resources,
    host_ports.HostPorts,
    volumes.Volumes,
    spread.TopologySpread,
    pod_affinity.PodAffinity,
    max_per_domain.MaxPerDomain,
    devices.Devices,
)

SCORES: tuple[Score, ...] = (
    soft_taints.TAINT_TOLERATION,
    node_preferences.NODE_AFFINITY,
    pod_preferences.POD_AFFINITY,
    soft_spread.TOPOLOGY_SPREAD,
    allocation.ALLOCATION,
    balanced_allocation.BALANCED_ALLOCATION,
    image_locality.IMAGE_LOCALITY,
    storage_capacity.STORAGE_CAPACITY,
    first_available.FIRST_AVAILABLE,
)


def rule_annotations() -> list[str]:
    return [name for rule in RULES for name in rule.annotations]
