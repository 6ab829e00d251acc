"""Whether a pool would grow for a pod. The rules judge a node of the pool, added to a fork."""

import enum
from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

from extender.cluster.overlay import Overlay
from extender.scheduling.placement import Placement
from extender.scheduling.rule import Refusal, Rule
from extender.scheduling.rules import devices, volumes
from extender.simulate.nodes import NodeTemplate, add_node
from extender.simulate.pools.labels import Conflict
from extender.simulate.pools.launches import Launch, Launches
from extender.simulate.pools.pool import Pool, place_of
from extender.simulate.pools.state import PoolState

MOST_TRIALS = 200
_TRIAL = "(a new node)"
_UP_TO_THE_NODE = (volumes.NO_VOLUME, volumes.NO_DRIVER, volumes.AT_LIMIT)
"""A shape that we have not seen may bring what these miss. So it may any devices."""


class Grows(enum.Enum):
    YES = "yes"
    MAYBE = "unknown"
    NO = "no"


class PoolVerdict(NamedTuple):
    pool: str
    autoscaler: str
    grows: Grows
    cause: str
    """For a yes, the node that it would add."""


class _Decision(NamedTuple):
    grows: Grows
    cause: str
    launch: Launch | None = None


class _Fit(NamedTuple):
    """Why the pod does not fit, by the rules that autoscalers know and by ours. Both are empty if it does."""

    known: str
    ours: str

    @property
    def either(self) -> str:
        return self.known or self.ours


def is_ours_alone(rule: Rule | type[Rule]) -> bool:
    """Autoscalers run the scheduler's own plugins, and call no extender."""
    return not rule.scheduler_says


class Offers:
    """For one pod that fits on no node. Valid until the view next changes."""

    def __init__(self, placement: Placement, state: PoolState, alike: int = 1) -> None:
        self._cycle, self._pod, self._state = placement.cycle, placement.cycle.pod, state
        self._ours, self._known = placement.split(is_ours_alone)
        self.launches = Launches(placement, state, alike)

    def verdict(self, pool: Pool) -> tuple[PoolVerdict, Launch | None]:
        """With the node, if it surely adds one."""
        try:
            grows, cause, launch = self._decide(pool)
        except Conflict as conflict:
            grows, cause, launch = Grows.NO, str(conflict), None
        return PoolVerdict(pool.name, pool.autoscaler, grows, cause), launch

    def _decide(self, pool: Pool) -> _Decision:
        if pool.lowest_priority is not None and self._pod.spec.priority < pool.lowest_priority:
            return _Decision(Grows.NO, f"it grows for no pod whose priority is below {pool.lowest_priority}")
        if refusal := self._state.why_halted(pool) or self._only_we_refuse:
            return _Decision(Grows.NO, refusal)
        seen = self.launches.seen(pool)
        if seen and not pool.chooses_shape:
            return self._any_may_come(pool, seen)
        decision = self._one_to_suit(pool, seen[:MOST_TRIALS])
        if decision.grows is not Grows.NO or not pool.may_have:
            return decision
        try:
            return self._another_type(pool)
        except Conflict:
            if decision.cause:
                return decision
            raise

    def _any_may_come(self, pool: Pool, seen: list[Launch]) -> _Decision:
        refusals = [self._fit(each.template).either for each in seen]
        if refusal := refusals[0] if all(refusals) else self._state.beyond_limits(pool, seen[0].capacity):
            return _Decision(Grows.NO, refusal)
        unlucky = max(refusals) and f"its nodes differ, and it may add one that is refused: {max(refusals)}"
        return self._unless_in_doubt(
            min(seen, key=lambda each: self.launches.holds(each.template.node)), unlucky
        )

    def _one_to_suit(self, pool: Pool, seen: list[Launch]) -> _Decision:
        refusal = doubt = hope = ""
        fitting = None
        for launch in seen:
            if refusal and not self.launches.holds(launch.template.node):
                continue
            fit, beyond = self._fit(launch.template), self._state.beyond_limits(pool, launch.capacity)
            refusal = (refusal or fit.either) if fit.either else beyond
            if fit.known or (beyond and not self._state.may_have_room(pool, self._pod.requests)):
                continue
            if fit.ours:
                doubt = f"it may add a node that a rule of ours refuses: {fit.ours}"
            elif beyond:
                hope = "its limits may have room for nodes of other sizes"
            elif not launch.is_proven:
                hope = "it has launched no node in that zone, or of that capacity type"
            else:
                fitting = fitting or launch
                if not self._ours.rules:  # if there are any, it may choose a node that they refuse
                    break
        if fitting:
            return self._unless_in_doubt(fitting, doubt)
        return _Decision(Grows.MAYBE, hope) if hope else _Decision(Grows.NO, refusal)

    def _another_type(self, pool: Pool) -> _Decision:
        refusal = ""
        for template in self.launches.unseen(pool)[:MOST_TRIALS]:
            if not (refusal := self._fit(template, unseen=True).either):
                break
        if refusal := refusal or self._state.beyond_limits(pool, self._pod.requests, least=True):
            return _Decision(Grows.NO, refusal)
        return _Decision(
            Grows.MAYBE, pool.doubt or "no node that it has launched would do, and we cannot see others"
        )

    def _unless_in_doubt(self, launch: Launch, doubt: str) -> _Decision:
        if self._pod.device_claims and launch.pool.chooses_shape:
            doubt = "by default it adds no node for a pod that claims devices"
        if doubt := doubt or launch.pool.doubt:
            return _Decision(Grows.MAYBE, doubt)
        _, instance_type, zone = place_of(launch.template.node.labels)
        node = f"one {instance_type}" if instance_type else "a node"
        return _Decision(Grows.YES, f"it would add {node}" + f" in {zone}" * bool(zone), launch)

    @cached_property
    def _only_we_refuse(self) -> str:
        for name in sorted(self._known.feasible()) if self._ours.rules else ():
            if reason := _first_reason(self._ours, name):
                return f"it sees room on a node, where only a rule of ours refuses the pod: {reason}"
        return ""

    def _fit(self, template: NodeTemplate, *, unseen: bool = False) -> _Fit:
        trial, settings = Overlay(self._cycle.view), self._cycle.settings
        add_node(template, _TRIAL, trial, settings)
        ours, known = Placement.of(self._pod, trial, settings).split(is_ours_alone)
        if unseen:
            _, known = known.split(lambda rule: isinstance(rule, devices.Devices) and not rule.everywhere)
        reason = _first_reason(known, _TRIAL, _UP_TO_THE_NODE if unseen else ())
        node = (not unseen and place_of(template.node.labels).instance_type) or "node"
        return _Fit(reason and f"on a new {node}, {reason}", _first_reason(ours, _TRIAL))


def _first_reason(placement: Placement, name: str, excused: Collection[Refusal] = ()) -> str:
    node = placement.cycle.view.nodes[name]
    for rule in placement.rules:
        if (refusal := rule.refusal(node)) and refusal not in excused:
            return next((reason.summary for reason in rule.reasons(node)), refusal.message)
    return ""
