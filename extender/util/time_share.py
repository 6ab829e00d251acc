"""Keeps optional work to a share of our time."""

from collections.abc import Callable


class TimeShare:
    def __init__(self, now: Callable[[], float], share: float, at_once: float) -> None:
        self._now, self._share, self._at_once = now, share, at_once
        self._spare, self._spare_at = at_once, now()

    def has_time(self) -> bool:
        now = self._now()
        self._spare = min(self._spare + (now - self._spare_at) * self._share, self._at_once)
        self._spare_at = now
        return self._spare > 0

    def spend(self, seconds: float) -> None:
        """Negative for work that saved more than it took."""
        self._spare -= seconds
