"""Profiles whose batches have stopped, because their scheduler chooses other nodes than we would."""

import re
from collections.abc import Collection, Iterator

from extender.doctor.report import Problem
from extender.doctor.survey import EVENTS, RawEvent, Survey
from extender.model.event_reasons import BATCHES_STOPPED
from extender.model.quantity import parse_integer
from extender.model.shape import seconds
from extender.util.text import printable

MAX_MESSAGE = 300

_OF_PROFILE = re.compile(r"Profile (\S{1,253}): ")
_FIX = (
    "Copy the scheduler's pluginConfig into the extender's `profiles`, `affinity` and `topologySpread`. "
    "If the scheduler has other plugins or weights, set `batching: false`."
)


def check_batches(survey: Survey, switched_off: Collection[str]) -> Iterator[Problem]:
    """Profiles with `batching: false` are left out, since their Events may be from before that was set."""
    newest: dict[str, tuple[RawEvent, str]] = {}
    for event in sorted(survey.table(EVENTS).values(), key=_order):
        if start := _OF_PROFILE.match(message := event.message or ""):
            newest[start[1]] = event, message[start.end() :]
    for profile, (event, said) in sorted(newest.items()):
        if event.reason == BATCHES_STOPPED and profile not in switched_off:
            yield Problem(
                "batchesStopped",
                f"Batches have stopped for the profile {printable(profile)}, so its scheduler places pods "
                f"one at a time. The last Event says: {printable(said[:MAX_MESSAGE])[:MAX_MESSAGE]}",
                _FIX,
            )


def _order(event: RawEvent) -> tuple[float, int]:
    """Times are in whole seconds, so the version breaks ties."""
    written = seconds(event.last_timestamp or event.metadata.creation_timestamp)
    return written or 0, parse_integer(event.metadata.resource_version or "") or 0
