"""Which pods plainly find another node, so that a sweep need not play them. In any doubt, they are played."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import NamedTuple

from extender.explain.report.census import Census
from extender.explain.report.slack import Slacks
from extender.model.node import HOSTNAME
from extender.model.pod import Pod
from extender.model.quantity import Amounts
from extender.model.shape import ObjectName
from extender.scheduling.claims import PodClaims, attachments_of
from extender.scheduling.placement import Placement, unchecked
from extender.scheduling.registry import RULES
from extender.scheduling.rule import Cycle, Rule
from extender.scheduling.rules import (
    added_affinity,
    cordon,
    node_affinity,
    pod_affinity,
    resources,
    runtime_class,
    spread,
    taints,
    volumes,
)
from extender.scheduling.spreading import constraints_of
from extender.simulate.admission.quotas import Quotas
from extender.simulate.controllers.node_lifecycle import outlasts_its_node
from extender.simulate.nodes import is_down
from extender.simulate.revisions import successor_of
from extender.simulate.world import StartingPoint

_OF_THE_NODE = (
    *(runtime_class.LiveRuntimeClass, cordon.Cordon, taints.Taints),
    *(added_affinity.AddedAffinity, node_affinity.NodeAffinity, volumes.Volumes),
)
_RECKONED_WITH = (*_OF_THE_NODE, resources.Resources, spread.TopologySpread, pod_affinity.PodAffinity)
_OTHERS = [rule for rule in RULES if rule not in _RECKONED_WITH]


class Needs(NamedTuple):
    """Of a pod whose rules are simple enough for sums."""

    nodes: Hashable
    """Stands for the nodes that it could use if they were empty."""
    requests: tuple[tuple[str, int], ...]
    spread_by: str
    """Some domain of this key is always open to it, but we cannot say which."""
    barred: int
    """How many nodes its siblings may keep it from."""
    has_disks: bool


class Crowd(NamedTuple):
    """The pods that look for a node at the same time."""

    load: Amounts
    with_disks: int = 0
    lost_nodes: int = 0
    lost_zone: tuple[str, str] | None = None
    """A label that the lost nodes have."""


class Screen:
    def __init__(self, start: StartingPoint, census: Census) -> None:
        self._view, self._settings, self._census = start.view, start.settings, census
        self._slacks, self.quotas = Slacks(start.view), Quotas(start.view, start.view)
        self._working = [name for name, node in start.view.nodes.items() if not is_down(node)]
        self._usable: dict[Hashable, list[str]] = {}
        self._needs: dict[ObjectName, Collection[Needs] | None] = {}

    def needs_of_all(self, name: ObjectName) -> Collection[Needs] | None:
        """For the replacements of a workload's pods. None if they must be played."""
        if name not in self._needs:
            self._needs[name] = self._needs_of(self._census.pods[name], name)
        return self._needs[name]

    def _needs_of(self, pods: list[Pod], name: ObjectName) -> Collection[Needs] | None:
        found = set[Needs]()
        if any(not pod.node or pod.terminating or pod.ready is False or pod.starting for pod in pods):
            return None
        for pod in {pod.likeness: pod for pod in pods}.values():
            is_replaced = pod.owner and not (
                pod.owner_kind == "StatefulSet" and successor_of(pod, self._view)
            )
            needs = self.needs(pod, name) if is_replaced and not outlasts_its_node(pod) else None
            if needs is None or not self.quotas.would_admit(pod, 1):
                return None
            found.add(needs)
        return found

    def needs(self, pod: Pod, name: ObjectName, siblings: int = 0) -> Needs | None:
        """`siblings` will come beside the workload's present pods."""
        spec, cycle = pod.spec, Cycle(pod, self._view, self._settings)
        constraints = constraints_of(cycle, hard=True)
        if (
            name in self._census.entangled
            or spec.affinity
            or spec.gates
            or any(term.topology_key != HOSTNAME for term in spec.anti_affinity)
            or len(constraints) > 1
            or any(each.topology_key == HOSTNAME or each.min_domains > 1 for each in constraints)
            or any(rule.applies(cycle) for rule in _OTHERS)
            or cordon.tolerates_cordon(pod)
            or unchecked(pod, self._view)
            or (disks := self._disks(pod)) is None
        ):
            return None
        if not pod.node and (self._census.counted_by(pod) - {name} or self._is_repelled_by_others(pod, name)):
            return None
        nodes = (
            frozenset(spec.node_selector.items()),
            spec.node_affinity,
            cycle.runtime.tolerations,
            spec.runtime_class,
        )
        key = (*nodes, spec.scheduler, disks)
        if key not in self._usable:
            rules: list[Rule] = [rule for each in _OF_THE_NODE if (rule := each.prepare(cycle))]
            # Its disks are attached to its own node already, so that node might pass for it alone.
            self._usable[key] = Placement(cycle, rules).feasible(
                [each for each in self._working if not (disks and each == pod.node)]
            )
        barred = len(self._census.pods.get(name, ())) + siblings if spec.anti_affinity else 0
        spread_by = constraints[0].topology_key if constraints else ""
        return Needs(key, tuple(spec.requests.items()), spread_by, barred, bool(disks))

    def finds_room(self, all_needs: Iterable[Needs], crowd: Crowd) -> bool:
        return all(self._finds_room(needs, crowd) for needs in all_needs)

    def _finds_room(self, needs: Needs, crowd: Crowd) -> bool:
        if needs.spread_by and crowd.lost_zone:
            return False
        barred = needs.barred + crowd.lost_nodes + crowd.with_disks * needs.has_disks
        for domain in self._domains(needs.spread_by):
            names = self._within(self._usable[needs.nodes], needs.spread_by, domain, crowd.lost_zone)
            slack = self._slacks.of(
                (needs.nodes, needs.spread_by, domain, crowd.lost_zone), names, dict(needs.requests)
            )
            if not slack.outlasts(crowd.load, barred):
                return False
        return True

    def _domains(self, key: str) -> Collection[str]:
        if (key,) not in self._usable:
            self._usable[key,] = sorted(set(self._view.topology.domains(key).values())) or [""]
        return self._usable[key,]

    def _within(
        self, names: Sequence[str], key: str, domain: str, lost: tuple[str, str] | None
    ) -> Iterable[str]:
        for name in names:
            labels = self._view.nodes[name].labels
            if (not key or labels.get(key) == domain) and not (lost and labels.get(lost[0]) == lost[1]):
                yield name

    def _disks(self, pod: Pod) -> tuple[object, ...] | None:
        """What its volumes ask of a node. None unless they are bound, and are its own or open to all."""
        if not pod.mounts:
            return ()
        claims = PodClaims(pod, self._view)
        if pod.mounts.disks or pod.mounts.ephemeral or len(claims.bound) < len(pod.claims):
            return None
        for claim, volume in claims.bound:
            is_shared = any(user is not pod for user in self._view.claim_users(claim.key))
            modes = volume.access_modes | claim.access_modes
            if "ReadWriteOncePod" in modes or (is_shared and volume.access_modes == {"ReadWriteOnce"}):
                return None
        drivers = sorted(each.driver for each in attachments_of(pod, self._view))
        return frozenset(volume.reach for _, volume in claims.bound), *drivers

    def _is_repelled_by_others(self, pod: Pod, name: ObjectName) -> bool:
        repelling = self._view.repelling
        return any(
            term.topology_key != HOSTNAME
            or not pod.spec.anti_affinity
            or self._census.workload_of(owner) != name
            for term in repelling.selecting(pod)
            for owner in repelling.owners(term)
        )
