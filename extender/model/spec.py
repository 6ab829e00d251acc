"""The scheduling side of a pod spec. Replicas share one record, and it is parsed once for all."""

from collections.abc import Iterator
from typing import Literal
from weakref import WeakValueDictionary

import msgspec
from msgspec import Struct, field

from extender.model.container import (
    HostPort,
    RawContainers,
    demand_of,
    host_ports,
    pod_limits,
    restarts_all_containers,
    unspecified,
)
from extender.model.device_claim import RawPodClaim
from extender.model.image import with_tag
from extender.model.labels import Labels, shared_labels
from extender.model.mounts import RawMount
from extender.model.quantity import Amounts
from extender.model.selector import (
    NodeSelector,
    NodeTerm,
    RawNodeSelector,
    RawNodeTerm,
    parse_node_selector,
    parse_node_term,
)
from extender.model.shape import Shape
from extender.model.term import (
    RawSpread,
    RawTerm,
    RawWeightedTerm,
    Spread,
    Term,
    parse_spread,
    parse_term,
    parse_weighted_term,
)
from extender.model.toleration import RawToleration, Toleration, parse_tolerations
from extender.util.codec import digest, dump_structs
from extender.util.errors import BadInput

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
DEFAULT_SCHEDULER = "default-scheduler"
OUTSIZED_BYTES = 4096
"""A pod is outsized if the fields that we read take more than this as JSON. Most take a fifth of it."""

PreemptionPolicy = Literal["Never", "PreemptLowerPriority"]


class RawPodAffinity(Shape):
    required: list[RawTerm] | None = field(default=None, name=REQUIRED)
    preferred: list[RawWeightedTerm] | None = field(default=None, name=PREFERRED)


class RawNodePreference(Shape):
    weight: int = 0
    preference: RawNodeTerm | None = None


class RawNodeAffinity(Shape):
    required: RawNodeSelector | None = field(default=None, name=REQUIRED)
    preferred: list[RawNodePreference] | None = field(default=None, name=PREFERRED)


class RawAffinity(Shape):
    node_affinity: RawNodeAffinity | None = None
    pod_affinity: RawPodAffinity | None = None
    pod_anti_affinity: RawPodAffinity | None = None


class RawGate(Shape):
    name: str


class RawGroup(Shape):
    pod_group_name: str | None = None
    name: str | None = None
    pod_group: str | None = None
    pod_group_replica_key: str | None = None


class RawSpec(RawContainers):
    node_name: str | None = None
    scheduler_name: str | None = None
    node_selector: dict[str, str] | None = None
    affinity: RawAffinity | None = None
    tolerations: list[RawToleration] | None = None
    topology_spread_constraints: list[RawSpread] | None = None
    runtime_class_name: str | None = None
    priority: int | None = None
    priority_class_name: str | None = None
    preemption_policy: PreemptionPolicy | None = None
    scheduling_gates: list[RawGate] | None = None
    volumes: list[RawMount] | None = None
    resource_claims: list[RawPodClaim] | None = None
    host_users: bool | None = None
    active_deadline_seconds: int | None = None
    termination_grace_period_seconds: int | None = None
    scheduling_group: RawGroup | None = None
    workload_ref: RawGroup | None = None
    """The name of `scheduling_group` in Kubernetes 1.35."""


class Spec(Struct, frozen=True, eq=False, weakref=True, kw_only=True):
    """Compared by identity: equal specs are one object."""

    affinity: tuple[Term, ...]
    anti_affinity: tuple[Term, ...]
    preferences: tuple[Term, ...]
    spread: tuple[Spread, ...]
    """The DoNotSchedule constraints."""
    soft_spread: tuple[Spread, ...]
    node_selector: Labels
    node_affinity: NodeSelector | None
    node_preferences: tuple[tuple[int, NodeTerm], ...]
    """Weights and terms."""
    tolerations: tuple[Toleration, ...]
    requests: Amounts
    unrequested: Amounts
    """What the least-allocated score adds for containers that leave a request out."""
    limits: Amounts
    unspecified: frozenset[str]
    """The requests and limits that a quota could demand of every container, and that one lacks."""
    has_deadline: bool
    names_namespaces: bool
    """Some affinity term lists or selects namespaces, which a quota's scope may forbid."""
    ends_at_once: bool
    """Its deletion waits for no kubelet."""
    host_ports: tuple[HostPort, ...]
    images: tuple[str, ...]
    """One for each container, init container and image volume."""
    runtime_class: str
    priority: int
    priority_class: str
    may_preempt: bool
    scheduler: str
    gates: tuple[str, ...]
    gang: str
    """The key of its scheduling group. The scheduler filters all of a group's pods before it binds any."""
    unchecked: tuple[str, ...]
    """The features that decide where the pod fits and that no rule models."""
    outsized: bool


_shared: WeakValueDictionary[bytes, Spec] = WeakValueDictionary()


