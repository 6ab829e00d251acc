"""Stands in for kubelets, and for the slow controllers, beside the real workload controllers."""

import contextlib
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from extender.model.quantity import thousandths
from extender.util.text import timestamp
from tests.lab.api import ApiError
from tests.lab.records import record
from tests.lab.rest import is_at_rest, is_live
from tests.lab.waiting import POLL_SECONDS, wait_for

LONG_AGO = "2020-01-01T00:00:00Z"
"""A Job waits for ten seconds or more from when a pod failed."""


class Kubelets:
    def __init__(self, lab, unready_app=None):
        """The first pod of `unready_app` that starts is never ready."""
        self._lab, self._api = lab, lab.api
        self.unready_app = unready_app
        self.dead = set()
        self._seconds = itertools.count(time.time() - 3600)

    def come_to_rest(self, also=lambda: None):
        """`also` is done again each time that the controllers have caught up, until it changes nothing."""
        tended = None

        def at_rest():
            nonlocal tended
            pods = self._api.list("Pod")
            if self._state(pods) != tended:
                tended = self._state(pods)
                self._tend(pods)
                return False
            for each in filter(is_live, pods):
                pod = record(each)
                assert pod.node or (pod.scheduling_failure and not pod.nominated_node), f"{pod.key} is queued"
            live = {each["metadata"]["uid"] for each in pods}
            assert all(uid in live for claim, uid in self._reservations()), "a claim has yet to be freed"
            is_at_rest(self._lab, also)
            [scheduler] = self._lab.running("scheduler")
            assert not scheduler.metrics_by("scheduler_goroutines", "operation").get("binding"), (
                "a bind waits"
            )
            return self._state(pods := self._api.list("Pod")) == tended and pods

        return wait_for(at_rest, timeout=90)

    @contextlib.contextmanager
    def at_work(self):
        """Starts and ends pods in the background."""
        done = threading.Event()

        def work():
            while not done.wait(POLL_SECONDS * 4):
                self._tend(self._api.list("Pod"))

        with ThreadPoolExecutor(1) as pool:
            working = pool.submit(work)
            try:
                yield
            finally:
                done.set()
            working.result()

    def lose_contact(self, names):
        """Writes what the node controller does when heartbeats stop. It then taints the nodes itself."""
        self.dead.update(names)
        for pod in (each for each in self._api.list("Pod") if each["spec"].get("nodeName") in names):
            self._report(
                pod, conditions=[{"type": "Ready", "status": "False", "lastTransitionTime": LONG_AGO}]
            )
        for name in names:
            status = {"conditions": [{"type": "Ready", "status": "Unknown"}]}
            self._api.patch("Node", name, {"status": status}, subresource="status")

    def delete_nodes(self, names):
        """And their pods, as the pod garbage collector does a minute later."""
        for name in names:
            self._api.delete("Node", name)
        self.dead.update(names)
        for pod in (each for each in self._api.list("Pod") if each["spec"].get("nodeName") in names):
            self.end(pod, conditions=[{"type": "DisruptionTarget", "status": "True"}])

    def end(self, pod, code=143, **status):
        ended = {"terminated": {"exitCode": code, "finishedAt": LONG_AGO}}
        statuses = [
            {"name": each["name"], "image": each["image"], "imageID": "", "state": ended}
            for each in pod["spec"]["containers"]
        ]
        self._report(pod, phase="Failed" if code else "Succeeded", containerStatuses=statuses, **status)
        self._remove("Pod", pod)

    def count_usage(self):
        """What the quota controller would. Admission then judges by it."""
        for quota in self._api.list("ResourceQuota"):
            status = {"hard": (hard := quota["spec"]["hard"]), "used": {n: self._used(n) for n in hard}}
            self._api.patch(
                "ResourceQuota", quota["metadata"]["name"], {"status": status}, subresource="status"
            )

    def _reservations(self):
        claims = self._api.list("ResourceClaim")
        return {
            (c["metadata"]["name"], each["uid"])
            for c in claims
            for each in c["status"].get("reservedFor", ())
        }

    def _state(self, pods):
        return self._reservations(), set(map(_summary, pods))

    def _used(self, name):
        counted = {"count/replicasets.apps": "ReplicaSet", "count/deployments.apps": "Deployment"}
        if name in counted or name == "persistentvolumeclaims":
            return str(len(self._api.list(counted.get(name, "PersistentVolumeClaim"))))
        side, _, resource = name.partition(".")
        holders = (
            [each["spec"] for each in self._api.list("PersistentVolumeClaim")]
            if resource == "storage"
            else [c for each in filter(is_live, self._api.list("Pod")) for c in each["spec"]["containers"]]
        )
        amounts = (each["resources"].get("requests", {}).get(resource, "0") for each in holders)
        return f"{sum(map(thousandths, amounts)) if side == 'requests' else 0}m"

    def _tend(self, pods):
        for pod in pods:
            with contextlib.suppress(ApiError):  # it may be gone
                self._tend_one(pod)
        there = {each["metadata"]["uid"] for each in self._api.list("Pod")}
        for claim in self._api.list("PersistentVolumeClaim"):
            for owner in claim["metadata"].get("ownerReferences", ()):
                if owner["uid"] not in there and not self._api.find("Pod", owner["name"]):
                    self._remove("PersistentVolumeClaim", claim)
        if self._api.list("ResourceQuota"):
            self.count_usage()
            for kind in ("ReplicaSet", "StatefulSet"):  # they back off after a refusal
                for each in self._api.list(kind):
                    self._poke(kind, each)

    def _tend_one(self, pod):
        node, is_starting = pod["spec"].get("nodeName"), pod["status"]["phase"] == "Pending"
        if node in self.dead:
            return
        if "deletionTimestamp" in pod["metadata"]:
            self.end(pod)
        elif not node:  # stock can sleep through a departure, as in kubernetes#134393
            self._poke("Pod", pod)
        elif is_starting and self.unready_app == app_of(pod):
            self.unready_app = None
            self._start(pod)
        elif is_starting:
            self._start(pod, conditions=[{"type": "Ready", "status": "True"}])

    def _start(self, pod, **status):
        """Preemption goes by these times, so no two are the same."""
        self._report(pod, phase="Running", startTime=timestamp(next(self._seconds)), **status)

    def _poke(self, kind, obj):
        note = {"metadata": {"annotations": {"poke": str(time.time())}}}
        self._api.patch(kind, obj["metadata"]["name"], note)

    def _report(self, pod, **status):
        """The UID keeps it from reaching a StatefulSet's next pod of that name."""
        patch = {"metadata": {"uid": pod["metadata"]["uid"]}, "status": status}
        with contextlib.suppress(ApiError):
            self._api.patch("Pod", pod["metadata"]["name"], patch, subresource="status", style="strategic")

    def _remove(self, kind, obj):
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": obj["metadata"]["uid"]}}
        with contextlib.suppress(ApiError):
            self._api.delete(kind, obj["metadata"]["name"], body=options)


def app_of(pod):
    return pod["metadata"]["name"].partition("-")[0]


def _summary(pod):
    metadata = pod["metadata"]
    return (
        metadata["uid"],
        pod["spec"].get("nodeName"),
        pod["status"]["phase"],
        "deletionTimestamp" in metadata,
    )
