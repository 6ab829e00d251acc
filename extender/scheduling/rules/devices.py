"""Claims for devices, and the extended resources that DeviceClasses serve."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property

from msgspec.structs import replace

from extender.cluster.view import View
from extender.model.kinds import CLAIM_TEMPLATES, DEVICE_CLAIMS, DEVICE_CLASSES, SLICES, TAINT_RULES, AnyKind
from extender.model.node import Node
from extender.model.pod import Pod
from extender.scheduling.devices import effort
from extender.scheduling.devices.allocator import Allocator
from extender.scheduling.devices.holdings import has_unseen_holder
from extender.scheduling.devices.needs import Needs, wants_devices
from extender.scheduling.devices.reasons import NAME, Reasons
from extender.scheduling.devices.search import Aborted, Search
from extender.scheduling.rule import Audited, Cycle, Reason, Refusal, Refused, Rule
from extender.scheduling.triggers import Edit, Trigger, VolumeUserDeparture

UNUSABLE = Refusal(NAME, "the pod's claim for devices, or its template or class, is missing or unusable")
ELSEWHERE = Refusal(NAME, "node(s) could not reach the devices that the pod's claim already has")
MAY_MOVE = Refusal(NAME, "its claim has devices elsewhere, which the scheduler may give up", uncertain=True)
UNSEEN = Refusal(NAME, "node(s) had a new pod whose devices are not known yet", uncertain=True)
ABORTS = Refusal(NAME, "the scheduler fails on the pod's claim for devices", aborts=True)
_STOPS = "which stops the scheduler's whole cycle"


class Devices(Rule):
    """No refusal is resolvable: the scheduler cannot tell that an eviction would free a device."""

    names = (NAME,)
    audited = Audited.NEVER
    cost = effort.COST
    scheduler_says = ("cannot allocate all claims", "resourceclaim not available on the node")

    def __init__(self, cycle: Cycle) -> None:
        super().__init__(cycle)
        view = self.view
        self._allocator = Allocator(self.pod, view)
        self._needs = needs = self._allocator.needs
        if needs.problems:
            self.everywhere = UNUSABLE
        # The view notes a change to a node's own devices as a change to the node.
        self.cache_key = (
            needs.may_want and needs.key,
            tuple((each.reaches, self._is_idle(each.claim)) for each in needs.allocated),
            tuple(view.table(TAINT_RULES).values()),
            view.topology.release,
            view.revision if view.devices.spanning else 0,
        )

    @staticmethod
    def applies(cycle: Cycle) -> object:
        return wants_devices(cycle.pod, cycle.view)

    @staticmethod
    def may_abort(pod: Pod, view: View) -> bool:
        return wants_devices(pod, view)

    @staticmethod
    def reads(pod: Pod, view: View) -> Iterable[AnyKind]:
        return Needs(pod, view).reads if wants_devices(pod, view) else ()

    @staticmethod
    def unchecked(pod: Pod, view: View) -> Iterable[str]:
        name = "resourceClaims" if pod.device_claims else "extendedResources"
        return [name] if Devices.why_unchecked(pod, view) else ()

    @staticmethod
    def why_unchecked(pod: Pod, view: View) -> str:
        return min(Needs(pod, view).doubts, default="") if wants_devices(pod, view) else ""

    @staticmethod
    def triggers(cycle: Cycle) -> Iterable[Trigger]:
        if not wants_devices(cycle.pod, cycle.view):
            return ()
        kinds: tuple[AnyKind, ...] = (SLICES, DEVICE_CLAIMS, CLAIM_TEMPLATES, DEVICE_CLASSES, TAINT_RULES)
        return [*map(Edit, kinds), VolumeUserDeparture()]

    @staticmethod
    def takes(pod: Pod, view: View) -> Pod:
        if not wants_devices(pod, view):
            return pod
        allocator = Allocator(pod, view)
        allocations = [*allocator.needs.allocated]
        with suppress(Aborted):
            if isinstance(found := allocator.search(pod.node), Search):
                allocations += found.allocations(pod.node)
        return replace(pod, allocations=tuple(allocations))

    def refused(self, names: Sequence[str]) -> Refused:
        refused: dict[Refusal, list[str]] = {}
        for name in names:
            if refusal := self._refusal_of(name):
                refused.setdefault(refusal, []).append(name)
        return refused.items()

    def rooms(self, names: Sequence[str], sibling: Pod) -> None:
        return None

    def reasons(self, node: Node) -> Iterable[Reason]:
        if self.everywhere:
            return [Reason(NAME, problem) for problem in self._needs.problems]
        if elsewhere := self._allocator.out_of_reach(node.key):
            return map(self._reasons.elsewhere, elsewhere)
        try:
            if self._allocator.passes(node.key):
                return [Reason(NAME, "it has a new pod whose devices are not known yet")]
        except Aborted as error:
            return [Reason(NAME, f"{error.summary}, {_STOPS}", error.detail)]
        return self._reasons.lacking(node.key)

    def kubelet_reasons(self, node: Node) -> Iterable[Reason]:
        if self.pod.device_claims and self._needs.wanted:
            return [Reason(NAME, "only the scheduler allocates claims, and its nodeName skips the scheduler")]
        return self.reasons(node) if self.everywhere or self._allocator.out_of_reach(node.key) else ()

    def _refusal_of(self, name: str) -> Refusal | None:
        if self._needs.allocated and (elsewhere := self._allocator.out_of_reach(name)):
            return MAY_MOVE if all(self._is_idle(each.claim) for each in elsewhere) else ELSEWHERE
        try:
            if not self._allocator.passes(name):
                return self._lacking
        except Aborted:
            return ABORTS
        return UNSEEN if self._needs.may_want and has_unseen_holder(name, self.view) else None

    def _is_idle(self, key: str) -> bool:
        """When a pod fits nowhere, the scheduler deallocates a claim that no other pod has reserved."""
        claim = self.view.table(DEVICE_CLAIMS).get(key)
        return bool(
            claim and not self.view.takers(key) and all(uid == self.pod.uid for _, uid in claim.reserved_for)
        )

    @cached_property
    def _lacking(self) -> Refusal:
        return Refusal(NAME, f"node(s) lacked free devices: {self._needs}")

    @cached_property
    def _reasons(self) -> Reasons:
        return Reasons(self._allocator)
