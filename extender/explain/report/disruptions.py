"""Drains each node, and loses each node and each zone, through the scenarios that `simulate` plays."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from extender.cluster.index.counts import summed
from extender.cluster.ledger import RecountingLedger
from extender.explain.chance import Scenario, replays_for, weigh
from extender.explain.changes import ClusterChange
from extender.explain.remedies import remedy
from extender.explain.report.census import Census
from extender.explain.report.failures import Failure, failures
from extender.explain.report.finding import Check, Finding, Findings, Severity
from extender.explain.report.screen import Crowd, Screen
from extender.model.pod import Pod
from extender.model.quantity import Amounts
from extender.model.shape import ObjectName
from extender.simulate import scenarios
from extender.simulate.applying import Bundle
from extender.simulate.controllers.jobs import Jobs
from extender.simulate.controllers.node_lifecycle import halts_evictions
from extender.simulate.nodes import TIED_TO_THEIR_NODE, is_down
from extender.simulate.scenarios import Result, Upgrade
from extender.simulate.world import FEWEST_TO_SCORE, StartingPoint

SMALL_ZONE = 200
"""The loss of a zone with up to so many pods is played whole."""


class _Event(NamedTuple):
    check: Check
    nodes: Sequence[str]
    zone: tuple[str, str] | None = None

    @property
    def scenario(self) -> Scenario:
        if self.check is Check.DRAIN:
            return partial(scenarios.drain, self.nodes, Upgrade(), Bundle())
        return partial(scenarios.outage, self.nodes, False, Bundle())

    @property
    def command(self) -> list[str]:
        return ["simulate", self.check, *(["-l", "=".join(self.zone)] if self.zone else self.nodes)]


class Disruptions:
    def __init__(
        self, start: StartingPoint, census: Census, screen: Screen, waiting: Collection[Pod]
    ) -> None:
        """`waiting` are the pending pods that may take room."""
        view = start.view
        self._start, self._view, self._census, self._screen = start, view, census, screen
        self._ledger = RecountingLedger(view, view)
        self._waiting = {pod.uid for pod in waiting}
        self._coming = summed([pod.requests for pod in waiting])
        self._down = [node for node in view.nodes.values() if is_down(node)]
        self._needs = {
            name: screen.needs_of_all(name) for name in census.pods if name.kind not in TIED_TO_THEIR_NODE
        }
        crowd = self._fullest_node()
        self._plain = {
            name
            for name, needs in self._needs.items()
            if needs is not None and screen.finds_room(needs, crowd)
        }
        self._budgeted = {name for name in self._plain if not self._may_be_evicted(name)}
        self.findings = Findings()

    def try_node(self, name: str) -> None:
        pods = self._by_workload([name])
        tricky = {
            each for each, own in pods.items() if each not in self._plain or not self._job_survives(own)
        }
        self._try(_Event(Check.DRAIN, [name]), pods, tricky | self._budgeted.intersection(pods))
        is_halted = len(self._down) > 1 and halts_evictions([name], self._view.nodes.values())
        self._lose(_Event(Check.OUTAGE, [name]), pods, set(pods) if is_halted else tricky)

    def try_zone(self, label: tuple[str, str], names: Sequence[str]) -> None:
        pods = self._by_workload(names)
        everyone = [pod for own in pods.values() for pod in own]
        crowd = Crowd(summed([self._coming, _load(everyone)]), _with_disks(everyone), lost_zone=label)
        tricky = {
            name
            for name, own in pods.items()
            if len(everyone) <= SMALL_ZONE or not (self._moves(name, crowd) and self._job_survives(own))
        }
        self._lose(_Event(Check.OUTAGE, names, label), pods, tricky)

    def _lose(self, event: _Event, pods: dict[ObjectName, list[Pod]], tricky: set[ObjectName]) -> None:
        at_risk = self._at_risk(pods)
        # A pod on a lost node keeps its disks.
        tricky = tricky | {name for name, own in pods.items() if any(pod.claims for pod in own)}
        others = {name for name in tricky if name.kind != "StatefulSet" or name in self._census.entangled}
        self._try(event, pods, others | at_risk, pods.keys() - at_risk)

    def _moves(self, name: ObjectName, crowd: Crowd) -> bool:
        return (needs := self._needs[name]) is not None and self._screen.finds_room(needs, crowd)

    def _try(
        self,
        event: _Event,
        pods: dict[ObjectName, list[Pod]],
        tricky: set[ObjectName],
        may_wait: Collection[ObjectName] = (),
    ) -> None:
        if not tricky:
            return
        census, everyone = self._census, [pod for own in pods.values() for pod in own]
        start = replace(
            self._start, plays=lambda pod: census.workload_of(pod) in tricky or pod.uid in self._waiting
        )
        first = event.scenario(start)
        if len(tricky) < len(pods) and _may_be_crowded_out(first, _load(everyone)):
            start, first = self._start, event.scenario(self._start)
        judge = partial(failures, census=census, may_wait=may_wait)
        found = judge(first)
        unsure = (self._finding(event, each, start) for each in found.values() if each.rests_on_chance)
        if _is_tight(first) or not all(map(self.findings.is_sure_of, unsure)):
            replays = replays_for(
                len(everyone), first.world.sample, len(self._view.nodes)
            )  # as `simulate` has
            found = _in_every_order(event.scenario, start, first, judge, replays)
        for failure in found.values():
            self.findings.add(self._finding(event, failure, start))

    def _finding(self, event: _Event, failure: Failure, start: StartingPoint) -> Finding:
        subject, workload = failure.subject, self._census.workload_of(failure.pod)
        where = f"the zone {event.zone[1]}" if event.zone else event.nodes[0]
        severity = Severity.MEDIUM if failure.is_sure else Severity.UNKNOWN
        if not failure.stays_down:
            lead = f"blocks the drain of {where}"
        elif event.check is Check.DRAIN:
            lead = f"{'does' if failure.is_sure else 'may'} not come through the drain of {where}"
        else:
            lead = f"{'does' if failure.is_sure else 'may'} not recover from losing {where}"
        is_whole = failure.pods >= len(self._census.replicas(workload)) or workload.kind in ("Job", "CronJob")
        if failure.is_sure and failure.stays_down and is_whole:
            severity = Severity.CRITICAL if subject.kind not in ("Pod", "Job", "CronJob") else Severity.HIGH
        finding = Finding(event.check, subject, severity, f"{lead}: {failure.cause}", event.command)
        finding.nodes, finding.zones = ([], [event.zone[1]]) if event.zone else ([*event.nodes], [])
        finding.workloads = {workload}
        if failure.is_sure:
            finding.find_fixes = partial(self._fixes, event, workload, start)
        return finding

    def _fixes(self, event: _Event, workload: ObjectName, start: StartingPoint) -> Iterable[ClusterChange]:
        """For this workload alone, unless it fails only beside the others."""
        alone = replace(start, plays=lambda pod: self._census.workload_of(pod) == workload)
        for each in (alone, start) if event.zone is None else (alone,):
            if (result := event.scenario(each)).obstacles:
                found = remedy(
                    result, event.scenario, each, event.nodes if event.check is Check.OUTAGE else ()
                )
                return found.changes if found and found.enough else ()
        return ()

    def _by_workload(self, names: Sequence[str]) -> dict[ObjectName, list[Pod]]:
        found: dict[ObjectName, list[Pod]] = {}
        for name in names:
            for pod in self._view.residents(name).values():
                if pod.owner_kind not in TIED_TO_THEIR_NODE:
                    found.setdefault(self._census.workload_of(pod), []).append(pod)
        return found

    def _fullest_node(self) -> Crowd:
        most, with_disks = Counter[str](), 0
        for name in self._view.nodes:
            most |= Counter(self._view.used(name))
            with_disks = max(with_disks, self._view.mounted(name))
        return Crowd(summed([most, self._coming]), with_disks, lost_nodes=1)

    def _may_be_evicted(self, name: ObjectName) -> bool:
        return not any(
            map(self._ledger.obstacles, {pod.likeness: pod for pod in self._census.pods[name]}.values())
        )

    def _job_survives(self, pods: Sequence[Pod]) -> bool:
        if pods[0].owner_kind != "Job":
            return True
        jobs = Jobs(self._view)
        return all(map(jobs.survives_loss_of, pods)) and not jobs.doubts

    def _at_risk(self, lost: dict[ObjectName, list[Pod]]) -> set[ObjectName]:
        """Those whose pods wait for a lost node, and that lose all replicas or fall below a budget."""
        found = set()
        for name, pods in lost.items():
            if name.kind in ("StatefulSet", "Job", "CronJob"):
                standings = map(self._ledger.standing, self._ledger.covering(pods[0]))
                is_short = any(each.healthy - len(pods) < each.desired for each in standings)
                found.update([name] * (is_short or len(pods) >= len(self._census.replicas(name))))
        return found


def _load(pods: Iterable[Pod]) -> Amounts:
    return summed([pod.requests for pod in pods])


def _with_disks(pods: Iterable[Pod]) -> int:
    return sum(bool(pod.mounts) for pod in pods)


def _tight(result: Result) -> Iterator[str]:
    """The nodes of the pods that had few to choose from."""
    return (
        each.node for each in result.world.outcomes.values() if each.node and each.choices < FEWEST_TO_SCORE
    )


def _is_tight(result: Result) -> bool:
    return result.world.attempts > 1 and any(_tight(result))


def _may_be_crowded_out(result: Result, load: Amounts) -> bool:
    """Whether the pods that were not played could have taken such a node's room."""
    view = result.world.view
    return any(
        view.used(name).get(resource, 0) + amount > room
        for name in _tight(result)
        for resource, amount in load.items()
        if (room := view.nodes[name].allocatable.get(resource))
    )


def _in_every_order(
    scenario: Scenario,
    start: StartingPoint,
    first: Result,
    judge: Callable[[Result], dict[ObjectName, Failure]],
    replays: int,
) -> dict[ObjectName, Failure]:
    """What fails in only some of the plays is a close call."""
    plays = [judge(first)]

    def noting(amended: StartingPoint) -> Result:
        plays.append(judge(result := scenario(amended)))
        return result

    weigh(noting, start, first, replays)
    found = {subject: failure for each in reversed(plays) for subject, failure in each.items()}
    for subject, failure in found.items():
        if (count := sum(subject in each for each in plays)) < len(plays):
            always = all(any(other.is_sure for other in each.values()) for each in plays)
            lead = "some pods always fail, and its own" if always else "it is a close call, which"
            cause = f"{lead} failed in {count} of {len(plays)} plays. Then {failure.cause}"
            found[subject] = failure._replace(cause=cause, is_sure=always and failure.is_sure)
    return found
