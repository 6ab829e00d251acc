"""A manifest as the API server would store it, so far as scheduling goes."""

from collections import Counter
from collections.abc import Iterator
from copy import deepcopy

from msgspec.structs import astuple, replace

from extender.cluster.view import View
from extender.model.container import RawResources, pod_requests
from extender.model.kinds import LIMIT_RANGES, PRIORITY_CLASSES, RUNTIME_CLASSES, Kind, R
from extender.model.labels import Labels
from extender.model.pod import Pod, RawPod, pod_from
from extender.model.priority_class import PriorityClass
from extender.model.quantity import Amounts, RawQuantities, parse_amounts
from extender.model.selector import IN, NOT_IN, RawRequirement
from extender.model.spec import PREFERRED, REQUIRED, PreemptionPolicy, RawAffinity, RawSpec
from extender.model.term import RawSpread, RawTerm
from extender.model.toleration import RawToleration, parse_tolerations
from extender.scheduling.live_class import merge_tolerations, selector_conflict
from extender.util.errors import BadInput
from extender.util.text import quoted

BUILT_IN_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}

_TOLERATED_FOR_A_WHILE = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
_DEFAULT_TOLERATION_SECONDS = 300


def admit(raw: RawPod, view: View) -> Pod:
    """The pod with the API server's defaults. Raises BadInput if these steps would reject it."""
    spec = with_default_resources(raw, view)
    _default_host_ports(spec)
    _resolve_priority(spec, view)
    _add_default_tolerations(spec)
    _merge_runtime_class(spec, view)
    for path, term in selecting_terms(spec):
        _merge_label_keys(term, raw.metadata.labels or {}, path)
    return pod_from(RawPod(replace(raw.metadata, deletion_timestamp=None), spec))


def with_default_resources(raw: RawPod, view: View) -> RawSpec:
    """A copy of the pod's spec, with the requests and limits that the API server and LimitRanges fill in."""
    if not raw.spec.containers:
        raise BadInput("spec.containers: is required")
    spec = deepcopy(raw.spec)
    _default_requests(spec)
    for limit_range in in_namespace(view, LIMIT_RANGES, raw.metadata.namespace or "default"):
        for container in spec.every_container():
            own = container.resources or RawResources()
            container.resources = RawResources(
                _quantities(limit_range.default_requests) | (own.requests or {}),
                _quantities(limit_range.default_limits) | (own.limits or {}),
            )
    return spec


def in_namespace(view: View, kind: Kind[R], namespace: str) -> list[R]:
    return [record for key, record in view.table(kind).items() if key.startswith(f"{namespace}/")]


def selecting_terms(spec: RawSpec) -> Iterator[tuple[str, RawTerm | RawSpread]]:
    """Every term that selects pods, with its path."""
    affinity = spec.affinity or RawAffinity()
    for name, side in (
        ("podAffinity", affinity.pod_affinity),
        ("podAntiAffinity", affinity.pod_anti_affinity),
    ):
        if side is not None:
            for index, term in enumerate(side.required or ()):
                yield f"spec.affinity.{name}.{REQUIRED}[{index}]", term
            for index, item in enumerate(side.preferred or ()):
                yield f"spec.affinity.{name}.{PREFERRED}[{index}].podAffinityTerm", item.pod_affinity_term
    for index, spread in enumerate(spec.topology_spread_constraints or ()):
        yield f"spec.topologySpreadConstraints[{index}]", spread


def _default_requests(spec: RawSpec) -> None:
    for name, containers in (("initContainers", spec.init_containers), ("containers", spec.containers)):
        for index, container in enumerate(containers or ()):
            if container.resources:
                _request_limits(container.resources, f"spec.{name}[{index}].resources")
    if spec.resources:
        # Given any limit, the containers' total stands in for a missing request, and only then the limit.
        total = pod_requests(replace(spec, resources=None, overhead=None), {})
        shared = {name: total.get(name, 0) for name in ("cpu", "memory") if _asks_for(spec, name)}
        if spec.resources.limits:
            spec.resources.requests = _quantities(shared) | (spec.resources.requests or {})
        _request_limits(spec.resources, "spec.resources")
        asked = parse_amounts(spec.resources.requests, "spec.resources.requests")
        for name, amount in asked.items():
            if amount < total.get(name, 0):
                raise BadInput(f"spec.resources.requests.{name}: is less than the containers' total")


def _asks_for(spec: RawSpec, resource: str) -> bool:
    containers = spec.every_container()
    return any(c.resources and resource in (c.resources.requests or {}) for c in containers)


