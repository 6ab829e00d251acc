"""What the DaemonSet controller adds to a template, and the nodes for which it makes a pod."""

from msgspec.structs import replace

from extender.cluster.index.node_sets import NodeFilter
from extender.cluster.view import View
from extender.model.spec import RawSpec, parse_spec
from extender.model.toleration import RawToleration

_EVICTING = ("not-ready", "unreachable")
_REPELLING = ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")
_ANY_SKEW = 2**31 - 1


def as_daemon(spec: RawSpec) -> RawSpec:
    """The spec of a DaemonSet's pods, without the affinity to one node, so that they can all share it."""
    repelling = [*_REPELLING, *(["network-unavailable"] if spec.host_network else [])]
    added = [RawToleration(f"node.kubernetes.io/{name}", "Exists", effect="NoExecute") for name in _EVICTING]
    added += [
        RawToleration(f"node.kubernetes.io/{name}", "Exists", effect="NoSchedule") for name in repelling
    ]
    # That affinity leaves a spread constraint one domain to count.
    spread = [
        each if each.node_affinity_policy == "Ignore" else replace(each, max_skew=_ANY_SKEW)
        for each in spec.topology_spread_constraints or ()
    ]
    return replace(spec, tolerations=[*(spec.tolerations or ()), *added], topology_spread_constraints=spread)


def daemon_nodes(template: RawSpec, view: View) -> list[str]:
    spec = parse_spec(as_daemon(template), "", {})
    wanted = NodeFilter(
        frozenset(spec.node_selector.items()), frozenset(), spec.node_affinity, spec.tolerations
    )
    return sorted(name for name in view.node_sets.get(wanted).nodes if template.node_name in (None, "", name))
