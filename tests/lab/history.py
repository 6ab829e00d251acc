"""Every change to pods, in order. It also plays the kubelet's part in ending them."""

import contextlib
import threading
import time

import urllib3

from tests.lab.random_story import STUCK

TERMINATION_SECONDS = 0.8
LAG_SECONDS = 0.3
"""From the scheduler's choice of victims to its marking them."""


def is_victim(pod):
    return any(each.get("reason") == "PreemptionByScheduler" for each in pod["status"].get("conditions", ()))


def is_leaving(pod):
    stuck = STUCK.items() <= pod["metadata"].get("labels", {}).items() and not is_victim(pod)
    return "deletionTimestamp" in pod["metadata"] and not stuck


class History:
    def __init__(self, api):
        self._api = api
        self.events = []
        """Pairs of a type and a pod."""
        self.changed_at = time.monotonic()
        self._seen_at = {}
        self._timers = {}

    @contextlib.contextmanager
    def recording(self):
        listed = self._api.request("GET", "/api/v1/pods")
        self.events += [("ADDED", {"kind": "Pod", **each}) for each in listed["items"]]
        with self._api.watch("Pod", resourceVersion=listed["metadata"]["resourceVersion"]) as events:
            thread = threading.Thread(target=self._follow, args=(events,))
            thread.start()
            yield self
        thread.join()
        for timer in self._timers.values():
            timer.cancel()
            timer.join()

    def replay(self):
        """Each changed pod, with its last version and all the pods by UID as they were just before."""
        pods = {}
        for action, pod in list(self.events):
            uid = pod["metadata"]["uid"]
            yield pod, pods.get(uid), pods
            if action == "DELETED":
                pods.pop(uid, None)
            else:
                pods[uid] = pod

    def just_evicted(self, index):
        """The victims that left so shortly before this event that its author may still have seen them."""
        recent = (
            i
            for i, at in list(self._seen_at.items())
            if i < index and self._seen_at[index] - at < LAG_SECONDS
        )
        return [
            pod
            for action, pod in map(self.events.__getitem__, recent)
            if action == "DELETED" and is_victim(pod)
        ]

    def _follow(self, events):
        with contextlib.suppress(urllib3.exceptions.HTTPError, ValueError):  # when the watch is shut down
            for action, pod in events:
                self.changed_at, uid = time.monotonic(), pod["metadata"]["uid"]
                self._seen_at[len(self.events)] = self.changed_at
                self.events.append((action, {"kind": "Pod", **pod}))
                if (
                    is_leaving(pod)
                    and pod["metadata"].get("deletionGracePeriodSeconds")
                    and uid not in self._timers
                ):
                    self._timers[uid] = threading.Timer(
                        TERMINATION_SECONDS, self._end, [pod["metadata"]["name"]]
                    )
                    self._timers[uid].start()

    def _end(self, name):
        self._api.delete("Pod", name, gracePeriodSeconds=0)
