"""A pod's claims looked up: which are bound, which wait for a node, and what could serve those."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from collections.abc import Set as AbstractSet
from functools import cached_property
from typing import NamedTuple

from extender.cluster.view import View
from extender.model.claim import Claim
from extender.model.kinds import CAPACITIES, CLAIMS, CSI_DRIVERS, STORAGE_CLASSES, VOLUMES, AnyKind
from extender.model.migration import MIGRATED_DRIVERS
from extender.model.pod import Pod
from extender.model.storage import Capacity, StorageClass
from extender.model.volume import Attachment, Reach, Volume


class Unbound(NamedTuple):
    claim: Claim
    storage_class: StorageClass | None
    """None only for a planned claim that has no class."""


class PodClaims:
    """A pod's claims, sorted by their state. Valid until the view next changes."""

    def __init__(self, pod: Pod, view: View) -> None:
        self.found: list[Claim] = []
        self.bound: list[tuple[Claim, Volume]] = []
        self.unbound: list[Unbound] = []
        """Smallest first, the order in which the scheduler finds them volumes."""
        self.problems: list[str] = []
        """Why the pod can run nowhere."""
        self.unread: set[AnyKind] = set()
        """The unread kinds without which the remaining claims cannot be judged."""
        self._view = view
        owned = set(pod.mounts.ephemeral if pod.mounts else ())
        for key in pod.claims:
            claim = view.table(CLAIMS).get(key)
            if claim is None:
                self._lacks(CLAIMS, f"its claim {key} does not exist")
            elif claim.defect:
                self.problems.append(f"its claim {key} is {claim.defect}")
            elif key in owned and claim.owner != hash(pod.uid):
                self.problems.append(f"the claim {key} of its ephemeral volume belongs to something else")
            else:
                self._add(claim)
        self.unbound.sort(key=lambda each: each.claim.size)

    def _add(self, claim: Claim) -> None:
        self.found.append(claim)
        unbound = f"its claim {claim.key} is not bound"
        if claim.bound or (claim.planned and claim.volume):
            if volume := self._view.table(VOLUMES).get(claim.volume):
                self.bound.append((claim, volume))
            else:
                self._lacks(VOLUMES, f"the volume {claim.volume} of its claim {claim.key} does not exist")
        elif claim.volume:
            self.problems.append(f"{unbound} yet to the volume {claim.volume} that it names")
        elif claim.planned and claim.storage_class is None and STORAGE_CLASSES in self._view.unread:
            self.unread.add(STORAGE_CLASSES)
        elif not claim.storage_class:
            if claim.planned:
                self.unbound.append(Unbound(claim, None))
            else:
                self.problems.append(f"{unbound}, and has no StorageClass")
        elif (storage_class := self._view.table(STORAGE_CLASSES).get(claim.storage_class)) is None:
            missing = f"its StorageClass {claim.storage_class} does not exist"
            self._lacks(STORAGE_CLASSES, f"{unbound}, and {missing}")
        elif storage_class.waits_for_consumer or claim.planned:
            self.unbound.append(Unbound(claim, storage_class))
        else:
            self.problems.append(
                f"{unbound} yet, and StorageClass {storage_class.key} binds before scheduling"
            )

    def _lacks(self, kind: AnyKind, problem: str) -> None:
        if kind in self._view.unread:
            self.unread.add(kind)
        else:
            self.problems.append(problem)


def attachments_of(pod: Pod, view: View) -> set[Attachment]:
    """The disks that the pod attaches. A claim with no volume yet counts as one disk of its provisioner."""
    found = set(pod.mounts.attachments if pod.mounts else ())
    for claim in filter(None, map(view.table(CLAIMS).get, pod.claims)):
        if volume := view.table(VOLUMES).get(claim.volume):
            found.update(filter(None, [volume.attachment]))
        elif (own := view.table(STORAGE_CLASSES).get(claim.storage_class or "")) and own.provisioner:
            found.add(Attachment(MIGRATED_DRIVERS.get(own.provisioner, own.provisioner), hash(claim.key)))
    return found


def reports_capacity(provisioner: str, view: View) -> bool:
    driver = view.table(CSI_DRIVERS).get(provisioner)
    return driver is not None and driver.reports_capacity


