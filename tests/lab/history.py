"""Every change to pods, nodes and storage, in order. It also plays the kubelet's part in ending pods."""

import contextlib
import threading

import urllib3

from extender.model.claim import SELECTED_NODE
from extender.model.kinds import CLAIMS, NODES, PODS, VOLUMES
from tests.lab import objects
from tests.lab.waiting import wait_for

KINDS = {kind.name: kind for kind in (NODES, PODS, CLAIMS, VOLUMES)}
TERMINATION_SECONDS = 0.8
STUCK = {"stuck": "yes"}
"""Once deleted, such a pod terminates for ever, unless it is made a victim."""


def is_victim(pod):
    return any(each.get("reason") == "PreemptionByScheduler" for each in pod["status"].get("conditions", ()))


def version_of(obj):
    return int(obj["metadata"]["resourceVersion"])


class History:
    def __init__(self, api):
        self._api = api
        self._events = []
        self.dead_nodes = set()
        """No pod there ever ends."""
        self._may_end = threading.Event()
        self._may_end.set()
        self._timers = {}

    @property
    def events(self):
        """Pairs of a type and an object. One etcd numbers all the versions, so they give the order."""
        return sorted(self._events, key=lambda event: version_of(event[1]))

    @contextlib.contextmanager
    def recording(self, log_path):
        with contextlib.ExitStack() as stack:
            stack.callback(lambda: log_path.write_text("".join(self.lines())))
            stack.callback(self._stop_ending_pods)
            for kind in KINDS:
                listed = self._api.request("GET", f"/api/v1/{KINDS[kind].plural}")
                self._events += [("ADDED", {"kind": kind, **each}) for each in listed["items"]]
                watching = contextlib.ExitStack()
                events = watching.enter_context(self._api.watch(kind, resourceVersion=version_of(listed)))
                thread = threading.Thread(target=self._follow, args=(events,))
                thread.start()
                stack.callback(thread.join)
                stack.enter_context(watching)
            yield self

    @contextlib.contextmanager
    def slow_terminations(self):
        """No pod with a grace period ends within the block."""
        self._may_end.clear()
        try:
            yield
        finally:
            self._may_end.set()

    def catch_up(self):
        """Wait until it has every change to pods so far."""
        last = self._api.create(objects.pod("history-marker", schedulerName="nobody"))
        self._api.delete("Pod", "history-marker")
        uid = last["metadata"]["uid"]
        wait_for(lambda: any(act == "DELETED" and obj["metadata"]["uid"] == uid for act, obj in self._events))

    def will_end(self, pod):
        stuck = STUCK.items() <= pod["metadata"].get("labels", {}).items() and not is_victim(pod)
        dead = pod["spec"].get("nodeName") in self.dead_nodes
        return "deletionTimestamp" in pod["metadata"] and not (stuck or dead)

    def replay(self):
        """Each changed pod, with its last version and all the pods by UID as they were just before."""
        pods = {}
        for action, pod in self.events:
            if pod["kind"] == "Pod":
                uid = pod["metadata"]["uid"]
                yield pod, pods.get(uid), pods
                if action == "DELETED":
                    pods.pop(uid, None)
                else:
                    pods[uid] = pod

    def lines(self):
        """For whoever diagnoses a failure."""
        for action, obj in self.events:
            status, metadata = obj["status"], obj["metadata"]
            scheduled = (
                c.get("message", "") for c in status.get("conditions", ()) if c["type"] == "PodScheduled"
            )
            facts = [
                *(version_of(obj), action, metadata["name"], metadata["uid"], obj["spec"].get("nodeName")),
                metadata.get("annotations", {}).get(SELECTED_NODE),
                *(obj["spec"].get("taints"), obj["spec"].get("unschedulable") and "cordoned"),
                *("deletionTimestamp" in metadata and "terminating", is_victim(obj) and "victim"),
                *(status.get("nominatedNodeName") and f"nominated:{status['nominatedNodeName']}", *scheduled),
            ]
            yield " ".join(map(str, filter(None, facts))) + "\n"

    def _follow(self, events):
        with contextlib.suppress(urllib3.exceptions.HTTPError, ValueError):  # when the watch is shut down
            for action, obj in events:
                uid = obj["metadata"]["uid"]
                self._events.append((action, obj))
                graceful = obj["kind"] == "Pod" and obj["metadata"].get("deletionGracePeriodSeconds")
                if graceful and self.will_end(obj) and uid not in self._timers:
                    self._timers[uid] = threading.Timer(TERMINATION_SECONDS, self._end, [obj])
                    self._timers[uid].start()

    def _end(self, pod):
        self._may_end.wait()
        if self.will_end(pod):
            self._api.delete("Pod", pod["metadata"]["name"], gracePeriodSeconds=0)

    def _stop_ending_pods(self):
        for timer in self._timers.values():
            timer.cancel()
            timer.join()
