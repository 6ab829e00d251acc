"""The labels that a pool could give a node that it launches for a pod."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice, product
from math import ceil

from extender.model.labels import Labels
from extender.model.migration import BETA_REGION, BETA_ZONE, REGION, ZONE
from extender.model.node import HOSTNAME, INSTANCE_TYPE
from extender.model.quantity import UNIT, parse_integer
from extender.model.selector import EXISTS, GT, IN, LT, NodeSelector, Requirement
from extender.model.volume import ZONE_KEYS
from extender.scheduling.claims import PodClaims
from extender.scheduling.rule import Cycle
from extender.simulate.pools.pool import CAPACITY_TYPE, Pool

MOST_WAYS = 64
ARCH, OS = "kubernetes.io/arch", "kubernetes.io/os"
_ALIASES = {BETA_ZONE: ZONE, BETA_REGION: REGION, "beta.kubernetes.io/instance-type": INSTANCE_TYPE}
_ALIASES |= {f"beta.{key}": key for key in (ARCH, OS)}
_ALL_VALUES = {
    ARCH: ("amd64", "arm64", "ppc64le", "s390x"),
    OS: ("linux", "windows"),
    CAPACITY_TYPE: ("on-demand", "spot", "reserved"),
}
_SIZES = {"cpu": (UNIT, "instance-cpu", "sku-cpu"), "memory": (UNIT << 20, "instance-memory", "sku-memory")}
"""By resource, the unit and the names of the providers' labels that say how much an instance type has."""
ANY_VALUE = "(any)"

Needs = tuple[tuple[Requirement, str], ...]
"""Requirements that must all hold, each with who has it."""


def usual_key(key: str) -> str:
    """Storage drivers have zone labels of their own."""
    return ZONE if key.startswith("topology.") and key.endswith("/zone") else _ALIASES.get(key, key)


def ways_to_meet(cycle: Cycle) -> list[Needs]:
    """What the pod and its volumes ask of a node's labels, as alternatives."""
    claims = PodClaims(cycle.pod, cycle.view)
    fixed = [
        (Requirement(key, IN, (value,)), "the pod") for key, value in cycle.runtime.node_selector.items()
    ]
    choices = [_terms(cycle.pod.spec.node_affinity, "the pod")]
    for claim, volume in claims.bound:
        whose = f"the volume of {claim.key}"
        fixed += [(Requirement(ZONE_KEYS[key], IN, values), whose) for key, values in volume.reach.zones]
        choices.append(_terms(volume.reach.affinity, whose))
    choices += [_terms(own.topologies, f"StorageClass {own.key}") for _, own in claims.unbound if own]
    return [(*fixed, *chain(*terms)) for terms in islice(product(*choices), MOST_WAYS)]


def _terms(selector: NodeSelector | None, whose: str) -> list[Needs]:
    terms = [term for term in selector.terms if term.can_match] if selector else []
    return [tuple((each, whose) for each in term.expressions) for term in terms] or [()]


def to_hold(cycle: Cycle, pool: Pool) -> Needs:
    """What the pod's requests ask of the labels by which a pool bounds the size of its nodes."""
    return tuple(
        (Requirement(key, GT, (str(ceil(cycle.pod.requests[resource] / unit) - 1),)), "the pod")
        for key in sorted({each.key for each in pool.requirements})
        for resource, (unit, *names) in _SIZES.items()
        if key.rpartition("/")[2] in names and resource in cycle.pod.requests
    )


class Conflict(Exception):
    """Its text says why no node of the pool has the labels."""


def labellings(pool: Pool, needs: Needs, spread_by: Collection[str], cycle: Cycle) -> Iterator[Labels]:
    """One for each domain of the `spread_by` keys and each zone. Keys are as `usual_key` has them."""
    varied = {ZONE, *map(usual_key, spread_by)} - {HOSTNAME}
    keys = sorted(
        {*varied, *(usual_key(r.key) for r in (*pool.requirements, *(r for r, _ in needs)))} - {HOSTNAME}
    )
    choices = []
    for key in keys:
        values = _values(key, pool, needs, cycle)
        present = [value for value in values if value not in (None, ANY_VALUE)]
        choices.append((present if key in varied else []) or values[:1])
    for chosen in islice(product(*choices), MOST_WAYS):
        yield {key: value for key, value in zip(keys, chosen, strict=True) if value is not None}


def _values(key: str, pool: Pool, needs: Needs, cycle: Cycle) -> list[str | None]:
    """Those that would do, with the ones that the pool has launched first. None is the lack of the label."""
    own = [each for each in pool.requirements if usual_key(each.key) == key]
    wanted = [(each, whose) for each, whose in needs if usual_key(each.key) == key]
    everyones = [*own, *(each for each, _ in wanted)]
    candidates: list[str | None] = [None]
    if own or (pool.may_have and pool.may_have(key)):
        launched = [shape.node.labels[key] for shape in pool.shapes if key in shape.node.labels]
        in_cluster = sorted(set(cycle.view.topology.domains(key).values()))
        named = _ALL_VALUES.get(key) or [*chain(*map(_witnesses, everyones)), ANY_VALUE]
        lacks = [None] * (key not in _ALL_VALUES and key != ZONE)
        candidates = [*dict.fromkeys([*launched, *in_cluster, *named]), *lacks]
    for count in range(len(own), len(everyones) + 1):
        candidates = [value for value in candidates if all(_meets(value, r) for r in everyones[:count])]
        if not candidates:
            raise Conflict(_conflict(key, own, wanted[: count - len(own)]))
    if ANY_VALUE not in candidates and len(candidates) < (least := pool.min_values.get(key, 0)):
        raise Conflict(f"its minValues asks for a choice of {least} for {key}, and the pod leaves fewer")
    return candidates


def _witnesses(requirement: Requirement) -> Sequence[str]:
    if requirement.operator not in (GT, LT):
        return requirement.values
    bound = parse_integer(requirement.values[0])
    return () if bound is None else [str(bound + (1 if requirement.operator is GT else -1))]


def _meets(value: str | None, requirement: Requirement) -> bool:
    return requirement.matches({} if value is None else {requirement.key: value})


def _conflict(key: str, own: list[Requirement], wanted: list[tuple[Requirement, str]]) -> str:
    if not wanted:
        return f"its own requirements on {key} rule out every node"
    needed, whose = wanted[-1]
    if allowed := [str(each) for each in own if each.operator is not EXISTS]:
        others = [f"{other} needs {each}" for each, other in wanted]
        return f"it launches only {' and '.join(allowed)}, and {' and '.join(others)}"
    if key in _ALL_VALUES or len(wanted) > 1:
        return f"no node can have {' and '.join(str(each) for each, _ in wanted)}, which {whose} needs"
    return f"it gives its nodes no label {key}, and {whose} needs {needed}"
