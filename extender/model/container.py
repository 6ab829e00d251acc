"""What a pod's containers take from a node: resources and host ports."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from extender.model.labels import shared_set
from extender.model.quantity import (
    UNIT,
    Amounts,
    RawQuantities,
    as_scheduled,
    parse_amounts,
    without_overflows,
)
from extender.model.shape import Shape

_NOTHING: Amounts = {}
WHOLE_POD = "/"
"""The key for the pod's own status among its containers'. No container can have this name."""
ANY_ADDRESS = "0.0.0.0"
ASSUMED_REQUESTS = {"cpu": 100, "memory": 200 * 2**20 * UNIT}
"""What the least-allocated score counts for a container that leaves the request out."""


class RawResources(Shape):
    requests: RawQuantities | None = None
    limits: RawQuantities | None = None


class RawPort(Shape):
    name: str | None = None
    container_port: int | None = None
    host_port: int | None = None
    host_ip: str | None = field(default=None, name="hostIP")
    protocol: str | None = None


class RawRestartRule(Shape):
    action: str | None = None


class RawContainer(Shape):
    name: str | None = None
    image: str | None = None
    resources: RawResources | None = None
    ports: list[RawPort] | None = None
    restart_policy: str | None = None
    restart_policy_rules: list[RawRestartRule] | None = None


class RawWaiting(Shape):
    reason: str | None = None


class RawState(Shape):
    waiting: RawWaiting | None = None


class RawContainerStatus(Shape):
    name: str | None = None
    resources: RawResources | None = None
    allocated_resources: RawQuantities | None = None
    state: RawState | None = None


class RawContainers(Shape):
    """The part of a pod spec that this module reads."""

    containers: list[RawContainer] | None = None
    init_containers: list[RawContainer] | None = None
    resources: RawResources | None = None
    overhead: RawQuantities | None = None
    host_network: bool | None = None

    def every_container(self) -> tuple[RawContainer, ...]:
        return *(self.init_containers or ()), *(self.containers or ())


class HostPort(Struct, frozen=True, gc=False):
    port: int
    protocol: str
    address: str


def host_ports(spec: RawContainers) -> tuple[HostPort, ...]:
    sidecars = filter(_is_sidecar, spec.init_containers or ())
    return tuple(
        HostPort(port.host_port, port.protocol or "TCP", port.host_ip or ANY_ADDRESS)
        for container in (*sidecars, *(spec.containers or ()))
        for port in container.ports or ()
        if port.host_port and port.host_port > 0
    )


def restarts_all_containers(spec: RawContainers) -> bool:
    containers = spec.every_container()
    return any(
        rule.action == "RestartAllContainers" for c in containers for rule in c.restart_policy_rules or ()
    )


def pod_requests(
    spec: RawContainers,
    statuses: Mapping[str | None, RawContainerStatus],
    *,
    resize_infeasible: bool = False,
    assumed: Amounts | None = None,
) -> Amounts:
    """The most that the pod needs at any moment, including one of the node's `pods`.

    `statuses` are by container, with the pod's own under `WHOLE_POD`.
    """

    def size(asked: Amounts, status: RawContainerStatus | None, path: str) -> Amounts:
        if status is None or status.resources is None:
            return asked
        largest = {} if resize_infeasible else dict(asked)
        for field_name, reported in (
            ("resources.requests", status.resources.requests),
            ("allocatedResources", status.allocated_resources),
        ):
            for name, amount in parse_amounts(reported, f"{path}.{field_name}", validated=False).items():
                largest[name] = max(largest.get(name, 0), amount)
        return largest

    def needs(container: RawContainer, path: str, *, resizable: bool = True) -> Amounts:
        status = statuses.get(container.name) if resizable else None
        own = size(_requests(container.resources, path), status, "status.containerStatuses")
        return {**assumed, **own} if assumed else own

    # Each step visits only what one container asks for, or the cost would be containers times resources.
    total: dict[str, int] = {}
    starting: dict[str, int] = {}
    for index, container in enumerate(spec.init_containers or ()):
        path = f"spec.initContainers[{index}]"
        if _is_sidecar(container):
            _add(total, needs(container, path))
        else:
            for name, amount in needs(container, path, resizable=False).items():
                starting[name] = max(starting.get(name, 0), total.get(name, 0) + amount)
    for index, container in enumerate(spec.containers or ()):
        _add(total, needs(container, f"spec.containers[{index}]"))
    for name, amount in starting.items():
        total[name] = max(total.get(name, 0), amount)
    if shared := _requests(spec.resources, "spec"):
        whole = size(shared, statuses.get(WHOLE_POD), "status")
        for name in shared:
            if name in ("cpu", "memory") or name.startswith("hugepages-"):
                total[name] = whole.get(name, 0)
    _add(total, parse_amounts(spec.overhead, "spec.overhead"))
    total["pods"] = UNIT
    return as_scheduled({name: amount for name, amount in total.items() if amount})


def _add(total: dict[str, int], amounts: Amounts) -> None:
    for name, amount in amounts.items():
        total[name] = total.get(name, 0) + amount


def pod_limits(spec: RawContainers) -> Amounts:
    """The pod's limits, added up in the same way as its requests."""

    def as_requests(resources: RawResources | None) -> RawResources | None:
        return resources and RawResources(resources.limits)

    def converted(containers: list[RawContainer] | None) -> list[RawContainer]:
        return [replace(each, resources=as_requests(each.resources)) for each in containers or ()]

    parts: tuple[RawContainers | RawContainer, ...] = (spec, *spec.every_container())
    limited = {name for each in parts if each.resources for name in each.resources.limits or ()}
    if not limited:
        return _NOTHING
    containers, init = converted(spec.containers), converted(spec.init_containers)
    total = pod_requests(RawContainers(containers, init, as_requests(spec.resources), spec.overhead), {})
    return {name: amount for name, amount in total.items() if name in limited}


