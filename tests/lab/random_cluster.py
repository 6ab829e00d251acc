"""A small random cluster of workloads, with the oddities on which a forecast can go wrong."""

import copy

from extender.model.migration import EBS, MIGRATED_DRIVERS
from tests.lab import devices, volumes
from tests.lab.objects import (
    HOSTNAME,
    ZONE,
    daemon_set,
    deployment,
    disruption_budget,
    job,
    node,
    pod,
    present,
    priority_class,
    spread,
    stateful_set,
    term,
    toleration,
)

GPU, POOL = "example.com/gpu", {"pool": "main"}
TRAITS = {
    "bare pod": 0.08,
    "unready pod": 0.2,
    "job": 0.35,
    "ephemeral claim": 0.25,
    "migrated disks": 0.2,
    "sidecar": 0.25,
    "namespace selector": 0.12,
    "dead node": 0.15,
    "devices": 0.3,
}
"""With the chance of each."""

_DISRUPTED = [{"type": "DisruptionTarget"}]
_JOB_LIMITS = (
    {"backoffLimit": 0},
    {"backoffLimit": 1},
    {"backoffLimit": None},
    {"backoffLimit": 0, "podFailurePolicy": {"rules": [{"action": "Ignore", "onPodConditions": _DISRUPTED}]}},
    {"podFailurePolicy": {"rules": [{"action": "FailJob", "onPodConditions": _DISRUPTED}]}},
    {"podReplacementPolicy": "Failed"},
)


