"""A pod's path from chosen to seen on its node.

    HELD ──bind──▶ BINDING ──accepted──▶ BOUND
                      └──no answer──▶ UNKNOWN

In every state the pod counts as placed. The store ends a reservation when the watch shows the pod
bound or gone. Otherwise it ends only on evidence that the pod is not there: a definite refusal, a
new scheduling cycle for a held pod, or a read of the pod once the reservation is overdue.
"""

import enum
from dataclasses import dataclass

from extender.model.pod import Pod


class State(enum.Enum):
    HELD = enum.auto()
    """`filter` chose the node for a pod with claims, and the scheduler is binding those."""
    BINDING = enum.auto()
    BOUND = enum.auto()
    UNKNOWN = enum.auto()


BIND_TIMEOUT = 4.0
"""The API server gives up on a binding after this long."""

_PATIENCE = {
    State.HELD: 660.0,  # the scheduler waits ten minutes for volumes
    State.BINDING: float("inf"),  # the request in flight will move it on
    State.BOUND: 30.0,  # the watch may have missed a pod that lived briefly
    State.UNKNOWN: BIND_TIMEOUT + 1,  # until then the write may yet land
}


@dataclass(slots=True, eq=False)
class Reservation:
    pod: Pod
    """As placed: its `node` is the reserved one."""
    state: State
    since: float

    def enter(self, state: State, now: float) -> None:
        self.state, self.since = state, now

    def overdue(self, now: float) -> bool:
        return now - self.since >= _PATIENCE[self.state]