def unspecified(spec: RawContainers) -> frozenset[str]:
    """Those of `requests.cpu`, `limits.memory` and so on that some container leaves out."""
    if spec.resources and (spec.resources.requests or spec.resources.limits):
        return frozenset()
    every = [c.resources or RawResources() for c in spec.every_container()]
    sides = [side for each in every for side in (("requests", each.requests), ("limits", each.limits))]
    left_out = (
        f"{side}.{name}" for side, given in sides for name in ASSUMED_REQUESTS if name not in (given or ())
    )
    return shared_set(frozenset(left_out))


class Demand(NamedTuple):
    requests: Amounts
    unrequested: Amounts
    """What `ASSUMED_REQUESTS` adds to the requests."""
    overflows: bool
    """Some request is beyond the scheduler's 64 bits, and is left out."""


def demand_of(
    spec: RawContainers, statuses: Mapping[str | None, RawContainerStatus], *, resize_infeasible: bool = False
) -> Demand:
    asked = pod_requests(spec, statuses, resize_infeasible=resize_infeasible)
    requests = without_overflows(asked)
    overflows = len(requests) < len(asked)
    if all(_has_scored_requests(each) for each in spec.every_container()) and not statuses:
        return Demand(requests, _NOTHING, overflows)
    assumed = ASSUMED_REQUESTS
    if spec.resources and spec.resources.requests:  # then only for what nobody in the pod asks for
        assumed = {name: amount for name, amount in assumed.items() if name not in asked}
    scored = pod_requests(spec, statuses, resize_infeasible=resize_infeasible, assumed=assumed)
    added = {name: more for name in assumed if (more := scored.get(name, 0) - asked.get(name, 0)) > 0}
    return Demand(requests, added, overflows)


def _has_scored_requests(container: RawContainer) -> bool:
    requests = container.resources.requests if container.resources else None
    return ASSUMED_REQUESTS.keys() <= (requests or {}).keys()


def _is_sidecar(container: RawContainer) -> bool:
    return container.restart_policy == "Always"


def _requests(resources: RawResources | None, path: str) -> Amounts:
    return parse_amounts(resources.requests, f"{path}.resources.requests") if resources else _NOTHING
