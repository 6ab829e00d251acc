"""A pod's path from chosen to seen on its node, as a state table.

In every state the pod counts as placed. The store ends a reservation when the watch shows the pod
bound or gone. Otherwise it ends only on evidence that the pod is not there. This module knows neither
the store nor the API server.
"""

import enum
from dataclasses import dataclass

from extender.model.pod import Pod
from extender.util.errors import IllegalStep


class State(enum.Enum):
    ASSUMED = enum.auto()
    """The node is decided, and the scheduler has yet to call `bind`: it waits for volumes, say."""
    BINDING = enum.auto()
    BOUND = enum.auto()
    UNKNOWN = enum.auto()
    """The write got no clear answer, and may still land."""
    ENDED = enum.auto()


class Event(enum.Enum):
    CHOSEN = enum.auto()
    CYCLE_FAILED = enum.auto()
    BIND_SENT = enum.auto()
    BIND_ACCEPTED = enum.auto()
    BIND_REFUSED = enum.auto()
    BIND_UNANSWERED = enum.auto()
    READ_BOUND = enum.auto()
    READ_UNBOUND = enum.auto()
    """The pod was read as unbound or gone, and no write can still land."""


_NEXT: dict[tuple[State | None, Event], State] = {
    (None, Event.CHOSEN): State.ASSUMED,
    (None, Event.BIND_SENT): State.BINDING,
    (State.ASSUMED, Event.BIND_SENT): State.BINDING,
    (State.ASSUMED, Event.CYCLE_FAILED): State.ENDED,
    (State.ASSUMED, Event.READ_BOUND): State.BOUND,
    (State.ASSUMED, Event.READ_UNBOUND): State.ENDED,
    (State.BINDING, Event.BIND_ACCEPTED): State.BOUND,
    (State.BINDING, Event.BIND_REFUSED): State.ENDED,
    (State.BINDING, Event.BIND_UNANSWERED): State.UNKNOWN,
    (State.UNKNOWN, Event.BIND_SENT): State.BINDING,
    (State.UNKNOWN, Event.READ_BOUND): State.BOUND,
    (State.UNKNOWN, Event.READ_UNBOUND): State.ENDED,
    (State.BOUND, Event.READ_BOUND): State.BOUND,
    (State.BOUND, Event.READ_UNBOUND): State.ENDED,
}

WRITE_TIMEOUT = 35.0
"""The API server gives up on a write after 34 s, of which one admission webhook may take 30."""
SHORTEST_HTTP_TIMEOUT = 5.0
"""The scheduler's default for a call to an extender."""

# `filter` asks every reservation, and looking a member up on the enum would cost more than the rest.
_UNKNOWN, _IN_DOUBT = State.UNKNOWN, (State.UNKNOWN, State.BINDING)

_READ_AFTER = {
    State.ASSUMED: 660.0,  # the scheduler waits ten minutes for volumes
    State.BINDING: float("inf"),  # the request in flight will move it on
    State.BOUND: 30.0,  # the watch may have missed a pod that lived briefly
    State.UNKNOWN: 5.0,  # a write that has failed may yet land
}


def next_state(state: State | None, event: Event) -> State:
    if (state, event) not in _NEXT:
        raise IllegalStep(f"a reservation in {state} cannot take {event}")
    return _NEXT[state, event]


@dataclass(slots=True, eq=False)
class Reservation:
    pod: Pod
    """As placed: its `node` is the reserved one."""
    state: State
    since: float
    may_land_until: float = 0.0
    """If the API server gave no answer, it may still be working on the write."""

    def step(self, event: Event, now: float) -> bool:
        """Returns whether the event ended the reservation. Only the store calls this."""
        self.state, self.since = next_state(self.state, event), now
        return self.state is State.ENDED

    def overdue(self, now: float) -> bool:
        """Whether it is time to read the pod from the API server."""
        in_doubt = self.state is State.UNKNOWN and now < self.may_land_until
        return not in_doubt and now - self.since >= _READ_AFTER[self.state]

    def is_ours_alone(self, now: float) -> bool:
        """Whether the scheduler may have given up on the bind, and no longer counts the pod on the node."""
        if now - self.since >= SHORTEST_HTTP_TIMEOUT:
            return self.state in _IN_DOUBT
        return self.state is _UNKNOWN
