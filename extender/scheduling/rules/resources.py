"""CPU, memory, extended resources and the number of pods."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from itertools import filterfalse, islice

from extender.cluster.index.counts import summed
from extender.model.kinds import DEVICE_CLASSES
from extender.model.node import Node
from extender.model.pod import Pod
from extender.model.quantity import Amounts, format_amount
from extender.scheduling.devices.needs import served_by_devices
from extender.scheduling.rule import Audited, Cycle, Reason, Refusal, Refused, Room, Rule, Shortfall
from extender.scheduling.triggers import Edit, Trigger

NAME = "resources"
MANY = 16
"""If a pod requests more resources than this, only those that a node has, and one it lacks, are checked."""
FEW = 8


class Resources(Rule):
    names = (NAME,)
    audited = Audited.NEVER
    counts_pods = True
    checked_by_kubelet = True
    scheduler_says = ("Insufficient ", "Too many pods")

    def __init__(self, cycle: Cycle) -> None:
        super().__init__(cycle)
        self._requests, profile = self.pod.spec.requests, cycle.profile
        if profile.ignored or profile.ignored_groups:
            self._requests = {
                name: amount for name, amount in self._requests.items() if not profile.ignores(name)
            }
        self._by_devices = frozenset(served_by_devices(self.pod, self.view))
        self.cache_key = frozenset(self._requests.items()), self._by_devices
        self.cost = 1 + len(self._requests) // 8

    @staticmethod
    def triggers(cycle: Cycle) -> Iterable[Trigger]:
        return [Edit(DEVICE_CLASSES)] if any("/" in name for name in cycle.pod.spec.requests) else ()

    def refused(self, names: Sequence[str]) -> Refused:
        short: dict[str, list[str]] = {}
        nodes, nominated = self.view.nodes, self.view.nominees()
        for name in self._tight(names) if len(names) > FEW and len(self._requests) <= MANY else names:
            for resource, _ in self._lacking(nodes[name], name in nominated):
                short.setdefault(resource, []).append(name)
        for resource in filter(short.__contains__, self._requests):
            yield _lack_of(resource), short[resource]

    def rooms(self, names: Sequence[str], sibling: Pod) -> Iterable[Room]:
        loads = [(name, self._used(name), self.view.nodes[name].allocatable) for name in names]
        for resource, amount in self._requests.items():
            if amount and resource not in self._by_devices:
                left = {
                    n: (room.get(resource, 0) - used.get(resource, 0)) // amount for n, used, room in loads
                }
                yield Room(_lack_of(resource), "", left)

    def shortfalls(self, node: Node) -> Iterable[Shortfall]:
        lacking = self._lacking(node, node.key in self.view.nominees())
        return [Shortfall(amount, partial(_amount_of, resource)) for resource, amount in lacking]

    def reasons(self, node: Node) -> Iterable[Reason]:
        for resource, lacking in self._lacking(node, True):
            amount = partial(format_amount, resource)
            needs, total = self._requests[resource], node.allocatable.get(resource, 0)
            short = f"insufficient {resource}: it needs {amount(needs)}"
            yield Reason(
                NAME,
                "too many pods" if resource == "pods" else short,
                f"{amount(max(needs - lacking, 0))} of {amount(total)} free",
                [pod for pod in self.cycle.nominees(node.key) if pod.requests.get(resource)],
            )

    def _tight(self, names: Sequence[str]) -> list[str]:
        """The nodes that may lack room. Most plainly have it, and are quickly ruled out here."""
        view = self.view
        loads = [(name, view.used(name), view.nodes[name].allocatable) for name in names]
        tight = set(view.nominees())
        for resource, amount in self._requests.items():
            tight.update(
                [n for n, used, room in loads if amount + used.get(resource, 0) > room.get(resource, 0)]
            )
        return list(filter(tight.__contains__, names))

    def _lacking(self, node: Node, has_nominees: bool) -> list[tuple[str, int]]:
        used, allocatable = (self._used if has_nominees else self.view.used)(node.key), node.allocatable
        asked = self._requests if len(self._requests) <= MANY else self._deciding(allocatable)
        return [
            (resource, lacking)
            for resource, amount in asked.items()
            if (lacking := amount + used.get(resource, 0) - allocatable.get(resource, 0)) > 0
            and (resource not in self._by_devices or allocatable.get(resource))
        ]

    def _used(self, node: str) -> Amounts:
        return summed([self.view.used(node), *(pod.requests for pod in self.cycle.nominees(node))])

    def _deciding(self, allocatable: Amounts) -> Amounts:
        """The requests that decide the verdict, found in time that depends on the node and not on the pod."""
        absent = islice(filterfalse(allocatable.__contains__, self._must_be_advertised), 1)
        return {name: self._requests[name] for name in (*allocatable, *absent) if name in self._requests}

    @cached_property
    def _must_be_advertised(self) -> list[str]:
        return [name for name in self._requests if name not in self._by_devices]


def _lack_of(resource: str) -> Refusal:
    had = "too many pods" if resource == "pods" else f"insufficient {resource}"
    return Refusal(NAME, f"node(s) had {had}", resolvable=True)


def _amount_of(resource: str, pod: Pod) -> int:
    return pod.requests.get(resource, 0)
