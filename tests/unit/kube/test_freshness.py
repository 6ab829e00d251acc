"""Freshness as event sequences. A number is seconds passing; FRESH and STALE are checked in place."""

import pytest

from extender.kube.freshness import Freshness

FRESH, STALE = True, False
PROBE = ["probe", 1, "completed"]
HEALTHY = ["listed", *PROBE]

STORIES = {
    "not before the first list": [STALE, "failed", STALE, "listed", FRESH],
    "a list lasts 5 s without a watch": ["listed", 4.9, FRESH, 0.2, STALE],
    "a slow list needs a watch to catch up": [20, "listed", STALE, "probe", "heard", STALE, *PROBE, FRESH],
    "a quiet cluster stays fresh": [*HEALTHY, *["watch", 5, FRESH, "completed"] * 3, FRESH],
    "stale 5 s after a break": [*HEALTHY, "watch", 3, "failed", 4.9, FRESH, 0.2, STALE],
    "more failures do not extend that": [*HEALTHY, "watch", "failed", 3, "failed", 2.1, STALE],
    "connecting proves nothing": [*HEALTHY, "watch", "failed", 4, "probe", "heard", 1.1, STALE],
    "a completed watch does": [*HEALTHY, "watch", "failed", 60, STALE, *PROBE, FRESH, 9, FRESH],
    "silence 5 s past the watch's end": [*HEALTHY, "watch", 9.9, FRESH, 0.2, STALE, "failed", STALE],
    "a break after an overdue silence gets no grace": [*HEALTHY, "watch", 6, "failed", STALE],
    "an event restarts the silence": [*HEALTHY, "watch", 4, "heard", 9.9, FRESH, 0.2, STALE],
    "but not past the watch's end": [*HEALTHY, "watch", 9, "heard", 5.9, FRESH, 0.2, STALE],
    "an idle watch may be quiet for its minute": [*HEALTHY, "idle", 64.9, FRESH, 0.2, STALE],
    "once it is replaced, the probe has 5 s": [
        *HEALTHY,
        "idle",
        40,
        "failed",
        "probe",
        4.9,
        FRESH,
        0.2,
        STALE,
    ],
    "after its end, the next must open as soon as ever": [*HEALTHY, "idle", 60, "completed", 10.1, STALE],
    "what waited out a pause is old": [
        *[*HEALTHY, "watch", 60, "heard", STALE, "completed", STALE],
        *["probe", "heard", STALE, 1, "completed", FRESH],
    ],
}


@pytest.mark.parametrize("story", STORIES.values(), ids=STORIES)
def test_freshness(story):
    now = 0.0
    freshness = Freshness(lambda: now)
    events = {
        "listed": lambda: freshness.listed(as_of=0),
        "probe": lambda: freshness.watch_opened(1),
        "watch": lambda: freshness.watch_opened(5),
        "idle": lambda: freshness.watch_opened(60),
        "heard": freshness.heard,
        "completed": freshness.watch_completed,
        "failed": freshness.failed,
    }
    for index, step in enumerate(story):
        if isinstance(step, bool):
            assert freshness.fresh is step, story[: index + 1]
        elif isinstance(step, str):
            events[step]()
        else:
            now += step
