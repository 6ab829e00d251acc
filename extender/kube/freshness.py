"""Whether one kind in the cache can be trusted.

Being connected proves nothing: a 410 arrives inside a 200, and a dead connection is only quiet. So
we ask the server to end each watch soon, and take a timely end as the proof.
"""

import math
from collections.abc import Callable

WATCH_SECONDS = 5
"""Makes one request per kind this often, and bounds how long a healthy watch is silent."""
IDLE_WATCH_SECONDS = 60
"""The same while nothing uses the cache, except for pods and nodes. It is doubled for devices."""
PROBE_SECONDS = 1
"""The length of a watch while the cache is in doubt, whose end makes it fresh again."""
STALE_AFTER = 5.0
LIST_PATIENCE = 30.0


class Freshness:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._confirmed_at = self._watch_ends_at = clock()
        self._page_read_at = -math.inf
        self._healthy_silence: float = WATCH_SECONDS
        self.synced = False
        """False until the first list is in, and while a large relist is being applied."""
        self.broken = True
        """Something failed, and no watch has run to its end since."""

    @property
    def age(self) -> float:
        return self._clock() - self._confirmed_at

    @property
    def fresh(self) -> bool:
        return self.synced and self.age < STALE_AFTER + (0 if self.broken else self._healthy_silence)

    @property
    def in_doubt(self) -> bool:
        return self.broken or not self.fresh

    @property
    def listing(self) -> bool:
        """A list is making progress, or has only just ended."""
        return self._clock() - self._page_read_at < LIST_PATIENCE

    def page_read(self) -> None:
        self._page_read_at = self._clock()

    def listed(self, as_of: float) -> None:
        self.synced, self._confirmed_at = True, as_of

    def watch_opened(self, seconds: float) -> None:
        self._watch_ends_at = self._clock() + seconds
        self._healthy_silence = max(seconds, WATCH_SECONDS)

    def heard(self) -> None:
        """While in doubt, an event may be only the start of a backlog."""
        if not self.in_doubt:
            self._confirm()

    def watch_completed(self) -> None:
        self.broken, self._healthy_silence = False, WATCH_SECONDS
        self._confirm()

    def failed(self) -> None:
        if not self.broken and self.age < self._healthy_silence:
            self._confirmed_at = self._clock()  # quiet until now, as a healthy watch may be
        self.broken = True

    def _confirm(self) -> None:
        # What we read late, as after a pause of this process, says nothing of the time since it was sent.
        self._confirmed_at = min(self._clock(), self._watch_ends_at)
