"""Pods that the scheduler ties to a node well before it calls `bind`: by volumes, devices or a gang.

A refusal at `bind` would strand such a pod, so it must count as placed as soon as possible. Where the
scheduler's choice shows on a claim or a volume, we pass every good node and reserve when it does. Where it
would not show in time and other pods' places depend on it, we choose the node. Either way the
reservation ends with the cycle.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import filterfalse

from extender.cluster.index.counts import file_under
from extender.cluster.reservations import Event, State
from extender.controllers.context import Context
from extender.model.claim import Claim
from extender.model.kinds import CLAIMS, PODS, VOLUMES
from extender.model.pod import Pod
from extender.model.volume import Volume
from extender.scheduling.choice import rank
from extender.scheduling.claims import ExistingVolumes, PodClaims
from extender.scheduling.placement import Concerns, Placement, fits, unchecked
from extender.scheduling.scheduler_message import found_no_node, unmodelled_reasons
from extender.server.in_flight import InFlight, Wait
from extender.util.steps import result_of

LATE_STATUS = 2.0
"""A failure that the watch brings this soon after `filter` may be that of the cycle before."""
UNDECIDED_SECONDS = 60.0
GANG_SECONDS = 30.0
"""A gang's failure may change no member's status. Its binds follow its last `filter` at once."""


@dataclass(slots=True, eq=False)
class _Cycle:
    pod: Pod
    began: float
    nodes: Collection[str]
    """Where the scheduler may have put it."""
    adopted: bool
    """We found it after a restart, and cannot be sure that the scheduler is still in it."""


class LateBinds:
    """A listener may not change the store, so each only arranges for the change to follow."""

    def __init__(self, context: Context, in_flight: InFlight) -> None:
        self._context = context
        self._store, self._clock = context.store, context.clock
        self._in_flight = in_flight
        self._cycles: dict[str, _Cycle] = {}
        self._by_claim: dict[str, set[str]] = {}
        self._by_gang: dict[str, set[str]] = {}
        self._adopted = False
        self._store.subscribe(PODS, self._pod_changed)
        self._store.subscribe(CLAIMS, self._claim_changed)
        self._store.subscribe(VOLUMES, self._volume_changed)

    def cycle_began(self, pod: Pod) -> None:
        """Any earlier cycle for the pod has failed, and with it that of its gang."""
        if not self._adopted:
            self._adopt()
        if pod.uid in self._cycles:
            self.cycle_failed(pod)

    def cycle_failed(self, pod: Pod) -> None:
        for uid in [pod.uid, *self._by_gang.get(pod.spec.gang, ())]:
            self.end(uid)

    def passed(self, placement: Placement, nodes: list[str]) -> list[str]:
        """Notes that the pod passed these nodes, and returns those to answer with."""
        pod, settings = placement.cycle.pod, placement.cycle.settings
        if not self.binds_late(pod):
            self._in_flight.passed(pod, Wait.BIND)
            return nodes
        shows = not pod.spec.gang and self._choice_will_show(pod)
        if not shows and len(nodes) > 1:
            scored = not pod.spec.gang and Concerns(pod, self._store, settings).has_preferences
            if scored or placement.local_and_others()[1].rules:
                nodes = result_of(rank(pod, placement.cycle.view, settings, nodes))[:1]
        self._reserve(self._track(pod, nodes))
        self._in_flight.passed(pod, Wait.CHOICE if shows else Wait.LATE_BIND)
        return nodes

    def reserve(self, pod: Pod, node: str) -> None:
        """For a pod whose `filter` call waits for a batch."""
        self._reserve(self._track(pod, [node]))

    def was_promised(self, pod: Pod, node: str) -> bool:
        """The rest of its gang is being bound, and since its `filter` no related pod has got past it."""
        return bool(pod.spec.gang) and pod.uid in self._cycles and node in self._cycles[pod.uid].nodes

    def end(self, uid: str) -> None:
        """Ends the pod's cycle, and its reservation unless `bind` has taken that over."""
        if cycle := self._cycles.pop(uid, None):
            self._file(cycle.pod, -1)
            self._in_flight.settle(uid)
            reservation = self._store.reservations.get(uid)
            if reservation and reservation.state is State.ASSUMED:
                self._store.advance(reservation, Event.CYCLE_FAILED, self._clock.now())

    def end_overdue(self) -> None:
        now = self._clock.now()
        for members in list(self._by_gang.values()):
            cycles = [self._cycles[uid] for uid in members]
            if now - max(each.began for each in cycles) > GANG_SECONDS:
                for cycle in filterfalse(self._is_provisioning, cycles):
                    self.end(cycle.pod.uid)
        for uid, cycle in list(self._cycles.items()):
            reservation = self._store.reservations.get(uid)
            if reservation is None:
                failed = now - cycle.began > UNDECIDED_SECONDS
            else:  # a cycle that fails as the last one did leaves no trace on the pod
                pod = reservation.pod
                doubted = cycle.adopted and found_no_node(pod.scheduling_failure)
                failed = doubted and not self._would_be_placed(pod, pod.node)
            if failed:
                self.end(uid)

    def binds_late(self, pod: Pod) -> bool:
        if not (pod.mounts or pod.spec.gang or pod.device_claims):
            return False
        known = self._store.current(pod.key, pod.uid)
        if pod.node or (known and known.node):
            return False
        claims = map(self._store.table(CLAIMS).get, pod.claims)
        return bool(pod.spec.gang or pod.device_claims) or not all(c and c.bound for c in claims)

    def _choice_will_show(self, pod: Pod) -> bool:
        """With devices alone the bind comes at once. Waiting for volumes takes at least a second."""
        unbound = [each.claim for each in PodClaims(pod, self._store).unbound]
        return all(reach.names_one_host for reach in ExistingVolumes(unbound, self._store).reaches())

    def _track(self, pod: Pod, nodes: Collection[str], *, adopted: bool = False) -> _Cycle:
        cycle = self._cycles[pod.uid] = _Cycle(pod, self._clock.now(), nodes, adopted)
        self._file(pod, 1)
        return cycle

    def _file(self, pod: Pod, sign: int) -> None:
        for claim in pod.claims:
            file_under(self._by_claim, claim, pod.uid, sign)
        if pod.spec.gang:
            file_under(self._by_gang, pod.spec.gang, pod.uid, sign)

    def _reserve(self, cycle: _Cycle) -> None:
        pod, known = cycle.pod, self._store.current(cycle.pod.key, cycle.pod.uid)
        if len(cycle.nodes) == 1 and not (known and known.node):
            newest = known if known and known.is_newer_than(pod) else pod
            self._store.reserve(newest, next(iter(cycle.nodes)), Event.CHOSEN, self._clock.now())
            self._in_flight.settle(pod.uid)

    def _adopt(self) -> None:
        """The scheduler goes on waiting for volumes while we restart. But a claim also keeps its selected
        node after a cycle that failed, so the pod counts as placed only if that node would take it now.
        """
        self._adopted = True
        for pod in [each for each in self._store.pending() if each.claims and not each.terminating]:
            nodes = {claim.selected_node for claim in PodClaims(pod, self._store).found} - {""}
            if len(nodes) != 1 or pod.spec.gates:
                continue
            named = pod.spec.scheduler in self._context.settings.scheduler_names
            if named and self._would_be_placed(pod, *nodes):
                self._reserve(self._track(pod, nodes, adopted=True))
            elif not found_no_node(pod.scheduling_failure):
                # It may yet land there. Until we know, it keeps other pods out and draws none.
                self._track(pod, nodes, adopted=True)
                self._in_flight.passed(pod, Wait.LATE_BIND)

    def _would_be_placed(self, pod: Pod, node: str) -> bool:
        failure = pod.scheduling_failure
        if found_no_node(failure) and (unmodelled_reasons(failure) or unchecked(pod, self._store)):
            return False
        return fits(pod, node, self._store, self._context.settings)

    def _is_provisioning(self, cycle: _Cycle) -> bool:
        claims = PodClaims(cycle.pod, self._store)
        return not claims.problems and any(claim.selected_node for claim in claims.found)

    def _pod_changed(self, before: Pod | None, after: Pod | None) -> None:
        pod = after or before
        if pod is None or (cycle := self._cycles.get(pod.uid)) is None:
            return
        if after is None or after.terminating or (after.node and after.uid not in self._store.reservations):
            self._soon(cycle, self._end)
        elif after.scheduling_failure and before and after.scheduling_failure != before.scheduling_failure:
            if found_no_node(after.scheduling_failure):
                failed = cycle.adopted or self._clock.now() - cycle.began > LATE_STATUS
            elif after.scheduling_failure == cycle.pod.scheduling_failure:
                failed = False  # the watch was behind the scheduler
            else:  # after a timeout the scheduler is soon back, and the volume is still being made there
                failed = not self._is_provisioning(cycle)
            if failed:
                self._soon(cycle, self._end)

    def _claim_changed(self, before: Claim | None, after: Claim | None) -> None:
        for cycle in self._cycles_of(claim.key if (claim := after or before) else ""):
            if after is None or after.defect:
                self._soon(cycle, self._end)
            elif after.selected_node:
                self._narrow(cycle, {after.selected_node}.intersection(cycle.nodes))
            elif before and before.selected_node and not after.volume:  # the provisioner has given up
                self._soon(cycle, self._end)

    def _volume_changed(self, _: Volume | None, after: Volume | None) -> None:
        if after:
            for cycle in self._cycles_of(after.claim):
                self._narrow(cycle, self._store.topology.selected(after.reach.affinity, set(cycle.nodes)))

    def _narrow(self, cycle: _Cycle, nodes: Collection[str]) -> None:
        if 0 < len(nodes) < len(cycle.nodes):
            cycle.nodes = nodes
            self._soon(cycle, self._reserve)

    def _cycles_of(self, claim: str) -> list[_Cycle]:
        return [self._cycles[uid] for uid in self._by_claim.get(claim, ())]

    def _end(self, cycle: _Cycle) -> None:
        self.end(cycle.pod.uid)

    def _soon(self, cycle: _Cycle, step: Callable[[_Cycle], None]) -> None:
        def if_current() -> None:
            if self._cycles.get(cycle.pod.uid) is cycle:
                step(cycle)

        self._clock.call_later(0, if_current)
