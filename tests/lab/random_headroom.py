"""A random cluster, and a workload with random rules whose headroom is asked for."""

import random

from tests.lab import volumes
from tests.lab.objects import (
    HOSTNAME,
    IMAGE,
    ZONE,
    deployment,
    job,
    node,
    pod,
    quota,
    spread,
    stateful_set,
    taint,
    term,
)

OWN = {"app": "web"}
_SCRATCH = "ephemeral-storage"
_PORT = {"name": "main", "image": IMAGE, "ports": [{"containerPort": 80, "hostPort": 80}]}


class RandomHeadroom:
    def __init__(self, seed):
        self._dice = dice = random.Random(seed)
        names = [f"n{index}" for index in range(dice.randint(3, 8))]
        residents = [
            pod(
                f"other-{index}",
                {"app": dice.choice(("db", "db", "cache"))},
                node=dice.choice(names),
                cpu="250m",
            )
            for index in range(dice.randint(2, 8))
        ]
        limits = [volumes.csi_node(name, dice.randint(1, 5)) for name in names if dice.random() < 0.7]
        self.surroundings = [*map(self._node, names), volumes.storage_class("late"), *limits, *residents]
        # Only its own pods ask for this, so the lab's own do not count against the quota.
        room = {f"requests.{_SCRATCH}": f"{dice.randint(3, 20)}Gi"}
        self.quotas = [quota("scratch", room)] * (dice.random() < 0.2)
        self._spec = {"cpu": dice.choice(("300m", "500m", 1)), "memory": dice.choice((None, "1Gi", "3Gi"))}
        for rule in dice.sample(self._rules(), dice.choice((0, 1, 1, 2, 2))):
            self._spec |= rule
        self._kind = (deployment, deployment, stateful_set, job)[seed % 4]
        if self._kind is job:  # the lab cannot tell when one that a quota holds back has come to rest
            self.quotas = []
        self._templates = [volumes.claim(name, "late") for name in ("data", "logs")[: dice.randint(1, 2)]]
        if self._kind is stateful_set and dice.random() < 0.4:  # from when it was larger
            self.surroundings += volumes.bound(f"data-web-{dice.randint(0, 4)}", on=(ZONE, "a"))
        self.running = 0 if self._kind is job else dice.choice((0, 0, 1, 2))

    def workload(self, replicas):
        claims = {"templates": self._templates} if self._kind is stateful_set else {}
        made = self._kind("web", replicas, **self._spec, **claims)
        [container] = made["spec"]["template"]["spec"]["containers"]
        container.setdefault("resources", {}).setdefault("requests", {})[_SCRATCH] = "1Gi"
        if self._kind is stateful_set:
            made["spec"]["podManagementPolicy"] = "OrderedReady"
        return made

    def _node(self, name):
        dice = self._dice
        return node(
            name,
            {"rack": dice.choice("rst")},
            zone=dice.choice("aabbc"),
            cpu=dice.choice((2, 3, 4)),
            memory=dice.choice(("4Gi", "16Gi")),
            resources={_SCRATCH: "1Ti"},
            pods=dice.choice((5, 110)),
            taints=[taint("reserved")] if dice.random() < 0.12 else None,
        )

    def _rules(self):
        dice = self._dice
        skew, policy = dice.choice((1, 1, 2)), dice.choice(("Honor", "Ignore"))
        by_zone, by_host, by_rack = (
            spread(OWN, key, skew=skew, nodeTaintsPolicy=policy) for key in (ZONE, HOSTNAME, "rack")
        )
        spreads = [
            [by_zone],
            [by_host],
            [by_zone, by_host],
            [by_zone, by_rack],
            [by_zone | {"minDomains": 3}],
        ]
        return [
            *({"topologySpreadConstraints": each} for each in spreads),
            {"topologySpreadConstraints": [spread({"app": "db"})]},
            {"apart": [term(OWN, dice.choice((HOSTNAME, HOSTNAME, ZONE, "rack")))]},
            {"apart": [term({"app": "cache"})]},
            {"near": [term({"app": dice.choice(("db", "db", "web"))}, ZONE)]},
            {"nodeSelector": {ZONE: "a"}},
            {"containers": [dict(_PORT)]},
        ]
