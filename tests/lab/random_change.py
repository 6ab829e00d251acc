"""A small random cluster of workloads and budgets, and a random change to it."""

import random

from tests.lab import volumes
from tests.lab.objects import (
    HOSTNAME,
    ZONE,
    daemon_set,
    deployment,
    disruption_budget,
    node,
    pod,
    present,
    priority_class,
    spread,
    stateful_set,
    term,
)

CHANGES = ("drain", "upgrade", "outage", "apply")


class Change:
    def __init__(self, seed):
        self._dice = dice = random.Random(seed)
        self.kind = CHANGES[seed % len(CHANGES)]
        self._zones = "abc"[: dice.randint(2, 3)]
        names = [f"n{index}" for index in range(dice.randint(4, 6))]
        zones = {name: self._zones[index % len(self._zones)] for index, name in enumerate(names)}
        nodes = [node(name, zone=zone, cpu=dice.choice((3, 4, 6))) for name, zone in zones.items()]
        apps = [self._deployment(f"app{index}") for index in range(dice.randint(2, 4))]
        disks, database = self._database()
        bare = [pod("bare", node=dice.choice(names), cpu="100m")] * (dice.random() < 0.15)
        self.surroundings = [*nodes, *disks, priority_class("high", 100)]
        self.workloads = [*apps, database, daemon_set("agent", cpu="100m"), *bare]
        self.budgets = [each for app in (*apps, database) for each in self._budgets(app)]
        self.batch = dice.randint(1, 2) if self.kind == "upgrade" else None
        self.nodes = names if self.batch else dice.sample(names, dice.randint(1, 2))
        changed = [app["metadata"]["name"] for app in dice.sample(apps, dice.randint(0, 1))]
        self.manifests = [self._deployment(name, revision=2) for name in (*changed, "new0", "new1")]
        self.unready = dice.choice(apps)["metadata"]["name"] if dice.random() < 0.3 else None
        """One pod of this app is never ready. Its replacement is."""

    @property
    def arguments(self):
        if self.kind == "apply":
            return ["apply"]
        batch = ["--batch", self.batch] if self.batch else []
        return ["outage" if self.kind == "outage" else "drain", *self.nodes, *batch]

    def _deployment(self, name, revision=1):
        dice, own = self._dice, {"app": name}
        rules = [
            {},
            {},
            {"apart": [term(own, HOSTNAME)]},
            {
                "topologySpreadConstraints": [
                    spread(own, **present(nodeTaintsPolicy=dice.choice((None, "Honor"))))
                ]
            },
            {"nodeSelector": {ZONE: dice.choice(self._zones)}},
            {"near": [term({"app": "db"}, ZONE)]},
        ]
        spec = dice.choice(rules) | present(priorityClassName="high" if dice.random() < 0.2 else None)
        made = deployment(
            name, dice.randint(1, 3), cpu=dice.choice(("500m", 1, 2)), unavailable=dice.choice((0, 1)), **spec
        )
        made["spec"]["template"]["metadata"]["annotations"] = {"revision": str(revision)}
        return made

    def _database(self):
        dice = self._dice
        made = stateful_set(
            "db", 2, cpu="500m", apart=[term({"app": "db"})], templates=[volumes.claim("data")]
        )
        made["spec"]["podManagementPolicy"] = dice.choice(("Parallel", "OrderedReady"))
        zones = dice.sample(self._zones, 2)
        disks = [
            each for i, zone in enumerate(zones) for each in volumes.bound(f"data-db-{i}", on=(ZONE, zone))
        ]
        return disks, made

    def _budgets(self, workload):
        dice, name, replicas = self._dice, workload["metadata"]["name"], workload["spec"]["replicas"]
        sizes = [{"maxUnavailable": 1}] * 4 + [
            {"minAvailable": each} for each in (replicas - 1, replicas, "50%")
        ]
        for index in range(dice.choices((0, 1, 2), (10, 12, 1))[0]):
            policy = present(unhealthyPodEvictionPolicy=dice.choice((None, "AlwaysAllow")))
            yield disruption_budget(f"{name}-{index}", {"app": name}, **dice.choice(sizes), **policy)
