"""Claims and inline disks: where their volumes are or can be made, and who else uses them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from collections.abc import Set as AbstractSet
from functools import cached_property
from typing import NamedTuple

from extender.cluster.view import View
from extender.model.claim import Claim
from extender.model.kinds import (
    ATTACHMENTS,
    CAPACITIES,
    CLAIMS,
    CSI_DRIVERS,
    CSI_NODES,
    STORAGE,
    VOLUMES,
    AnyKind,
)
from extender.model.node import Node
from extender.model.pod import Pod
from extender.model.quantity import format_amount
from extender.model.volume import ZONE_KEYS, Attachment, Reach, Volume
from extender.scheduling.claims import (
    ExistingVolumes,
    PodClaims,
    Unbound,
    attachments_of,
    capacities_for,
    kept_for,
    reports_capacity,
)
from extender.scheduling.neighbours import MAX_NAMED
from extender.scheduling.rule import Audited, Cycle, Reason, Refusal, Refused, Room, Rule, Shortfall
from extender.scheduling.triggers import Edit, Trigger, VolumeUserDeparture

NAME = "volumes"
UNUSABLE = Refusal(NAME, "the pod's claim is missing or unbound")
OUT_OF_REACH = Refusal(NAME, "node(s) didn't match PersistentVolume's node affinity")
NO_VOLUME = Refusal(NAME, "node(s) didn't find available persistent volumes to bind")
NO_DRIVER = Refusal(NAME, "node(s) did not have the CSI driver of the pod's volume")
IN_USE = Refusal(NAME, "node(s) unavailable while another pod uses a ReadWriteOncePod claim", resolvable=True)
DISK_TAKEN = Refusal(NAME, "node(s) had no available disk", resolvable=True)
AT_LIMIT = Refusal(NAME, "node(s) exceed max volume count", resolvable=True)


class _Excess(NamedTuple):
    driver: str
    limit: int
    amount: int
    freed: Counter[Pod]
    """How many of the driver's volumes would be detached with each pod."""


