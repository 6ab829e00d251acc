"""Asks `simulate` about a change, and then makes it under the real controllers, as kubectl and Helm would."""

import contextlib
import math
from collections import Counter
from typing import NamedTuple

from extender.model.node import NAMESPACE_NODE_SELECTOR, UNREACHABLE
from extender.scheduling.rules.cordon import CORDON_TAINT
from tests.lab import volumes
from tests.lab.api import ApiError, path_of
from tests.lab.command_line import answer, run
from tests.lab.injector import injecting
from tests.lab.kubelets import Kubelets, app_of
from tests.lab.objects import pod
from tests.lab.random_change import HOOK
from tests.lab.random_cluster import POOL, name_of
from tests.lab.rest import has_condition, is_live
from tests.lab.waiting import wait_for

CONTROLLERS = (
    *("deployment", "replicaset", "statefulset", "daemonset", "job", "disruption", "ephemeral-volume"),
    *("nodelifecycle", "taint-eviction-controller", "resourceclaim-controller"),
)
WITHOUT_HEARTBEATS = (
    "--node-monitor-grace-period=1h",
    "--node-monitor-period=200ms",
    "--node-eviction-rate=1000",
)
_REPLICAS = ("replicas", "updatedReplicas")
REFUSED = "an object is refused"


class Outcome(NamedTuple):
    foreseen: dict
    from_snapshot: dict
    reached_nodes: bool
    setbacks: Counter
    """What really went wrong."""

    @property
    def foreseen_setbacks(self):
        """In the same form. None where they rest on chance, or on which object is refused first."""
        told = self.foreseen
        if told["unknown"] or told["refused"] or any("how ties break" in each for each in told["warnings"]):
            return None
        lists = ("pending", "blocked", "unreplaced", "failedJobs")
        keys = [*(each["pod"] for name in lists for each in told[name]), *told["lost"], *told["unending"]]
        keys += [each["name"] for each in told["workloads"] if each.get("waitsFor")]
        apps = [key.partition("/")[2].partition("-")[0] for key in keys]
        return Counter(apps if self.reached_nodes else set(apps))

    @property
    def verdict(self):
        if self.foreseen["answer"] == "unknown":
            return "unknown"
        is_true = (self.foreseen["answer"] == "no") == bool(self.setbacks)
        return f"{'true' if is_true else 'false'} {self.foreseen['answer']}"


def play(change, lab):
    with contextlib.ExitStack() as stack:
        player = Player(lab, Kubelets(lab, change.cluster.unready))
        player.build(change, stack)
        asked, file = ("simulate", *change.arguments), lab.path("snapshot.json")
        manifests, live = change.manifests or None, ("--kubeconfig", lab.plane.kubeconfig())
        foreseen = answer(*asked, *live, manifests=manifests)
        assert run("snapshot", file, *live).exit_code == 0
        from_snapshot = answer(*asked, "--snapshot", file, manifests=manifests)
        setbacks = player.make(change)
        return Outcome(foreseen, from_snapshot, player.reached_nodes, setbacks)


