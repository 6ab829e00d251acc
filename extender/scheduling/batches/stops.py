"""Why a batch ends, or does not begin. The values are metric labels."""

import enum


class Stop(enum.StrEnum):
    EMPTY = "queueEmpty"
    TIME = "time"
    POD_AHEAD = "podAhead"
    """The next pod is the scheduler's, and passing it could cost it its place."""
    NOT_OFFERED = "notOffered"
    UNPROVEN = "unproven"
    """The scheduler has yet to show that it would choose such a node."""
    DISAGREEMENT = "disagreement"
    THROTTLED = "throttled"
    WRITE_FAILED = "writeFailed"
    SLOW_WRITES = "slowWrites"
    EVENTS_OWED = "eventsOwed"
    STALE = "stale"
