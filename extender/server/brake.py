"""Stops the scheduler from spinning on a pod that fits nowhere.

From 1.34 a change in a pod's failure message wakes it at once, and on a sampled cluster the tallies
in that message differ every cycle. Only an `Error` from `filter` makes the scheduler back off.
"""

from collections import OrderedDict
from dataclasses import dataclass

from extender.model.pod import Pod

SPINS_ALLOWED = 3
"""Cycles in a row that each came with a new message, and quickly."""
SPIN_SECONDS = 5.0
"""When many pods spin, each waits for all the others' cycles."""
BRAKE_SECONDS = 60.0
"""Then the pod gets ordinary cycles again, in which the scheduler may preempt for it."""
REMEMBERED = 10_000


@dataclass(slots=True)
class _History:
    message: int
    at: float
    spins: int = 0
    braked_until: float = 0.0


class Brake:
    def __init__(self) -> None:
        self._pods: OrderedDict[str, _History] = OrderedDict()

    def applies(self, pod: Pod, now: float) -> bool:
        """Call each time that every node of a sample is refused."""
        message = hash(pod.scheduling_failure)
        history = self._pods.setdefault(pod.uid, _History(message, now))
        self._pods.move_to_end(pod.uid)
        if len(self._pods) > REMEMBERED:
            self._pods.popitem(last=False)
        if now < history.braked_until:
            return True
        if now - history.at > SPIN_SECONDS:
            history.spins = 0
        elif message != history.message:
            history.spins += 1
        history.message, history.at = message, now
        if history.spins >= SPINS_ALLOWED:
            history.spins, history.braked_until = 0, now + BRAKE_SECONDS
        return now < history.braked_until
