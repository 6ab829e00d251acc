"""What a pod's containers take from a node: resources and host ports."""

from collections import Counter
from collections.abc import Mapping

from msgspec import Struct, field

from extender.model.quantity import UNIT, Amounts, RawQuantities, as_scheduled, parse_amounts
from extender.model.shape import Shape

ANY_ADDRESS = "0.0.0.0"


class RawResources(Shape):
    requests: RawQuantities | None = None
    limits: RawQuantities | None = None


class RawPort(Shape):
    container_port: int | None = None
    host_port: int | None = None
    host_ip: str | None = field(default=None, name="hostIP")
    protocol: str | None = None


class RawContainer(Shape):
    name: str | None = None
    resources: RawResources | None = None
    ports: list[RawPort] | None = None
    restart_policy: str | None = None


class RawContainerStatus(Shape):
    name: str | None = None
    resources: RawResources | None = None
    allocated_resources: RawQuantities | None = None


class RawContainers(Shape):
    """The part of a pod spec that this module reads."""

    containers: list[RawContainer] | None = None
    init_containers: list[RawContainer] | None = None
    resources: RawResources | None = None
    overhead: RawQuantities | None = None
    host_network: bool | None = None


class HostPort(Struct, frozen=True, gc=False):
    port: int
    protocol: str
    address: str

    def clashes(self, other: "HostPort") -> bool:
        return (self.port, self.protocol) == (other.port, other.protocol) and (
            self.address == other.address or ANY_ADDRESS in (self.address, other.address)
        )


def host_ports(spec: RawContainers) -> tuple[HostPort, ...]:
    sidecars = filter(_is_sidecar, spec.init_containers or ())
    return tuple(
        HostPort(port.host_port, port.protocol or "TCP", port.host_ip or ANY_ADDRESS)
        for container in (*sidecars, *(spec.containers or ()))
        for port in container.ports or ()
        if port.host_port and port.host_port > 0
    )


def pod_requests(
    spec: RawContainers, statuses: Mapping[str | None, RawContainerStatus], *, resize_infeasible: bool = False
) -> Amounts:
    """The most that the pod needs at any moment, with its own place under `pods`."""

    def needs(container: RawContainer, path: str) -> Counter[str]:
        asked = _requests(container.resources, path)
        status = statuses.get(container.name)
        if status is None or status.resources is None:
            return asked
        held = _requests(status.resources, "status.containerStatuses") | Counter(
            parse_amounts(status.allocated_resources, "status.containerStatuses.allocatedResources")
        )
        return held if resize_infeasible else asked | held

    running: Counter[str] = Counter()
    starting: Counter[str] = Counter()
    for index, container in enumerate(spec.init_containers or ()):
        path = f"spec.initContainers[{index}]"
        if _is_sidecar(container):
            running += needs(container, path)
        else:
            starting |= running + _requests(container.resources, path)
    for index, container in enumerate(spec.containers or ()):
        running += needs(container, f"spec.containers[{index}]")
    total = running | starting
    for name, amount in _requests(spec.resources, "spec").items():
        if name in ("cpu", "memory") or name.startswith("hugepages-"):
            total[name] = amount
    total += Counter(parse_amounts(spec.overhead, "spec.overhead"))
    total["pods"] = UNIT
    return as_scheduled(total)


def _is_sidecar(container: RawContainer) -> bool:
    return container.restart_policy == "Always"


def _requests(resources: RawResources | None, path: str) -> Counter[str]:
    return Counter(parse_amounts(resources.requests if resources else None, f"{path}.resources.requests"))
