"""Workloads that come and go on a tight cluster whose nodes keep changing."""

import contextlib
import random

from tests.lab import objects, volumes
from tests.lab.api import ApiError
from tests.lab.objects import HOSTNAME, ZONE, node, priority_class, spread, taint, term

NODES, LIVE_WORKLOADS = 30, 10


class Churn:
    def __init__(self, api, seed):
        self._api, self._dice = api, random.Random(seed)
        self._live, self._made = [], 0
        api.create_all([priority_class("high", 100), volumes.storage_class("late")])
        api.create_all(
            [node(f"n{index}", {"pool": "ab"[index % 2]}, zone="abc"[index % 3]) for index in range(NODES)]
        )

    def step(self):
        api, dice = self._api, self._dice
        self._live.append(api.create(self._workload()))
        if len(self._live) > LIVE_WORKLOADS:
            gone = self._live.pop(dice.randrange(len(self._live)))
            api.delete(gone["kind"], gone["metadata"]["name"], propagationPolicy="Background")
        with contextlib.suppress(ApiError):  # it may be gone
            for name in dice.sample(bound := sorted(api.placements()), min(len(bound), 4)):
                api.delete("Pod", name)
        edits = [
            {"spec": {"unschedulable": dice.random() < 0.3}},
            {"spec": {"taints": [taint("busy")] * (dice.random() < 0.3)}},
            {"metadata": {"labels": {"pool": dice.choice("ab")}}},
            {"metadata": {"labels": {ZONE: dice.choice("abc")}}},
        ]
        api.patch("Node", f"n{dice.randrange(NODES)}", dice.choice(edits))

    def _workload(self):
        dice, self._made = self._dice, self._made + 1
        name = f"w{self._made}"
        own, other = {"app": name}, {"app": f"w{self._made - 1}"}
        rules = [
            {},
            {"apart": [term(own)]},
            {"apart": [term(own), term(other)]},
            {"near": [term(own, ZONE)]},
            {"near": [term(other, ZONE)]},
            {"topologySpreadConstraints": [spread(own)]},
            {"topologySpreadConstraints": [spread(own, HOSTNAME, nodeTaintsPolicy="Honor")]},
            {"nodeSelector": {"pool": "a"}},
        ]
        spec = dice.choice(rules) | {"cpu": dice.choice(["50m", "100m", "250m", "500m"])}
        kind = dice.choice([objects.deployment, objects.deployment, objects.stateful_set, objects.job])
        if kind is objects.stateful_set:
            spec["templates"] = [volumes.claim("data", "late")]
        if dice.random() < 0.15:
            return kind(name, dice.randint(2, 5), **spec | {"cpu": 3, "priorityClassName": "high"})
        return kind(name, dice.randint(20, 30), **spec)
