"""Host ports that another pod on the node has taken."""

from collections.abc import Iterable, Sequence
from typing import Self

from extender.model.container import HostPort
from extender.model.node import Node
from extender.model.pod import Pod
from extender.scheduling.rule import Cycle, Reason, Refusal, Refused, Rule, Shortfall

NAME = "hostPorts"
PORT_TAKEN = Refusal(NAME, "node(s) didn't have free ports for the requested pod ports", resolvable=True)


class HostPorts(Rule):
    names = (NAME,)
    checked_by_kubelet = True
    scheduler_says = (PORT_TAKEN.message,)
    cost = 4

    def __init__(self, cycle: Cycle) -> None:
        super().__init__(cycle)
        self.needs = ports = self.pod.spec.host_ports
        self._by_number: dict[int, list[HostPort]] = {}
        for port in dict.fromkeys(ports):
            self._by_number.setdefault(port.port, []).append(port)

    @classmethod
    def prepare(cls, cycle: Cycle) -> Self | None:
        return cls(cycle) if cycle.pod.spec.host_ports else None

    def refused(self, names: Sequence[str]) -> Refused:
        yield PORT_TAKEN, [name for name in names if any(map(self._clashes, self._others(name)))]

    def shortfalls(self, node: Node) -> Iterable[Shortfall]:
        if clashing := sum(map(self._clashes, self._others(node.key))):
            yield Shortfall(clashing, self._clashes)

    def reasons(self, node: Node) -> Iterable[Reason]:
        others = list(filter(self._clashes, self._others(node.key)))
        for port in dict.fromkeys(self.pod.spec.host_ports):
            if takers := [pod for pod in others if any(map(port.clashes, pod.spec.host_ports))]:
                yield Reason(NAME, f"host port {port.port}/{port.protocol} is taken", pods=takers)

    def _others(self, node: str) -> list[Pod]:
        everyone = (*self.cycle.nominees(node), *self.view.residents(node).values())
        return [pod for pod in everyone if pod.spec.host_ports]

    def _clashes(self, other: Pod) -> bool:
        ours = self._by_number
        return any(
            port.clashes(theirs) for theirs in other.spec.host_ports for port in ours.get(theirs.port, ())
        )
