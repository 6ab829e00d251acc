"""The scheduling side of a pod spec. Replicas share one record, and it is parsed once for all."""

from collections.abc import Iterator
from hashlib import blake2b
from typing import Any, Literal
from weakref import WeakValueDictionary

import msgspec
from msgspec import Struct, field

from extender.model.container import HostPort, RawContainers, demand_of, host_ports
from extender.model.labels import Labels, shared_labels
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
from extender.util.codec import dump_structs
from extender.util.errors import BadInput

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"

PreemptionPolicy = Literal["Never", "PreemptLowerPriority"]

_CLAIMED_VOLUMES = frozenset({"persistentVolumeClaim", "ephemeral"})
_VOLUMES_ON_ANY_NODE = frozenset(
    {"name", "configMap", "secret", "projected", "downwardAPI", "emptyDir", "hostPath", "nfs", "image", "csi"}
)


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
    volumes: list[dict[str, Any]] | None = None
    resource_claims: list[dict[str, Any]] | None = None


class Spec(Struct, frozen=True, eq=False, weakref=True, kw_only=True):
    """Compared by identity: equal specs are one object."""

    affinity: tuple[Term, ...]
    anti_affinity: tuple[Term, ...]
    preferences: tuple[Term, ...]
    spread: tuple[Spread, ...]
    node_selector: Labels
    node_affinity: NodeSelector | None
    node_preferences: tuple[tuple[int, NodeTerm], ...]
    """Weights and terms."""
    tolerations: tuple[Toleration, ...]
    requests: Amounts
    unrequested: Amounts
    """What the least-allocated score adds for containers that leave a request out."""
    host_ports: tuple[HostPort, ...]
    runtime_class: str
    priority: int
    priority_class: str
    may_preempt: bool
    scheduler: str
    gates: tuple[str, ...]
    has_claims: bool
    """A volume or device gets tied to the node before `bind` is called."""
    unchecked: tuple[str, ...]
    """What else decides where the pod fits, and we do not model."""


_shared: WeakValueDictionary[bytes, Spec] = WeakValueDictionary()


def parse_spec(raw: RawSpec, namespace: str, labels: Labels) -> Spec:
    sources = {name for volume in raw.volumes or () for name, source in volume.items() if source is not None}
    sources -= _VOLUMES_ON_ANY_NODE
    # Left out: what differs between replicas and does not change the record.
    common = msgspec.structs.replace(raw, node_name=None, volumes=None, resource_claims=None)
    own_values = [labels.get(key) for key in _label_keys(raw)]
    identity = (common, namespace, own_values, sorted(sources), bool(raw.resource_claims))
    try:
        fingerprint = blake2b(dump_structs(identity), digest_size=16).digest()
    except UnicodeError as error:
        raise BadInput("spec: holds text that is not valid Unicode") from error
    spec = _shared.get(fingerprint)
    if spec is None:
        spec = _shared[fingerprint] = _parse(raw, namespace, labels, sources)
    return spec


def _label_keys(raw: RawSpec) -> Iterator[str]:
    for side in (raw.affinity.pod_affinity, raw.affinity.pod_anti_affinity) if raw.affinity else ():
        if side is not None:
            for term in (*(side.required or ()), *(item.pod_affinity_term for item in side.preferred or ())):
                yield from term.match_label_keys or ()
                yield from term.mismatch_label_keys or ()
    for spread in raw.topology_spread_constraints or ():
        yield from spread.match_label_keys or ()


def _parse(raw: RawSpec, namespace: str, labels: Labels, volume_sources: set[str]) -> Spec:
    def terms(side: RawPodAffinity | None, name: str, sign: int) -> tuple[tuple[Term, ...], tuple[Term, ...]]:
        side, path = side or RawPodAffinity(), f"spec.affinity.{name}"
        required = tuple(
            parse_term(term, namespace, labels, f"{path}.{REQUIRED}[{index}]")
            for index, term in enumerate(side.required or ())
        )
        preferred = tuple(
            parse_weighted_term(term, namespace, labels, f"{path}.{PREFERRED}[{index}]", sign)
            for index, term in enumerate(side.preferred or ())
        )
        return required, preferred

    affinity = raw.affinity or RawAffinity()
    by_node = affinity.node_affinity or RawNodeAffinity()
    attracting, liked = terms(affinity.pod_affinity, "podAffinity", 1)
    repelling, disliked = terms(affinity.pod_anti_affinity, "podAntiAffinity", -1)
    unchecked = {"volumes": bool(volume_sources), "resourceClaims": bool(raw.resource_claims)}
    requests, unrequested = demand_of(raw, {})
    return Spec(
        affinity=attracting,
        anti_affinity=repelling,
        preferences=liked + disliked,
        spread=tuple(
            parse_spread(spread, namespace, labels, f"spec.topologySpreadConstraints[{index}]")
            for index, spread in enumerate(raw.topology_spread_constraints or ())
            if spread.when_unsatisfiable == "DoNotSchedule"
        ),
        node_selector=shared_labels(raw.node_selector),
        node_affinity=parse_node_selector(by_node.required, f"spec.affinity.nodeAffinity.{REQUIRED}"),
        node_preferences=_node_preferences(by_node),
        tolerations=parse_tolerations(raw.tolerations),
        requests=requests,
        unrequested=unrequested,
        host_ports=host_ports(raw),
        runtime_class=raw.runtime_class_name or "",
        priority=raw.priority or 0,
        priority_class=raw.priority_class_name or "",
        may_preempt=raw.preemption_policy != "Never",
        scheduler=raw.scheduler_name or "default-scheduler",
        gates=tuple(gate.name for gate in raw.scheduling_gates or ()),
        has_claims=bool(volume_sources & _CLAIMED_VOLUMES or raw.resource_claims),
        unchecked=tuple(name for name, present in unchecked.items() if present),
    )


def _node_preferences(raw: RawNodeAffinity) -> tuple[tuple[int, NodeTerm], ...]:
    path = f"spec.affinity.nodeAffinity.{PREFERRED}"
    return tuple(
        (item.weight, parse_node_term(item.preference or RawNodeTerm(), f"{path}[{index}].preference"))
        for index, item in enumerate(raw.preferred or ())
    )
