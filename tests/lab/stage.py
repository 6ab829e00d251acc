"""What a story may do to a cluster, so that it runs alike on the lab and on real nodes."""

import contextlib

from tests.lab.api import ApiError
from tests.lab.rest import give_a_turn
from tests.lab.waiting import wait_for


class Stage:
    """A context manager that undoes what the story did. Pods go to the scheduler under test."""

    def __init__(self, api, nodes, scheduler_name, *, has_kubelets):
        self.api = api
        self.nodes = nodes
        self._scheduler_name = scheduler_name
        self._has_kubelets = has_kubelets
        self._created = []
        self._node_resets = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for obj in reversed(self._created):
            self.api.delete(obj["kind"], obj["metadata"]["name"])
        for name, patch in self._node_resets:
            self.api.patch("Node", name, patch)
        wait_for(lambda: not self._delete_leftovers(), "the story's pods to go", timeout=60)

    def create(self, *objects):
        """Several objects are created at once."""
        for obj in objects:
            if obj["kind"] in {"Pod", "Deployment"}:
                obj["spec"].get("template", obj)["spec"]["schedulerName"] = self._scheduler_name
        self._created += objects
        self.api.create_all(objects)

    def mark(self, node, labels, taints=None):
        self.api.patch("Node", node, {"metadata": {"labels": labels}, "spec": {"taints": taints}})
        self._node_resets.append(
            (node, {"metadata": {"labels": dict.fromkeys(labels)}, "spec": {"taints": None}})
        )

    def pods(self):
        return self.api.list("Pod", "default")

    def settle(self):
        """Wait until every pod is bound or was found unschedulable; return pod name to node for the bound."""

        def judged(pod):
            reasons = {condition.get("reason") for condition in pod["status"].get("conditions", [])}
            return "nodeName" in pod["spec"] or "Unschedulable" in reasons

        wait_for(lambda: all(map(judged, self.pods())), "the scheduler to judge every pod", timeout=60)
        return self.api.placements("default")

    def give_a_turn(self):
        give_a_turn(self.api, schedulerName=self._scheduler_name)

    def rolled_out(self, deployment):
        """Whether every replica is current and ready. Without kubelets, asking plays their part."""
        if not self._has_kubelets:
            self._start_bound_pods()
        found = self.api.get("Deployment", deployment)
        counts = {found["status"].get(key) for key in ("replicas", "updatedReplicas", "readyReplicas")}
        current = found["status"].get("observedGeneration") == found["metadata"]["generation"]
        return current and counts == {found["spec"]["replicas"]}

    def _delete_leftovers(self):
        """The lab runs no garbage collector to follow a Deployment."""
        leftovers = self.api.list("ReplicaSet", "default") + self.pods()
        for obj in leftovers:
            self.api.delete(obj["kind"], obj["metadata"]["name"])
        return leftovers

    def _start_bound_pods(self):
        for name in self.api.placements("default", fieldSelector="status.phase=Pending"):
            with contextlib.suppress(ApiError):  # the rollout may have deleted it since
                self.api.mark_ready(name)
