"""Host ports that another pod on the node has taken."""

from collections.abc import Iterable, Sequence

from extender.model.container import ANY_ADDRESS, HostPort
from extender.model.node import Node
from extender.model.pod import Pod
from extender.scheduling.rule import Audited, Cycle, Reason, Refusal, Refused, Room, Rule, Shortfall

NAME = "hostPorts"
PORT_TAKEN = Refusal(NAME, "node(s) didn't have free ports for the requested pod ports", resolvable=True)


class HostPorts(Rule):
    names = (NAME,)
    audited = Audited.NEVER
    counts_pods = True
    checked_by_kubelet = True
    scheduler_says = (PORT_TAKEN.message,)
    cost = 4

    def __init__(self, cycle: Cycle) -> None:
        super().__init__(cycle)
        self.cache_key = ports = self.pod.spec.host_ports
        self._addresses: dict[tuple[int, str], set[str]] = {}
        """The host addresses that the pod wants, by port number and protocol."""
        for port in ports:
            self._addresses.setdefault((port.port, port.protocol), set()).add(port.address)

    @staticmethod
    def applies(cycle: Cycle) -> object:
        return cycle.pod.spec.host_ports

    def refused(self, names: Sequence[str]) -> Refused:
        yield PORT_TAKEN, [name for name in names if any(map(self._clashes, self._others(name)))]

    def rooms(self, names: Sequence[str], sibling: Pod) -> Iterable[Room]:
        return [Room(PORT_TAKEN, "", dict.fromkeys(names, 1))]

    def shortfalls(self, node: Node) -> Iterable[Shortfall]:
        if clashing := sum(map(self._clashes, self._others(node.key))):
            yield Shortfall(clashing, self._clashes)

    def reasons(self, node: Node) -> Iterable[Reason]:
        takers: dict[tuple[int, str], dict[Pod, None]] = {}
        for other in self._others(node.key):
            for port in filter(self._is_wanted, other.spec.host_ports):
                takers.setdefault((port.port, port.protocol), {})[other] = None
        for number, protocol in filter(takers.__contains__, self._addresses):
            yield Reason(NAME, f"host port {number}/{protocol} is taken", pods=list(takers[number, protocol]))

    def _others(self, node: str) -> list[Pod]:
        return [pod for pod in self.cycle.occupants(node) if pod.spec.host_ports]

    def _clashes(self, other: Pod) -> bool:
        return any(map(self._is_wanted, other.spec.host_ports))

    def _is_wanted(self, theirs: HostPort) -> bool:
        ours = self._addresses.get((theirs.port, theirs.protocol))
        return ours is not None and (
            theirs.address in ours or theirs.address == ANY_ADDRESS or ANY_ADDRESS in ours
        )
