"""Why a node is refused, as a value."""

import enum
from collections.abc import Callable
from typing import NamedTuple

from extender.model.pod import Pod

SIGNATURE = " (kube-extender)"
"""Ends every message that `filter` sends. After a restart it shows which pending pods we refused."""


class Rule(enum.StrEnum):
    """The values appear in `explain -o json` and as metric labels."""

    POD_AFFINITY = "podAffinity"
    POD_ANTI_AFFINITY = "podAntiAffinity"
    MAX_PER_DOMAIN = "maxPerDomain"
    RUNTIME_CLASS = "runtimeClass"
    TAINTS = "taints"
    UNKNOWN_NODE = "unknownNode"
    UNKNOWN_NAMESPACE = "unknownNamespace"
    UNSCHEDULABLE = "unschedulable"
    NODE_NAME = "nodeName"
    NODE_SELECTOR = "nodeSelector"
    NODE_AFFINITY = "nodeAffinity"
    RESOURCES = "resources"
    HOST_PORTS = "hostPorts"
    TOPOLOGY_SPREAD = "topologySpread"


FILTER_RULES = (
    Rule.POD_AFFINITY,
    Rule.POD_ANTI_AFFINITY,
    Rule.MAX_PER_DOMAIN,
    Rule.RUNTIME_CLASS,
    Rule.TAINTS,
    Rule.UNKNOWN_NODE,
    Rule.UNKNOWN_NAMESPACE,
)


class Refusal(NamedTuple):
    rule: Rule
    message: str
    """Follows a count of nodes, as in "3 node(s) were cordoned". The scheduler tallies messages by
    their text, so it names no node and no other pod."""
    resolvable: bool = False
    """Evicting pods might help."""


class Shortfall(NamedTuple):
    """A resolvable refusal of one node, lifted once evictions from that node have freed `amount`."""

    refusal: Refusal
    amount: int
    freed_by: Callable[[Pod], int]