class RandomCluster:
    def __init__(self, dice, *, also=(), without=()):
        self._dice = dice
        drawn = {name for name, chance in TRAITS.items() if dice.random() < chance}
        self.traits = (drawn | set(also)) - set(without)
        self.zones = "abc"[: dice.randint(2, 3)]
        self.nodes = {f"n{i}": self.zones[i % len(self.zones)] for i in range(dice.randint(4, 6))}
        self.apps = [self.deployment(f"app{index}") for index in range(dice.randint(2, 3))]
        self.database = self._database()
        self.agent = daemon_set("agent", cpu="100m", unavailable=dice.choice((1, 1, 2)), **self._ending())
        self.surroundings = [
            *map(self._node, self.nodes),
            *self._storage(),
            *self._devices(),
            priority_class("high", 100),
        ]
        others = [*self._scratch_app(), *self._job(), *self._device_app()]
        self.budgets = [each for app in (*self.apps, self.database, *others) for each in self._budgets(app)]
        bare = [pod("bare", node=dice.choice(list(self.nodes)), cpu="100m")] * ("bare pod" in self.traits)
        self.workloads = [*self.apps, self.database, *others, *bare]
        self.unready = name_of(dice.choice(self.apps)) if "unready pod" in self.traits else None
        """One pod of this app is never ready. Its replacement is."""
        self.sidecar_cpu = dice.choice(("500m", "1", "1500m")) if "sidecar" in self.traits else None
        """Of the first app."""
        self.dead_node = dice.choice(list(self.nodes)) if "dead node" in self.traits else None

    def deployment(self, name):
        dice, own = self._dice, {"app": name}
        honours = present(nodeTaintsPolicy=dice.choice((None, "Honor")))
        rules = [
            {},
            {},
            {"apart": [term(own, HOSTNAME)]},
            {"topologySpreadConstraints": [spread(own, **honours)]},
            {"nodeSelector": {ZONE: dice.choice(self.zones)}},
            {"near": [term({"app": "db"}, ZONE)]},
        ]
        spec = dice.choice(rules) | present(priorityClassName="high" if dice.random() < 0.15 else None)
        made = deployment(
            name,
            dice.randint(1, 4),
            cpu=dice.choice(("500m", "500m", 1, 2)),
            unavailable=dice.choice((0, 1)),
            **spec,
            **self._ending(),
        )
        if dice.random() < 0.1:
            made["spec"]["strategy"] = {"type": "Recreate"}
        return made

    def _ending(self):
        """A node that stops answering loses its pods at once, where the default is after five minutes."""
        seconds = None if self._dice.random() < 0.04 else 0
        return {
            "terminationGracePeriodSeconds": 0 if self._dice.random() < 0.25 else 30,
            "tolerations": [
                toleration("node.kubernetes.io/unreachable", effect="NoExecute", tolerationSeconds=seconds)
            ],
        }

    def _node(self, name):
        dice, zone = self._dice, self.nodes[name]
        labels = copy.copy(POOL) if name in ("n0", "n1", "n2") or dice.random() < 0.4 else {}
        if "migrated disks" in self.traits and (name in ("n0", "n1", "n2") or dice.random() < 0.6):
            labels["topology.ebs.csi.aws.com/zone"] = zone
        made = node(name, labels, zone=zone, cpu=dice.choice((3, 4, 6)), resources={GPU: "2"})
        made["status"]["conditions"] = [{"type": "Ready", "status": "True"}]
        return made

    def _database(self):
        apart = [term({"app": "db"})] * (self._dice.random() < 0.6)
        claims = [volumes.claim("data", "late")]
        made = stateful_set("db", 2, cpu="500m", apart=apart, templates=claims, **self._ending())
        made["spec"]["podManagementPolicy"] = self._dice.choice(("Parallel", "OrderedReady"))
        return made

    def _storage(self):
        dice, migrated = self._dice, "migrated disks" in self.traits
        yield volumes.storage_class("late")
        yield volumes.storage_class("zoned", zones=dice.sample(self.zones, dice.randint(1, 2)))
        for index, zone in enumerate(dice.sample(self.zones, 2)):
            claim, volume = volumes.bound(f"data-db-{index}", on=(ZONE, zone))
            yield from (claim, volumes.in_tree(volume) if migrated else volume)
        for name in self.nodes if migrated else ():
            yield volumes.csi_node(name, 5, MIGRATED_DRIVERS[EBS], migrated=[EBS])

    def device_app(self, name):
        claim = self._dice.choice(
            (devices.from_template(),) * 3 + (devices.from_template("pair"), devices.using("ours"))
        )
        unavailable = self._dice.choice((0, 1))
        return deployment(
            name, self._dice.randint(1, 3), cpu="100m", unavailable=unavailable, **claim, **self._ending()
        )

    def _device_app(self):
        return [self.device_app("gpu")] if "devices" in self.traits else []

    def _devices(self):
        if "devices" in self.traits:
            yield devices.device_class("gpu", f"{devices.ATTRIBUTES}.model == 'L4'")
            yield from (devices.claim_template(), devices.claim_template("pair", devices.asking(count=2)))
            yield devices.device_claim("ours")
            for name in self._dice.sample(list(self.nodes), self._dice.randint(2, 4)):
                yield devices.resource_slice(name, devices.gpus(self._dice.randint(1, 3), model="L4"))

    def _scratch_app(self):
        if "ephemeral claim" in self.traits:
            disk = volumes.ephemeral("tmp", self._dice.choice(("late", "zoned")))
            yield deployment("scratch", 2, cpu="500m", volumes=[disk], **self._ending())

    def _job(self):
        if "job" in self.traits:
            made = job("batch", self._dice.randint(1, 3), cpu="500m", **self._ending())
            made["spec"] = present(**made["spec"] | self._dice.choice(_JOB_LIMITS))
            yield made

    def _budgets(self, workload):
        dice, name = self._dice, name_of(workload)
        replicas = workload["spec"].get("replicas") or workload["spec"]["parallelism"]
        sizes = [{"maxUnavailable": 1}] * 6 + [{"minAvailable": n} for n in (replicas - 1, replicas, "50%")]
        for index in range(dice.choices((0, 1, 2), (24, 16, 1))[0]):
            policy = present(unhealthyPodEvictionPolicy=dice.choice((None, "AlwaysAllow")))
            yield disruption_budget(f"{name}-{index}", {"app": name}, **dice.choice(sizes), **policy)


def name_of(obj):
    return obj["metadata"]["name"]
