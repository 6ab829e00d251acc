"""What a pod asks of devices, through claims, templates and extended resources."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from textwrap import shorten
from typing import NamedTuple

from extender.cluster.view import View
from extender.model.device_claim import Allocation, ClaimSpec, PodClaim, Request
from extender.model.device_class import IMPLICIT_PREFIX
from extender.model.kinds import (
    CLAIM_TEMPLATES,
    DEVICE_CLAIMS,
    DEVICE_CLASSES,
    SLICES,
    TAINT_RULES,
    AnyKind,
)
from extender.model.node import Node
from extender.model.pod import Pod
from extender.model.quantity import UNIT
from extender.scheduling.devices.expression import Field
from extender.scheduling.devices.holdings import allocation_of
from extender.scheduling.devices.selector import Selector, selector_for
from extender.util.codec import digest, dump_structs

MOST_CLAIMS, MOST_REQUESTS, MOST_TEXT = 32, 256, 10 * 1024
"""For one pod. Past them it is unchecked. The text is that of all its selectors."""
MOST_FIELDS = 16


class Wanted(NamedTuple):
    """A claim that has yet to be allocated."""

    key: str
    title: str
    """The same for all replicas."""
    spec: ClaimSpec


def served_by_devices(pod: Pod, view: View) -> dict[str, str]:
    """By extended resource, the class that serves it on the nodes that do not advertise it."""
    extended = [name for name in pod.spec.requests if "/" in name]
    if not extended:
        return {}
    classes = view.table(DEVICE_CLASSES)
    oldest_first = sorted(classes.values(), key=lambda each: (-each.created_at, each.key), reverse=True)
    named = {each.extended_resource: each.key for each in oldest_first}
    implicit = {
        name: name.removeprefix(IMPLICIT_PREFIX) for name in extended if name.startswith(IMPLICIT_PREFIX)
    }
    return implicit | {name: named[name] for name in extended if name in named}


def wants_devices(pod: Pod, view: View) -> bool:
    return bool(pod.device_claims or served_by_devices(pod, view))


def like_its_siblings(pod: Pod, view: View) -> Pod:
    """Without the names of its own claims, if those are still as their templates made them."""
    for entry in (each for each in pod.device_claims if each.template):
        claim, template = (
            view.table(DEVICE_CLAIMS).get(entry.claim),
            view.table(CLAIM_TEMPLATES).get(entry.template),
        )
        if not (claim and template and claim.spec is template.spec and claim.owner in ("", pod.uid)):
            return pod
        if claim.allocation or claim.terminating:
            return pod
    return pod.with_new_claims() if pod.device_claims else pod


class Needs:
    """Valid until the view next changes."""

    def __init__(self, pod: Pod, view: View) -> None:
        self._pod, self._view = pod, view
        self.problems: list[str] = []
        """Why no node will do."""
        self.doubts: list[str] = []
        """Why a node that passes may not do."""
        self.reads: set[AnyKind] = set()
        self.allocated: list[Allocation] = []
        self.wanted: list[Wanted] = []
        self.selectors: dict[Request, list[Selector]] = {}
        """Those of its class, and then its own."""
        self._extended: list[tuple[str, Wanted]] = []
        self._served = served_by_devices(pod, view)
        if len(pod.device_claims) + len(self._served) > MOST_CLAIMS:
            self.doubts.append(f"it has over {MOST_CLAIMS} claims")
        elif (0, 0) < view.topology.release < (1, 34) and not view.devices.names:
            self.doubts.append("we read devices only from Kubernetes 1.34")
        else:
            self._gather()
        self.key = digest(dump_structs(self._identity()))
        """Equal for pods that ask for the same."""
        if why := view.devices.too_costly.get(self.key):
            self._give_up(why)
        self.doubts += [f"we could not read {kind.plural}" for kind in self.reads if kind in view.unread]

    @property
    def may_want(self) -> bool:
        return bool(self.wanted or self._extended)

    @cached_property
    def fields(self) -> list[Field] | None:
        """All that its selectors and constraints read of a device, if we know."""
        selectors = {each for own in self.selectors.values() for each in own}
        constrained = (
            Field("attributes", each.attribute) for w in self.wanted for each in w.spec.constraints
        )
        read = {*constrained, *(field for each in selectors for field in each.fields)}
        return (
            list(read)
            if all(each.reads_only_those for each in selectors) and len(read) <= MOST_FIELDS
            else None
        )

    def __str__(self) -> str:
        """The same for pods that ask for the same."""
        specs = [each.spec for each in (*self.wanted, *(own for _, own in self._extended))]
        requests = " and ".join(" or ".join(map(str, own)) for spec in specs for own in spec.requests)
        constraints = "".join(f", with {each}" for spec in specs for each in spec.constraints)
        return shorten((requests + constraints)[:1000], 200, placeholder="…")

    def wanted_on(self, node: Node) -> list[Wanted]:
        return [*self.wanted, *(each for name, each in self._extended if not node.allocatable.get(name))]

    def _gather(self) -> None:
        pod, view = self._pod, self._view
        for entry in {each.claim or each.name: each for each in pod.device_claims}.values():
            self._add(entry)
        for name, own in self._served.items():
            if name.startswith(IMPLICIT_PREFIX) and (0, 0) < view.topology.release < (1, 36):
                self.doubts.append(f"before Kubernetes 1.36, {name} needs a feature gate")
            spec = ClaimSpec(((Request(name, own, pod.spec.requests[name] // UNIT),),), (), b"")
            self._extended.append((name, Wanted(f"{pod.uid} {name}", f"its request for {name}", spec)))
        if not self.may_want:
            return
        self.reads |= {SLICES, DEVICE_CLAIMS, DEVICE_CLASSES, TAINT_RULES}
        if any(each.by_class for each in view.table(TAINT_RULES).values()):
            self.doubts.append("a DeviceTaintRule selects by class or by CEL")
        if why := self._find_selectors():
            self._give_up(why)
        elif SLICES in view.unread and not view.devices.names:
            self._give_up("")

    def _add(self, entry: PodClaim) -> None:
        view = self._view
        claim, template = (
            view.table(DEVICE_CLAIMS).get(entry.claim),
            view.table(CLAIM_TEMPLATES).get(entry.template),
        )
        title = f"its claim {entry.name if entry.template else entry.claim}"
        if claim is None:
            if template:
                self.wanted.append(
                    Wanted(entry.claim or f"{self._pod.uid} {entry.name}", title, template.spec)
                )
            elif entry.template:
                self._lacks(CLAIM_TEMPLATES, f"the ResourceClaimTemplate {entry.template}")
            else:
                self._lacks(DEVICE_CLAIMS, f"the ResourceClaim {entry.claim}")
        elif claim.terminating:
            self.problems.append(f"the ResourceClaim {claim.key} is being deleted")
        elif entry.template and claim.owner not in ("", self._pod.uid):
            self.problems.append(f"the ResourceClaim {claim.key} was made for another pod")
        elif allocation := allocation_of(claim, view):
            self.allocated.append(allocation)
        else:
            self.wanted.append(Wanted(claim.key, title, claim.spec))

    def _lacks(self, kind: AnyKind, what: str) -> None:
        self.reads.add(kind)
        if kind not in self._view.unread:
            self.problems.append(f"{what} does not exist")

    def _find_selectors(self) -> str:
        """Returns why we cannot use them, if so."""
        classes = self._view.table(DEVICE_CLASSES)
        requests = list(islice(self._requests(), MOST_REQUESTS + 1))
        if len(requests) > MOST_REQUESTS:
            return f"it has over {MOST_REQUESTS} requests"
        if missing := [each.device_class for each in requests if each.device_class not in classes]:
            self._lacks(DEVICE_CLASSES, f"the DeviceClass {missing[0]}")
            self._give_up("")
            return ""
        texts = {each: (*classes[each.device_class].selectors, *each.selectors) for each in requests}
        distinct = {text for own in texts.values() for text in own}
        if sum(len(text) + 100 for text in distinct) > MOST_TEXT:
            return "its selectors are too long"
        found = {text: selector_for(text) for text in distinct}
        for request, own in texts.items():
            self.selectors[request] = [each for text in own if isinstance(each := found[text], Selector)]
        return min((each for each in found.values() if isinstance(each, str)), default="")

    def _requests(self) -> Iterator[Request]:
        for wanted in (*self.wanted, *(each for _, each in self._extended)):
            for alternatives in wanted.spec.requests:
                yield from alternatives

    def _give_up(self, why: str) -> None:
        self.wanted, self._extended = [], []
        self.doubts += filter(None, [why])

    def _identity(self) -> object:
        classes = self._view.table(DEVICE_CLASSES)
        return (
            [each.spec.fingerprint for each in self.wanted],
            [each.spec.requests for _, each in self._extended],
            [classes[name].selectors for name in sorted({each.device_class for each in self.selectors})],
        )