class Player:
    def __init__(self, lab, kubelets):
        self._lab, self._api, self._kubelets = lab, lab.api, kubelets
        self.reached_nodes = False

    def build(self, change, stack):
        cluster, api = change.cluster, self._api
        api.create_all(cluster.surroundings)
        starting = [
            self._lab.scheduler(podMaxBackoffSeconds=1, wait=False),
            self._lab.controller_manager(*CONTROLLERS, flags=WITHOUT_HEARTBEATS, wait=False),
        ]
        stack.enter_context(volumes.provisioning(api))
        if cluster.sidecar_cpu:
            labels = {"app": name_of(cluster.apps[0])}
            stack.enter_context(injecting(self._lab.plane, labels, cluster.sidecar_cpu))
        if "namespace selector" in cluster.traits:
            self._select_nodes(POOL)
            stack.callback(self._select_nodes, {})
        api.create_all([cluster.agent, *cluster.workloads, *cluster.budgets])
        for process in starting:
            process.wait_ready()
        self._kubelets.come_to_rest()
        self._kubelets.unready_app = None
        if change.earlier:
            self._put_all(change.earlier)
        if cluster.dead_node:
            self.lose([cluster.dead_node])
        api.create_all(change.policies)
        self._kubelets.count_usage()
        if change.earlier or change.policies:
            self._kubelets.come_to_rest()

    def make(self, change):
        """Returns, by workload, how many of its pods are worse off or stay on a drained node."""
        before, setbacks = self._shortfalls(), Counter()
        if change.manifests:
            stuck = self._release(change.manifests)
            setbacks = Counter(dict.fromkeys([*stuck, *self._worse_than(before)], 1))
            before = self._shortfalls()
        if setbacks or change.kind == "apply":
            return setbacks
        self.reached_nodes = True
        if change.kind == "outage":
            self.lose(change.nodes)
        elif change.kind == "deleted":
            self._kubelets.delete_nodes(change.nodes)
            self._kubelets.come_to_rest()
        else:
            setbacks = Counter(map(app_of, self._drain_all(change.nodes, change.batch)))
        return setbacks + self._worse_than(before)

    def lose(self, names):
        def residents():
            return [each for each in self._api.list("Pod") if each["spec"].get("nodeName") in names]

        def has_evicted():
            assert all(self._taints(name)[UNREACHABLE] == 2 for name in names)
            left = filter(is_live, residents())
            return all(each["spec"]["tolerations"][0].get("tolerationSeconds") != 0 for each in left)

        self._kubelets.lose_contact(names)
        wait_for(has_evicted)
        if "bare" in map(name_of, residents()):  # it has the default of five minutes
            self._api.delete("Pod", "bare")
        self._kubelets.come_to_rest()

    def _select_nodes(self, labels):
        text = ",".join(f"{key}={value}" for key, value in labels.items()) or None
        self._api.patch(
            "Namespace", "default", {"metadata": {"annotations": {NAMESPACE_NODE_SELECTOR: text}}}
        )
        wait_for(
            lambda: self._api.create(pod("trial"), dryRun="All")["spec"].get("nodeSelector", {}) == labels
        )

    def _release(self, manifests):
        """Returns the workloads that are stuck."""
        for stage in ("pre-upgrade", None, "post-upgrade"):
            due = [each for each in manifests if each["metadata"].get("annotations", {}).get(HOOK) == stage]
            try:
                changed = self._put_all(due)
            except ApiError as error:
                if error.status != 403:
                    raise
                return [REFUSED]
            pods = self._kubelets.come_to_rest() if due else ()
            if stuck := [name_of(each) for each in changed if not self._is_rolled_out(each)]:
                return stuck
            for hook in due if stage else ():
                for each in (each for each in pods if app_of(each) == name_of(hook)):
                    self._kubelets.end(each, code=0)
                wait_for(lambda hook=hook: has_condition(self._api.get("Job", name_of(hook)), "Complete"))
        return []

    def _put_all(self, manifests):
        """Returns those that have something to roll out."""
        changed = []
        for each in manifests:
            kind, name = each["kind"], name_of(each)
            if known := self._api.find(kind, name):
                stored = self._api.request("PUT", path_of(kind, name, "default"), each)
                old = Counter(known["status"])
                pair = ("currentRevision", "updateRevision") if old["updateRevision"] else _REPLICAS
                updated = old[pair[0]] == old[pair[1]]
                changed += [each] * (stored["spec"]["template"] != known["spec"]["template"] or not updated)
            else:
                self._api.create(each)
                changed += [each] * ("template" in each["spec"])
        return changed

    def _is_rolled_out(self, manifest):
        """As `kubectl rollout status` has it."""
        stored = self._api.get(manifest["kind"], name_of(manifest))
        spec, status = stored["spec"], Counter(stored["status"])
        if stored["kind"] == "Job":
            return all(each["spec"].get("nodeName") for each in self._pods_of(stored))
        if status["observedGeneration"] < stored["metadata"]["generation"]:
            return False
        if stored["kind"] == "DaemonSet":
            done = min(status["updatedNumberScheduled"], status["numberAvailable"])
            return done >= status["desiredNumberScheduled"]
        if stored["kind"] == "StatefulSet":
            kept = spec["updateStrategy"].get("rollingUpdate", {}).get("partition", 0)
            return status["readyReplicas"] >= spec["replicas"] <= status["updatedReplicas"] + kept
        counts = {status[field] for field in ("replicas", "updatedReplicas", "availableReplicas")}
        return spec.get("paused") or counts == {spec["replicas"]}

    def _pods_of(self, workload):
        return self._api.list("Pod", labelSelector=f"app={name_of(workload)}")

    def _shortfalls(self):
        """For each workload, how many of the pods that it wants do not run. Infinite for a failed Job."""
        pods, short = list(filter(is_live, self._api.list("Pod"))), Counter()
        for each in pods:
            node = each["spec"].get("nodeName")
            runs = node is not None and node not in self._kubelets.dead
            short[app_of(each)] += node is None if app_of(each) == "agent" else -runs
        for each in (each for kind in ("Deployment", "StatefulSet", "Job") for each in self._api.list(kind)):
            if has_condition(each, "FailureTarget"):
                short[name_of(each)] = math.inf
            elif not has_condition(each, "Complete"):
                short[name_of(each)] += each["spec"].get("replicas", each["spec"].get("parallelism"))
        return short

    def _worse_than(self, before):
        after = self._shortfalls()
        fallen = (name for name in {*before, *after} if after[name] > before[name])
        return Counter(
            {name: 1 if after[name] == math.inf else after[name] - before[name] for name in fallen}
        )

    def _drain_all(self, names, batch):
        size = (
            math.ceil(len(names) * int(batch[:-1]) / 100)
            if "%" in (batch or "")
            else int(batch or len(names))
        )
        for start in range(0, len(names), size):
            if (staying := self._drain(names[start : start + size])) or not batch:
                return staying
            self._cordon(names[start : start + size], cordoned=False)
            self._kubelets.come_to_rest()
        return []

    def _drain(self, names):
        self._cordon(names, cordoned=True)
        there = [each for each in self._api.list("Pod") if each["spec"].get("nodeName") in names]
        doomed = {each["metadata"]["uid"] for each in there if app_of(each) != "agent"}

        def evict():
            pods = self._api.list("Pod")
            self._expire_evictions({name_of(each) for each in pods if each["metadata"]["uid"] not in doomed})
            for each in filter(is_live, (each for each in pods if each["metadata"]["uid"] in doomed)):
                body = {
                    "apiVersion": "policy/v1",
                    "kind": "Eviction",
                    "metadata": {"name": name_of(each)},
                    "deleteOptions": {"preconditions": {"uid": each["metadata"]["uid"]}},
                }
                with contextlib.suppress(ApiError):  # refused, or gone
                    self._api.request("POST", path_of("Pod", name_of(each), "default", "eviction"), body)

        return [each for each in self._kubelets.come_to_rest(evict) if each["metadata"]["uid"] in doomed]

    def _cordon(self, names, *, cordoned):
        for name in names:
            self._api.patch("Node", name, {"spec": {"unschedulable": cordoned}})
        wait_for(lambda: all(self._taints(name)[CORDON_TAINT.key] == cordoned for name in names))

    def _taints(self, node):
        return Counter(each["key"] for each in self._api.get("Node", node)["spec"].get("taints", ()))

    def _expire_evictions(self, replaced):
        """Budgets note evictions by name, so a pod that is back at once can count as gone for two minutes."""
        for budget in self._api.list("PodDisruptionBudget"):
            if stale := replaced.intersection(budget["status"].get("disruptedPods", ())):
                status = {"status": {"disruptedPods": dict.fromkeys(stale)}}
                self._api.patch("PodDisruptionBudget", name_of(budget), status, subresource="status")
