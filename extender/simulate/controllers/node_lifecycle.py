"""What the node controller does when nodes stop answering, as it is by default."""

from collections import Counter
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from extender.model.migration import BETA_REGION, BETA_ZONE, REGION, ZONE
from extender.model.node import UNREACHABLE, Node
from extender.model.pod import Pod
from extender.model.toleration import Taint
from extender.simulate.nodes import TIED_TO_THEIR_NODE, is_down
from extender.simulate.world import Unreplaced, Wait, World

REPELS, EVICTS = (Taint(UNREACHABLE, "", effect) for effect in ("NoSchedule", "NoExecute"))
UNHEALTHY_SHARE, FEWEST_UNHEALTHY, LARGEST_SMALL_ZONE = 0.55, 3, 50
_NOT_COUNTED = "node.kubernetes.io/exclude-disruption"


def lose_contact(names: Sequence[str], pods: Sequence[Pod], world: World) -> None:
    """`pods` are all those on the nodes, in the order in which they are evicted."""
    view, halted = world.view, _halted_zones(set(names), world.view.nodes.values())
    for node in [view.nodes[name] for name in names]:
        added = (REPELS,) if _zone(node) in halted else (REPELS, EVICTS)
        view.put(replace(node, taints=tuple(dict.fromkeys((*node.taints, *added)))))
    for pod in (each for each in pods if each.owner_kind not in TIED_TO_THEIR_NODE):
        if pod.terminating or (EVICTS in view.nodes[pod.node].taints and not _stays_for_ever(pod)):
            world.evict(pod)
        else:
            why = Wait.TOLERATES if _stays_for_ever(pod) else Wait.ZONE_HALTED
            world.unreplaced.append(Unreplaced(pod, why))


def outlasts_its_node(pod: Pod) -> bool:
    """It would stay on an unreachable node, or could be placed on one."""
    return _stays_for_ever(pod) or any(each.tolerates(REPELS) for each in pod.spec.tolerations)


def halts_evictions(lost: Collection[str], nodes: Collection[Node]) -> bool:
    return bool(_halted_zones(lost, nodes))


def _stays_for_ever(pod: Pod) -> bool:
    """The first toleration that matches decides."""
    first = next((each for each in pod.spec.tolerations if each.tolerates(EVICTS)), None)
    return first is not None and first.seconds is None


def _halted_zones(lost: Collection[str], nodes: Collection[Node]) -> set[object]:
    """It evicts nothing in a small zone of which most nodes, but not all, are down."""
    counted = [node for node in nodes if _NOT_COUNTED not in node.labels]
    sizes = Counter(map(_zone, counted))
    down = Counter(_zone(node) for node in counted if node.key in lost or is_down(node))
    return {
        zone
        for zone, count in down.items()
        if FEWEST_UNHEALTHY <= count < sizes[zone] <= LARGEST_SMALL_ZONE
        and count >= UNHEALTHY_SHARE * sizes[zone]
    }


def _zone(node: Node) -> object:
    labels = node.labels
    return labels.get(BETA_REGION, labels.get(REGION, "")), labels.get(BETA_ZONE, labels.get(ZONE, ""))
