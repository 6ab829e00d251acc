"""What `simulate` foresees, against the real controllers and scheduler. CHANGE_SEEDS=0-99 plays more."""

import contextlib
import time
from collections import Counter

import pytest

from extender.scheduling.rules.cordon import CORDON_TAINT
from tests.lab.api import ApiError, path_of
from tests.lab.command_line import answer
from tests.lab.objects import taint
from tests.lab.random_change import Change
from tests.lab.records import record
from tests.lab.rest import is_at_rest
from tests.lab.seeds import seeds
from tests.lab.waiting import wait_for

CONTROLLERS = ("deployment", "replicaset", "statefulset", "daemonset", "disruption")
SURE = {
    12: True,  # drain
    52: False,  # drain: a pod has nowhere to go
    60: False,  # drain: a budget blocks it
    1: True,  # upgrade
    5: False,  # upgrade: a budget blocks it, and a bare pod is lost
    18: True,  # outage
    42: False,  # outage: a pod has nowhere to go
    3: True,  # apply
}
"""Whether the change goes through. For these seeds, that does not depend on where the pods start out."""


class Cluster:
    """Plays the kubelets and kubectl."""

    def __init__(self, lab, unready_app):
        self._lab, self._api = lab, lab.api
        self.unready_app = unready_app

    def pods(self):
        return [record(each) for each in self._api.list("Pod")]

    def come_to_rest(self, also=lambda: None):
        """`also` is done again each time that the controllers have caught up, until it changes nothing."""
        tended = None

        def state(pods):
            return {(pod.uid, pod.node, pod.ready, pod.starting, pod.terminating) for pod in pods}

        def at_rest():
            nonlocal tended
            pods = self.pods()
            if state(pods) != tended:
                tended = state(pods)
                self._tend(pods)
                return False
            assert all(pod.node or (pod.scheduling_failure and not pod.nominated_node) for pod in pods)
            return is_at_rest(self._lab, also) and state(pods := self.pods()) == tended and pods

        return wait_for(at_rest, timeout=60)

    def drain(self, names):
        """Returns the pods that stay."""
        for name in names:
            self.cordon(name, cordoned=True)
        doomed = {pod.uid for pod in self.pods() if pod.node in names and pod.owner_kind != "DaemonSet"}

        def evict():
            pods = self.pods()
            self._expire_evictions({pod.name for pod in pods if pod.ready and pod.uid not in doomed})
            for pod in (each for each in pods if each.uid in doomed):
                body = {"metadata": {"name": pod.name}, "deleteOptions": {"preconditions": {"uid": pod.uid}}}
                with contextlib.suppress(ApiError):  # refused, or gone
                    self._api.request(
                        "POST",
                        path_of("Pod", pod.name, "default", "eviction"),
                        body | {"apiVersion": "policy/v1", "kind": "Eviction"},
                    )

        return [pod for pod in self.come_to_rest(evict) if pod.uid in doomed]

    def cordon(self, name, *, cordoned):
        self._api.patch(
            "Node",
            name,
            {"spec": {"unschedulable": cordoned, "taints": [taint(CORDON_TAINT.key)] * cordoned}},
        )

    def _expire_evictions(self, replaced):
        """Budgets note evictions by name, so a pod that is back at once can count as gone for two minutes."""
        for budget in self._api.list("PodDisruptionBudget"):
            if stale := replaced.intersection(budget["status"].get("disruptedPods", ())):
                status = {"status": {"disruptedPods": dict.fromkeys(stale)}}
                self._api.patch(
                    "PodDisruptionBudget", budget["metadata"]["name"], status, subresource="status"
                )

    def _tend(self, pods):
        for pod in pods:
            with contextlib.suppress(ApiError):  # it may be gone
                if not pod.node:  # stock can sleep through a departure, as in kubernetes#134393
                    self._api.patch(
                        "Pod", pod.name, {"metadata": {"annotations": {"poke": str(time.time())}}}
                    )
                elif pod.starting and app_of(pod.key) == self.unready_app:
                    self.unready_app = None
                    self._api.patch("Pod", pod.name, {"status": {"phase": "Running"}}, subresource="status")
                elif pod.starting:
                    self._api.mark_ready(pod.name)


def make(change, api, cluster):
    """Returns the pods that a drain could not evict."""
    if change.kind == "apply":
        for each in change.manifests:
            if known := api.find("Deployment", each["metadata"]["name"]):
                api.request("PUT", path_of("Deployment", known["metadata"]["name"], "default"), each)
            else:
                api.create(each)
    elif change.kind == "outage":
        for name in change.nodes:
            api.delete("Node", name)
        for pod in (each for each in cluster.pods() if each.node in change.nodes):
            api.delete("Pod", pod.name, gracePeriodSeconds=0)
    else:
        size = change.batch or len(change.nodes)
        for start in range(0, len(change.nodes), size):
            names = change.nodes[start : start + size]
            if (blocked := cluster.drain(names)) or not change.batch:
                return blocked
            for name in names:
                cluster.cordon(name, cordoned=False)
            if not all(pod.node for pod in cluster.pods()):
                cluster.come_to_rest()
    return []


def app_of(key):
    return key.partition("/")[2].partition("-")[0]


@pytest.mark.parametrize("seed", seeds("CHANGE_SEEDS") or SURE)
def test_the_foreseen_outcome_is_the_real_one(lab, api, seed):
    change = Change(seed)
    for batch in (change.surroundings, change.workloads, change.budgets):
        api.create_all(batch)
    lab.scheduler(podMaxBackoffSeconds=1)
    lab.controller_manager(*CONTROLLERS)
    cluster = Cluster(lab, change.unready)
    wait_for(lambda: len({app_of(pod.key) for pod in cluster.pods()} - {"bare"}) >= len(change.workloads) - 1)
    before = cluster.come_to_rest()
    cluster.unready_app = None

    manifests = change.manifests if change.kind == "apply" else None
    foreseen = answer(
        "simulate", *change.arguments, "--kubeconfig", lab.plane.kubeconfig(), manifests=manifests
    )
    blocked = make(change, api, cluster)
    after = cluster.come_to_rest()

    old, still = {pod.uid for pod in before}, {pod.uid for pod in after}
    real = {
        "blocked": Counter(app_of(pod.key) for pod in blocked),
        "pending": Counter(app_of(pod.key) for pod in after if not pod.node and pod.uid not in old),
        "lost": Counter(app_of(pod.key) for pod in before if not pod.owner and pod.uid not in still),
    }
    # A StatefulSet that waits makes no pod.
    real["pending"]["db"] += sum(app_of(pod.key) == "db" for pod in before) - sum(
        app_of(pod.key) == "db" for pod in after
    )
    real["pending"] = +real["pending"]
    told = {
        "blocked": Counter(app_of(each["pod"]) for each in foreseen["blocked"]),
        "pending": Counter(app_of(each["pod"]) for each in foreseen["pending"]),
        "lost": Counter(map(app_of, foreseen["lost"])),
    }
    rests_on_ties = any("how ties break" in each for each in foreseen["warnings"])
    if seed in SURE:
        assert (foreseen["succeeds"], foreseen["close"], rests_on_ties) == (SURE[seed], False, False)
    elif foreseen["close"]:
        pytest.skip("a close call, so either outcome would do")
    assert foreseen["succeeds"] == (not any(real.values())), (told, real)
    assert rests_on_ties or told == real