def capacities_for(claim: Claim, view: View) -> Iterator[Capacity]:
    """Those of its class that are large enough."""
    keys = sorted(view.storage.capacities.get(claim.storage_class or "", ()))
    return (each for each in map(view.table(CAPACITIES).__getitem__, keys) if each.largest >= claim.size)


class ExistingVolumes:
    """Matches claims that are not bound with volumes that exist. Valid until the view next changes."""

    def __init__(self, claims: Sequence[Claim], view: View) -> None:
        self._claims = [claim for claim in claims if not claim.selected_node]
        self._view = view
        self._known: dict[tuple[Reach, ...], Mapping[str, Volume]] = {}
        self._kept = {claim.key: kept for claim in self._claims if (kept := kept_for(claim, view))}
        self._free = self._by_reach()

    def __bool__(self) -> bool:
        return bool(self._kept or self._free)

    def reaches(self) -> Collection[Reach]:
        return {*self._free, *(volume.reach for kept in self._kept.values() for volume in kept)}

    def on(self, node: str) -> Mapping[str, Volume]:
        """By claim, the volumes that they would take if the pod went there."""
        reaching = tuple(self._reaching.get(node, ()))
        if reaching not in self._known:  # the nodes of a zone are all alike
            self._known[reaching] = self._choose(self._claims, node, self._taken) if reaching else {}
        return self._known[reaching]

    def _by_reach(self) -> dict[Reach, list[Volume]]:
        groups, volumes = dict[Reach, list[Volume]](), self._view.table(VOLUMES)
        for name in {claim.storage_class or "" for claim in self._claims}:
            for volume in map(volumes.__getitem__, self._view.storage.available.get(name, ())):
                groups.setdefault(volume.reach, []).append(volume)
        return groups

    @cached_property
    def _reaching(self) -> dict[str, list[Reach]]:
        """By node, the reaches that include it."""
        topology, found = self._view.topology, dict[str, list[Reach]]()
        for reach in self.reaches():
            for name in topology.selected(reach.affinity, topology.names):
                found.setdefault(name, []).append(reach)
        return found

    @cached_property
    def _taken(self) -> set[str]:
        """The volumes that placed pods will take for their unbound claims, as happens in a what-if."""
        taken: set[str] = set()
        for claim, node in self._waiting_on_nodes():
            taken.update(volume.key for volume in self._choose([claim], node, taken).values())
        return taken

    def _waiting_on_nodes(self) -> Iterator[tuple[Claim, str]]:
        view, own = self._view, {claim.key for claim in self._claims}
        for name in {claim.storage_class or "" for claim in self._claims}:
            used = [
                key for key in view.storage.unbound.get(name, ()) if view.claim_users(key) and key not in own
            ]
            for claim in sorted(map(view.table(CLAIMS).__getitem__, used), key=lambda c: (c.size, c.key)):
                if not (claim.selected_node or kept_for(claim, view)):
                    yield claim, next(iter(view.claim_users(claim.key))).node

    def _choose(self, claims: Sequence[Claim], node: str, taken: AbstractSet[str]) -> dict[str, Volume]:
        reaching, chosen = self._reaching.get(node, ()), dict[str, Volume]()
        free = (each for reach in reaching for each in self._free.get(reach, ()) if each.key not in taken)
        left = sorted(free, key=lambda volume: (volume.size, volume.key))
        for claim in claims:
            if kept := self._kept.get(claim.key):
                if volume := next((each for each in kept if each.reach in reaching), None):
                    chosen[claim.key] = volume
            elif volume := next((each for each in left if _suits(each, claim)), None):
                chosen[claim.key] = volume
                left.remove(volume)
        return chosen


def kept_for(claim: Claim, view: View) -> list[Volume]:
    """The volumes that name the claim and would do. Of several, Kubernetes takes one at random."""
    named = map(view.table(VOLUMES).__getitem__, sorted(view.storage.kept_for.get(claim.key, ())))
    return [each for each in named if each.claim_uid in (0, hash(claim.uid)) and _is_enough(each, claim)]


def _is_enough(volume: Volume, claim: Claim) -> bool:
    alike = (volume.storage_class, volume.variant) == (claim.storage_class or "", claim.variant)
    return alike and volume.size >= claim.size


def _suits(volume: Volume, claim: Claim) -> bool:
    selected = claim.selector is None or claim.selector.matches(volume.labels)
    return selected and _is_enough(volume, claim) and claim.access_modes <= volume.access_modes