def parse_spec(raw: RawSpec, namespace: str, labels: Labels, *, stored: bool = False) -> Spec:
    """The API server has merged the label keys of a `stored` pod's affinity, and never does so again."""
    # Left out: what differs between replicas and does not change the record.
    common = msgspec.structs.replace(raw, node_name=None, volumes=None, resource_claims=None)
    own_values = [labels.get(key) for key in _label_keys(raw, stored=stored)]
    identity = (common, namespace, own_values, _mounted_images(raw))
    try:
        encoded = dump_structs(identity)
    except UnicodeError as error:
        raise BadInput("spec: holds text that is not valid Unicode") from error
    fingerprint = digest(encoded)
    spec = _shared.get(fingerprint)
    if spec is None:
        spec = _shared[fingerprint] = _parse(
            raw, namespace, labels, stored=stored, outsized=len(encoded) > OUTSIZED_BYTES
        )
    return spec


def _mounted_images(raw: RawSpec) -> list[str | None]:
    return [mount.image.reference for mount in raw.volumes or () if mount.image]


def _pod_terms(raw: RawSpec) -> Iterator[RawTerm]:
    for side in (raw.affinity.pod_affinity, raw.affinity.pod_anti_affinity) if raw.affinity else ():
        if side is not None:
            yield from side.required or ()
            yield from (item.pod_affinity_term for item in side.preferred or ())


def _label_keys(raw: RawSpec, *, stored: bool) -> Iterator[str]:
    """The matchLabelKeys and mismatchLabelKeys that have yet to be merged into their selectors."""
    for term in () if stored else _pod_terms(raw):
        yield from term.match_label_keys or ()
        yield from term.mismatch_label_keys or ()
    for spread in raw.topology_spread_constraints or ():
        yield from spread.match_label_keys or ()


def _parse(raw: RawSpec, namespace: str, labels: Labels, *, stored: bool, outsized: bool) -> Spec:
    unmerged = {} if stored else labels

    def terms(side: RawPodAffinity | None, name: str, sign: int) -> tuple[tuple[Term, ...], tuple[Term, ...]]:
        side, path = side or RawPodAffinity(), f"spec.affinity.{name}"
        required = tuple(
            parse_term(term, namespace, unmerged, f"{path}.{REQUIRED}[{index}]")
            for index, term in enumerate(side.required or ())
        )
        preferred = tuple(
            parse_weighted_term(term, namespace, unmerged, f"{path}.{PREFERRED}[{index}]", sign)
            for index, term in enumerate(side.preferred or ())
        )
        return required, preferred

    def spread(when: str) -> tuple[Spread, ...]:
        return tuple(
            parse_spread(each, namespace, labels, f"spec.topologySpreadConstraints[{index}]")
            for index, each in enumerate(raw.topology_spread_constraints or ())
            if each.when_unsatisfiable == when
        )

    affinity = raw.affinity or RawAffinity()
    by_node = affinity.node_affinity or RawNodeAffinity()
    attracting, liked = terms(affinity.pod_affinity, "podAffinity", 1)
    repelling, disliked = terms(affinity.pod_anti_affinity, "podAntiAffinity", -1)
    group = raw.scheduling_group or raw.workload_ref
    requests, unrequested, overflows = demand_of(raw, {})
    images = [*(each.image for each in raw.every_container()), *_mounted_images(raw)]
    unchecked = {
        "declaredFeatures": restarts_all_containers(raw) or (raw.host_network and raw.host_users is False),
        "schedulingGroup": group,
        "overflowingRequests": overflows,
    }
    return Spec(
        affinity=attracting,
        anti_affinity=repelling,
        preferences=liked + disliked,
        spread=spread("DoNotSchedule"),
        soft_spread=spread("ScheduleAnyway"),
        node_selector=shared_labels(raw.node_selector),
        node_affinity=parse_node_selector(by_node.required, f"spec.affinity.nodeAffinity.{REQUIRED}"),
        node_preferences=parse_node_preferences(by_node, "spec.affinity.nodeAffinity"),
        tolerations=parse_tolerations(raw.tolerations),
        requests=requests,
        unrequested=unrequested,
        limits=pod_limits(raw),
        unspecified=unspecified(raw),
        has_deadline=raw.active_deadline_seconds is not None,
        names_namespaces=any(t.namespaces or t.namespace_selector is not None for t in _pod_terms(raw)),
        ends_at_once=raw.termination_grace_period_seconds == 0,
        host_ports=host_ports(raw),
        images=tuple(with_tag(each or "") for each in images),
        runtime_class=raw.runtime_class_name or "",
        priority=raw.priority or 0,
        priority_class=raw.priority_class_name or "",
        may_preempt=raw.preemption_policy != "Never",
        scheduler=raw.scheduler_name or DEFAULT_SCHEDULER,
        gates=tuple(gate.name for gate in raw.scheduling_gates or ()),
        gang="/".join([namespace, *filter(None, msgspec.structs.astuple(group))]) if group else "",
        unchecked=tuple(name for name, present in unchecked.items() if present),
        outsized=outsized,
    )


def parse_node_preferences(raw: RawNodeAffinity, within: str) -> tuple[tuple[int, NodeTerm], ...]:
    path = f"{within}.{PREFERRED}"
    return tuple(
        (item.weight, parse_node_term(item.preference or RawNodeTerm(), f"{path}[{index}].preference"))
        for index, item in enumerate(raw.preferred or ())
    )
