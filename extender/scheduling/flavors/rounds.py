"""When the parked pods are judged again, as a state table.

A pod that no flavor suits is parked, and its verdict stands until the next round. Between rounds the state
only moves down the list below, so no reason for a round is lost. This module reads no clock: the controller
decides how long an outdated verdict may stand.
"""

import enum
from collections.abc import Collection

from extender.model.pod import Pod
from extender.scheduling.flavors.queue import GateQueue
from extender.scheduling.triggers import Departure
from extender.util.errors import IllegalStep


class State(enum.Enum):
    CURRENT = enum.auto()
    OUTDATED = enum.auto()
    """A parked pod may fit by now."""
    DUE = enum.auto()
    """A round comes before the next decision."""
    VOID = enum.auto()
    """As DUE, and the decision under way is dropped too, as it rests on rules that have changed."""


class Event(enum.Enum):
    CLUSTER_CHANGED = enum.auto()
    RULES_CHANGED = enum.auto()
    """A flavor changed, or an object that a waiting pod names, such as its RuntimeClass."""
    CALLED = enum.auto()
    BEGUN = enum.auto()


_NEXT: dict[tuple[State, Event], State] = {
    (State.CURRENT, Event.CLUSTER_CHANGED): State.OUTDATED,
    (State.OUTDATED, Event.CLUSTER_CHANGED): State.OUTDATED,
    (State.DUE, Event.CLUSTER_CHANGED): State.DUE,
    (State.VOID, Event.CLUSTER_CHANGED): State.VOID,
    **{(state, Event.RULES_CHANGED): State.VOID for state in State},
    (State.OUTDATED, Event.CALLED): State.DUE,
    (State.DUE, Event.CALLED): State.DUE,
    (State.DUE, Event.BEGUN): State.CURRENT,
    (State.VOID, Event.BEGUN): State.CURRENT,
}


class Rounds:
    def __init__(self, queue: GateQueue) -> None:
        self._queue = queue
        self.state = State.CURRENT
        self._freed: set[str] = set()
        """Nodes that may have gained room since the last round began."""
        self._gave_way_up_to = -1
        """The queued pods up to this version have called a round already."""

    @property
    def outdated(self) -> bool:
        return self.state is State.OUTDATED and self._queue.any_parked

    @property
    def due(self) -> bool:
        return self.state in (State.DUE, State.VOID)

    def step(self, event: Event) -> None:
        if (self.state, event) not in _NEXT:
            raise IllegalStep(f"the parked pods' verdicts in {self.state} cannot take {event}")
        self.state = _NEXT[self.state, event]

    def room_freed(self, node: str) -> None:
        self.step(Event.CLUSTER_CHANGED)
        if self._queue.any_parked:
            self._freed.add(node)

    def call(self) -> None:
        self.step(Event.CALLED)
        self._gave_way_up_to = -1

    def begin(self) -> None:
        self.step(Event.BEGUN)
        self._freed.clear()
        self._queue.unpark()

    def gives_way(self, pod: Pod, nodes: Collection[str]) -> bool:
        """Calls a round if the pod's room may have come free since a pod ahead of it was parked.

        The pods that are queued give way once between them, since in a busy cluster something has always
        just come free.
        """
        queue = self._queue
        gave_way = queue.rank_of(pod).first_version <= self._gave_way_up_to
        if gave_way or self.state is State.CURRENT or not queue.first_is_overtaking:
            return False
        if self._freed.isdisjoint(nodes) and Departure not in map(type, queue.line_of(pod).triggers):
            return False
        self.step(Event.CALLED)
        self._gave_way_up_to = queue.newest_version
        return True
