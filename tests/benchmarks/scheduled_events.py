"""The `Scheduled` Events of a burst. Nobody watches them during it, which would slow whoever writes then."""

import threading
import time
from collections import defaultdict
from uuid import uuid4

from tests.benchmarks.watches import watching
from tests.lab.objects import manifest
from tests.lab.waiting import wait_for

QUIET_SECONDS = 0.3


def wait_for_last_event(contestant, version):
    """When the last one after `version` arrived, or 0 if there was none. etcd may add 0.1 s to catch up."""
    arrivals, extender = [0], contestant.extender

    def receive(now, event):
        if event.reason == "Scheduled":
            arrivals.append(now)

    def finished():
        # Stock may drop Events, so their number cannot tell.
        before = len(arrivals)
        time.sleep(QUIET_SECONDS)
        owed = len(arrivals) == before and extender and extender.metric("kube_extender_scheduled_events_owed")
        return len(arrivals) == before and not owed

    with watching(contestant.plane, "events", version, receive):
        wait_for(finished, "the last Scheduled Event", timeout=120)
    return arrivals[-1]


def count_wrong_events(plane, version, nodes):
    """How many of these pods, given as nodes by UID, lack exactly one Event that names their node."""
    named, marker, replayed = defaultdict(dict), f"end-{uuid4()}", threading.Event()

    def receive(_, event):
        if event.metadata.name == marker:
            replayed.set()
        elif event.reason == "Scheduled":
            named[event.involved_object.uid][event.metadata.uid] = event.message.rpartition(" ")[2]

    plane.api.create(manifest("v1", "Event", marker, involvedObject={"namespace": "default"}))
    with watching(plane, "events", version, receive):
        assert replayed.wait(60), "the Events were not replayed"
    return sum(list(named[uid].values()) != [node] for uid, node in nodes.items())