def _request_limits(resources: RawResources, path: str) -> None:
    limits = parse_amounts(resources.limits, f"{path}.limits")
    resources.requests = (resources.limits or {}) | (resources.requests or {})
    for name, amount in parse_amounts(resources.requests, f"{path}.requests").items():
        if amount > limits.get(name, amount):
            raise BadInput(f"{path}.requests.{name}: is more than the limit")


def _quantities(amounts: Amounts) -> RawQuantities:
    return {name: f"{amount}m" for name, amount in amounts.items()}


def _default_host_ports(spec: RawSpec) -> None:
    if spec.host_network:
        for container in spec.every_container():
            for port in container.ports or ():
                port.host_port = port.host_port or port.container_port


def _resolve_priority(spec: RawSpec, view: View) -> None:
    resolved = _priority_class(spec.priority_class_name, view)
    policy: PreemptionPolicy = "PreemptLowerPriority" if resolved.may_preempt else "Never"
    source = f"PriorityClass {resolved.key}" if resolved.key else "a pod with no PriorityClass"
    if spec.priority not in (None, resolved.value):
        raise BadInput(f"spec.priority: is {spec.priority}, but {source} has {resolved.value}")
    if spec.preemption_policy not in (None, policy):
        raise BadInput(f"spec.preemptionPolicy: is {spec.preemption_policy}, but {source} has {policy}")
    spec.priority_class_name, spec.priority, spec.preemption_policy = resolved.key, resolved.value, policy


def _priority_class(name: str | None, view: View) -> PriorityClass:
    classes = view.table(PRIORITY_CLASSES)
    if not name:
        defaults = (each for each in classes.values() if each.global_default)
        return min(defaults, key=lambda each: each.value, default=PriorityClass("", 0, False, True, None))
    if name in classes:
        return classes[name]
    if name in BUILT_IN_PRIORITIES:
        return PriorityClass(name, BUILT_IN_PRIORITIES[name], False, True, None)
    raise BadInput(f"spec.priorityClassName: PriorityClass {quoted(name)} does not exist")


def _add_default_tolerations(spec: RawSpec) -> None:
    own = spec.tolerations or []
    spec.tolerations = own + [
        RawToleration(key, "Exists", None, "NoExecute", _DEFAULT_TOLERATION_SECONDS)
        for key in _TOLERATED_FOR_A_WHILE
        if not any(t.key in (None, "", key) and t.effect in (None, "", "NoExecute") for t in own)
    ]


def _merge_runtime_class(spec: RawSpec, view: View) -> None:
    name, overhead = spec.runtime_class_name, parse_amounts(spec.overhead, "spec.overhead")
    runtime_class = view.table(RUNTIME_CLASSES).get(name or "")
    if name and runtime_class is None:
        raise BadInput(f"spec.runtimeClassName: RuntimeClass {quoted(name)} does not exist")
    if overhead and overhead != (runtime_class and runtime_class.overhead):
        raise BadInput("spec.overhead: may only repeat the overhead of the pod's RuntimeClass")
    if runtime_class is None:
        return
    if conflict := selector_conflict(spec.node_selector or {}, runtime_class):
        raise BadInput(f"spec.nodeSelector: {conflict}")
    spec.overhead = _quantities(runtime_class.overhead)
    spec.node_selector = {**(spec.node_selector or {}), **runtime_class.node_selector}
    if runtime_class.node_selector or runtime_class.tolerations:
        merged = merge_tolerations(parse_tolerations(spec.tolerations), runtime_class.tolerations)
        spec.tolerations = [RawToleration(*astuple(toleration)) for toleration in merged]


def _merge_label_keys(term: RawTerm | RawSpread, labels: Labels, path: str) -> None:
    match = term.match_label_keys or []
    mismatch = (term.mismatch_label_keys or []) if isinstance(term, RawTerm) else []
    if not match and not mismatch:
        return
    selector = term.label_selector
    if selector is None:
        raise BadInput(f"{path}.{'match' if match else 'mismatch'}LabelKeys: needs a labelSelector")
    selector.match_expressions = (selector.match_expressions or []) + [
        RawRequirement(key, operator.value, [labels[key]])
        for keys, operator in ((match, IN), (mismatch, NOT_IN))
        for key in keys
        if key in labels
    ]
    used = Counter([*(selector.match_labels or ()), *(item.key for item in selector.match_expressions)])
    in_both = set(match).intersection(mismatch)
    for key in match:
        if key in in_both:
            raise BadInput(f"{path}: {quoted(key)} is in both matchLabelKeys and mismatchLabelKeys")
        if used[key] > 1:
            raise BadInput(f"{path}.matchLabelKeys: {quoted(key)} is repeated, or also in the labelSelector")