class Volumes(Rule):
    names = (NAME,)
    audited = Audited.NEVER
    counts_pods = True
    scheduler_says = (
        *(each.message for each in (OUT_OF_REACH, NO_VOLUME, DISK_TAKEN, AT_LIMIT)),
        "node(s) had volume node affinity conflict",
        "node(s) had no available volume zone",
        "node(s) did not have enough free storage",
        "node(s) didn't satisfy plugin(s) [VolumeBinding]",
        "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod",
        "node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod",
        "pod has unbound immediate PersistentVolumeClaims",
        "persistentvolumeclaim ",
        "waiting for ephemeral volume controller",
    )

    def __init__(self, cycle: Cycle) -> None:
        super().__init__(cycle)
        self._claims = PodClaims(self.pod, self.view)
        self._exclusive = {c.key for c in self._claims.found if "ReadWriteOncePod" in c.access_modes}
        self._disks = dict(self.pod.mounts.disks if self.pod.mounts else ())
        self.everywhere = UNUSABLE if self._claims.problems else None
        self.cost = 4 + len(self.pod.claims)

    @staticmethod
    def applies(cycle: Cycle) -> object:
        return cycle.pod.mounts

    @staticmethod
    def reads(pod: Pod, view: View) -> Iterable[AnyKind]:
        """Only the unread kinds, since it takes a look-up of the claims to see which are needed."""
        if not (pod.mounts and view.unread):
            return ()
        claims = PodClaims(pod, view)
        kinds = set(claims.unread)
        if attachments_of(pod, view):
            kinds.update((CSI_NODES, ATTACHMENTS), [CSI_DRIVERS] * (view.topology.release >= (1, 37)))
        for _, storage_class in claims.unbound:
            if storage_class and storage_class.provisioner:
                kinds.add(CSI_DRIVERS)
                if reports_capacity(storage_class.provisioner, view):
                    kinds.add(CAPACITIES)
            else:
                kinds.add(VOLUMES)
        return kinds.intersection(view.unread)

    @staticmethod
    def unchecked(pod: Pod, view: View) -> Iterable[str]:
        # Such a volume is made before the pod is scheduled, in a zone that nobody can foresee.
        unbound = PodClaims(pod, view).unbound
        early = (own and not (own.waits_for_consumer or claim.zoneless) for claim, own in unbound)
        contested = (len({volume.reach for volume in kept_for(claim, view)}) > 1 for claim, _ in unbound)
        return [NAME] if pod.mounts and (Volumes.reads(pod, view) or any(early) or any(contested)) else ()

    @staticmethod
    def triggers(cycle: Cycle) -> Iterable[Trigger]:
        if cycle.pod.mounts:
            yield VolumeUserDeparture()
            yield from (Edit(CLAIMS, key) for key in cycle.pod.claims)
            yield from (Edit(kind) for kind in STORAGE if kind is not CLAIMS)

    def refused(self, names: Sequence[str]) -> Refused:
        reached: AbstractSet[str] = set(names)
        for reach, zoned in {(volume.reach, self._is_zoned(claim)) for claim, volume in self._claims.bound}:
            reached = self._within(reach, reached, zoned=zoned)
        yield OUT_OF_REACH, set(names) - reached
        if self._required_drivers:
            yield NO_DRIVER, list(filter(self._missing_drivers, reached))
        for unbound in self._claims.unbound:
            yield NO_VOLUME, self._unserved(unbound, reached)
        if self._exclusive:
            nominated = self.view.nominees().keys() & reached
            yield IN_USE, reached if self._users else [n for n in nominated if self._claim_takers(n)]
        if self._disks:
            yield DISK_TAKEN, [name for name in reached if any(map(self._clashes, self._others(name)))]
        if self._attachments and self.view.table(CSI_NODES):
            yield AT_LIMIT, [name for name in reached if any(self._excesses(name))]

    def rooms(self, names: Sequence[str], sibling: Pod) -> Iterable[Room] | None:
        if self._exclusive.intersection(sibling.claims) or self._disks or self._existing:
            return None
        each = Counter(one.driver for one in self._attachments - attachments_of(sibling, self.view))
        left: dict[str, int] = {}
        for node in filter(None, map(self.view.table(CSI_NODES).get, names if each else ())):
            users, attached = self._in_use(node.key)
            taken = Counter(one.driver for one in attached | users.keys() | self._attachments)
            limits = ((driver, limit) for driver, limit in node.limits.items() if each[driver])
            if more := [(limit - taken[driver]) // each[driver] + 1 for driver, limit in limits]:
                left[node.key] = min(more)
        return [Room(AT_LIMIT, "", left)]

    def shortfalls(self, node: Node) -> Iterable[Shortfall]:
        if takers := self._claim_takers(node.key):
            yield Shortfall(len(takers), takers.__contains__)
        if self._disks and (clashing := sum(map(self._clashes, self._others(node.key)))):
            yield Shortfall(clashing, self._clashes)
        for excess in self._excesses(node.key):
            yield Shortfall(excess.amount, excess.freed.__getitem__)

    def reasons(self, node: Node) -> Iterable[Reason]:
        if self.everywhere:
            yield from (Reason(NAME, problem) for problem in self._claims.problems[:MAX_NAMED])
            return
        for claim, volume in self._claims.bound:
            if not self._within(volume.reach, {node.key}, zoned=self._is_zoned(claim)):
                yield self._elsewhere(claim, volume, node)
        for driver in self._missing_drivers(node.key):
            yield Reason(
                NAME, f"its volume needs the CSI driver {driver}, which is not installed on the node"
            )
        for unbound in self._claims.unbound:
            if self._unserved(unbound, {node.key}):
                yield Reason(NAME, self._why_unserved(unbound, node.key))
        takers = sorted(self._claim_takers(node.key), key=lambda pod: pod.key)
        for key, users in _users_of(takers, lambda pod: self._exclusive.intersection(pod.claims)):
            yield Reason(NAME, f"its claim {key} is ReadWriteOncePod, and in use", pods=users)
        for disk, users in _users_of(self._others(node.key) if self._disks else (), self._shared_disks):
            yield Reason(NAME, f"its {disk} is in use on the node", pods=users)
        for driver, limit, amount, _ in self._excesses(node.key):
            wanted = ", ".join(self.pod.claims[:MAX_NAMED]) or "its disks"
            summary = f"the node is at its attach limit for {driver}, with no room for {wanted}"
            yield Reason(NAME, summary, f"{limit + amount} volumes would exceed the limit of {limit}")

    def _within(self, reach: Reach, names: AbstractSet[str], *, zoned: bool) -> AbstractSet[str]:
        selected = self.view.topology.selected
        if migrated := {name for name in names if self._is_migrated(reach, name)} if reach.migrated else None:
            names = selected(reach.migrated, migrated) | selected(reach.affinity, names - migrated)
        else:
            names = selected(reach.affinity, names)
        return {n for n in names if _in_zones(self.view.nodes[n], reach)} if zoned and reach.zones else names

    def _is_migrated(self, reach: Reach, node: str) -> bool:
        csi_node = self.view.table(CSI_NODES).get(node)
        return bool(reach.migrated and csi_node and reach.plugin in csi_node.migrated)

    def _is_zoned(self, claim: Claim) -> bool:
        """The scheduler ignores the zone labels of an ephemeral volume."""
        return not (self.pod.mounts and claim.key in self.pod.mounts.ephemeral)

    def _elsewhere(self, claim: Claim, volume: Volume, node: Node) -> Reason:
        reach, lead = volume.reach, f"the volume {volume.key} of its claim {claim.key}"
        if self._is_zoned(claim) and not _in_zones(node, reach):
            zones = (f"{key.rpartition('/')[2]} {' or '.join(values)}" for key, values in reach.zones)
            return Reason(NAME, f"{lead} is in {', '.join(zones)}")
        affinity = reach.migrated if self._is_migrated(reach, node.key) else reach.affinity
        return Reason(NAME, f"{lead} needs a node with {affinity}")

    @cached_property
    def _required_drivers(self) -> list[str]:
        drivers = map(self.view.table(CSI_DRIVERS).get, {each.driver for each in self._attachments})
        return sorted(each.key for each in drivers if each and each.required_on_node)

    def _missing_drivers(self, node: str) -> list[str]:
        csi_node = self.view.table(CSI_NODES).get(node)
        return [each for each in self._required_drivers if not (csi_node and each in csi_node.drivers)]

    @cached_property
    def _existing(self) -> ExistingVolumes:
        return ExistingVolumes([each.claim for each in self._claims.unbound], self.view)

    def _unserved(self, unbound: Unbound, names: AbstractSet[str]) -> Collection[str]:
        """The nodes on which the claim would neither find a volume nor have one made."""
        claim = unbound.claim
        allowed = self._allowed(unbound, names & {claim.selected_node} if claim.selected_node else names)
        left = names - self._with_capacity(unbound, allowed)
        if claim.selected_node or not left:
            return left
        if VOLUMES in self.view.unread and not (unbound.storage_class and unbound.storage_class.provisioner):
            return ()
        return [name for name in left if claim.key not in self._existing.on(name)] if self._existing else left

    def _allowed(self, unbound: Unbound, names: AbstractSet[str]) -> AbstractSet[str]:
        own = unbound.storage_class
        return self.view.topology.selected(own.topologies, names) if own and own.provisioner else frozenset()

    def _with_capacity(self, unbound: Unbound, names: AbstractSet[str]) -> AbstractSet[str]:
        (claim, own), view = unbound, self.view
        if not (own and names and claim.size and reports_capacity(own.provisioner, view)):
            return names
        if CAPACITIES in view.unread:
            return names
        roomy = (view.topology.selected(each.nodes, names) for each in capacities_for(claim, view))
        return set[str]().union(*roomy)

    def _why_unserved(self, unbound: Unbound, node: str) -> str:
        claim, own = unbound
        if claim.selected_node not in ("", node):
            return f"its claim {claim.key} is being provisioned for node {claim.selected_node}"
        lead = f"its claim {claim.key} finds no free volume of {format_amount('memory', claim.size)}"
        if own is None:
            return f"{lead}, and has no StorageClass"
        if not own.provisioner:
            return f"{lead}, and StorageClass {own.key} makes none"
        if not self._allowed(unbound, {node}):
            return f"{lead}, and the allowedTopologies of StorageClass {own.key} leave the node out"
        return f"{lead}, and StorageClass {own.key} has no capacity for one there"

    @cached_property
    def _users(self) -> set[Pod]:
        return {pod for key in self._exclusive for pod in self.view.claim_users(key)}

    def _claim_takers(self, node: str) -> set[Pod]:
        nominees = self.cycle.nominees(node) if self._exclusive else ()
        return self._users.union(pod for pod in nominees if not self._exclusive.isdisjoint(pod.claims))

    def _others(self, node: str) -> list[Pod]:
        return [pod for pod in self.cycle.occupants(node) if pod.mounts]

    def _clashes(self, other: Pod) -> bool:
        return any(self._shared_disks(other))

    def _shared_disks(self, other: Pod) -> Iterator[str]:
        """The inline disks that both pods mount, and that at least one writes to."""
        ours, theirs = self._disks, other.mounts.disks if other.mounts else ()
        return (disk for disk, writes in theirs if disk in ours and (writes or ours[disk]))

    @cached_property
    def _attachments(self) -> set[Attachment]:
        return attachments_of(self.pod, self.view)

    def _in_use(self, node: str) -> tuple[dict[Attachment, list[Pod]], set[Attachment]]:
        """The disks of the node's pods, and those that its VolumeAttachments list."""
        view, users = self.view, dict[Attachment, list[Pod]]()
        for pod in self._others(node):
            for attachment in attachments_of(pod, view):
                users.setdefault(attachment, []).append(pod)
        listed = view.storage.attachments.get(node, ())
        volumes = (view.table(VOLUMES).get(view.table(ATTACHMENTS)[key].volume) for key in listed)
        return users, {volume.attachment for volume in volumes if volume and volume.attachment}

    def _excesses(self, node: str) -> Iterator[_Excess]:
        view, own = self.view, self._attachments
        csi_node, listed = view.table(CSI_NODES).get(node), view.storage.attachments.get(node, ())
        if not (own and csi_node and csi_node.limits):
            return
        at_most = view.mounted(node) + len(listed) + len(own)
        if node not in view.nominees() and at_most <= min(csi_node.limits.values()):
            return
        users, attached = self._in_use(node)
        in_use = Counter(each.driver for each in attached | users.keys())
        for driver, new in Counter(each.driver for each in own - users.keys()).items():
            limit = csi_node.limits.get(driver)
            if limit is not None and (amount := in_use[driver] + new - limit) > 0:
                # To the scheduler, a volume with a VolumeAttachment stays when its pod is evicted.
                leaving = (users[each] for each in users.keys() - attached - own if each.driver == driver)
                yield _Excess(driver, limit, amount, Counter(pods[0] for pods in leaving if len(pods) == 1))


def _users_of(pods: Iterable[Pod], used_by: Callable[[Pod], Iterable[str]]) -> list[tuple[str, list[Pod]]]:
    """Each claim or disk in order of name, with a few of the pods that use it."""
    users: dict[str, list[Pod]] = {}
    for pod in pods:
        for name in set(used_by(pod)):
            users.setdefault(name, []).append(pod)
    return [(name, users[name][:MAX_NAMED]) for name in sorted(users)]


def _in_zones(node: Node, reach: Reach) -> bool:
    labels = node.labels
    unzoned = labels.keys().isdisjoint(ZONE_KEYS)
    return unzoned or all(
        labels.get(key, labels.get(ZONE_KEYS[key])) in values for key, values in reach.zones
    )
