"""Builds a DriftedCluster under the real controllers, and watches what `rebalance --apply` does to it."""

import contextlib
import json
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import urllib3

from tests.lab import volumes
from tests.lab.api import path_of
from tests.lab.drifted_cluster import manifest_of
from tests.lab.kubelets import Kubelets, app_of
from tests.lab.objects import ZONE, pod, runtime_class
from tests.lab.rest import has_condition, is_live
from tests.lab.scheduler_config import KUBE_EXTENDER
from tests.lab.waiting import wait_for

CONTROLLERS = ("deployment", "replicaset", "statefulset", "job", "disruption")
LAST = "last-event"


def build(cluster, lab):
    """The pods are bound by hand, before the scheduler starts. Returns the kubelets."""
    api, kubelets = lab.api, Kubelets(lab)
    api.create_all([*cluster.surroundings, runtime_class("sandbox")])
    lab.controller_manager(*CONTROLLERS, wait=False)
    api.create_all(list(map(manifest_of, cluster.apps.values())))
    wait_for(lambda: len(api.list("Pod")) == sum(len(app.homes) for app in cluster.apps.values()), timeout=90)
    homes = {name: iter(app.homes) for name, app in cluster.apps.items()}
    for each in api.list("Pod"):
        name, home = each["metadata"]["name"], next(homes[app_of(each)])
        if cluster.apps[app_of(each)].kind == "db":
            volumes.provision(api, f"data-{name}", ZONE, cluster.hosts[home].zone)
        binding = {"metadata": {"name": name}, "target": {"name": home}}
        api.request("POST", path_of("Pod", name, "default", "binding"), binding)
    api.patch("RuntimeClass", "sandbox", {"scheduling": cluster.sandbox["scheduling"]})
    lab.scheduler(podMaxBackoffSeconds=1)
    kubelets.come_to_rest()
    return kubelets


def command(kubeconfig, *flags):
    return [KUBE_EXTENDER, "rebalance", "--apply", "--kubeconfig", kubeconfig, "-o", "json", *flags]


def apply(kubeconfig, *flags):
    """The JSON, with the exit status under `exit` and the progress under `said`."""
    ran = subprocess.run(command(kubeconfig, "--yes", *flags), capture_output=True, text=True, check=False)
    assert ran.returncode in (0, 1), ran.stderr
    return json.loads(ran.stdout) | {"exit": ran.returncode, "said": ran.stderr}


class Witness:
    """What the API server showed of the pods."""

    def __init__(self, pods):
        self.first = {each["metadata"]["uid"]: each for each in pods}
        self.gone = {}
        """By UID, the pods that were deleted."""
        self.most_missing = Counter()
        self._serving = {uid: app_of(each) for uid, each in self.first.items() if _is_serving(each)}
        self._whole = Counter(self._serving.values())

    @property
    def evicted(self):
        return Counter(map(app_of, self.gone.values()))

    def see(self, kind, stored):
        uid = stored["metadata"]["uid"]
        if kind == "DELETED" or "deletionTimestamp" in stored["metadata"]:
            self.gone.setdefault(uid, stored)
        self._serving.pop(uid, None)
        if uid not in self.gone and _is_serving(stored):
            self._serving[uid] = app_of(stored)
        self.most_missing |= self._whole - Counter(self._serving.values())

    def check(self):
        assert self.gone.keys() <= self.first.keys(), "a replacement was evicted"
        assert max(self.most_missing.values(), default=0) <= 1, self.most_missing
        for each in self.gone.values():
            reasons = [c["reason"] for c in each["status"]["conditions"] if c["type"] == "DisruptionTarget"]
            assert reasons == ["EvictionByEvictionAPI"], each["metadata"]["name"]


@contextlib.contextmanager
def witnessed(api):
    witness = Witness(api.list("Pod"))

    def follow(events):
        with contextlib.suppress(urllib3.exceptions.HTTPError, ValueError):  # when the watch is shut down
            for kind, stored in events:
                if stored["metadata"]["name"] == LAST:
                    return
                witness.see(kind, stored)

    with ThreadPoolExecutor(1) as pool, api.watch("Pod") as events:
        following = pool.submit(follow, events)
        yield witness
        api.create(pod(LAST, gates=["example.com/never"]))
        following.result(timeout=60)
        api.delete("Pod", LAST)


def _is_serving(stored):
    return is_live(stored) and has_condition(stored, "Ready")
