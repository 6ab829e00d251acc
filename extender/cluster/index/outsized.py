"""What the indexes keep for an outsized pod goes as soon as no such pod is pending.

Ordinary tallies and node sets stay for the next replica, since a cache full of them is still small.
"""

from collections.abc import Callable

from extender.model.pod import Pod
from extender.model.spec import OUTSIZED_BYTES
from extender.util.codec import dump_structs


def extra_room(key: object) -> int:
    """How many more entries of a cache this one counts for. Zero unless it is outsized."""
    return len(dump_structs(key)) // OUTSIZED_BYTES


class OutsizedPods:
    """Its owner must report each change."""

    def __init__(self, *on_none_pending: Callable[[], None]) -> None:
        self._on_none_pending = on_none_pending
        self._pending = 0

    def pod_changed(self, before: Pod | None, after: Pod | None) -> None:
        if after and after.spec.outsized and not after.node:
            self._pending += 1
        if before and before.spec.outsized:
            self._pending -= not before.node
            for release in () if self._pending else self._on_none_pending:
                release()
