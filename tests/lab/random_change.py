"""A random change to a random cluster: a release, a drain or an outage."""

import copy
import random

from tests.lab import volumes
from tests.lab.objects import deployment, job, limit_range, pod, quota, requesting, revised, stateful_set
from tests.lab.random_cluster import GPU, RandomCluster, name_of

KINDS = ("drain", "upgrade", "outage", "deleted", "apply", "apply", "apply", "apply and drain")
HOOK = "helm.sh/hook"
_HOLDS = {
    "Deployment": [
        ({"paused": True}, {"paused": False}),
        tuple({"strategy": {"rollingUpdate": {"maxUnavailable": each}}} for each in (0, 1)),
    ],
    "StatefulSet": [tuple({"updateStrategy": {"rollingUpdate": {"partition": each}}} for each in (1, 0))],
}
"""Fields that may hold a rollout up, each with those that let it go on."""


class Change:
    def __init__(self, seed):
        self._dice = dice = random.Random(seed)
        self.kind = KINDS[seed % len(KINDS)]
        parts = dice.sample(list(_PARTS), dice.choice((1, 2, 2))) if "apply" in self.kind else []
        self.cluster = RandomCluster(
            dice,
            also=["dead node"] * ("new daemons" in parts and dice.random() < 0.5)
            + ["devices"] * ("more devices" in parts),
            without=["dead node"] * (self.kind in ("outage", "deleted")),
        )
        self.traits = {self.kind, *parts, *self.cluster.traits}
        self.policies = []
        """Quotas and LimitRanges, which come after the workloads."""
        self.earlier = []
        """A release that came before."""
        self.manifests = list({name_of(m): m for part in parts for m in _PARTS[part](self)}.values())
        names = list(self.cluster.nodes)
        self.batch = dice.choice(("1", "2", "30%")) if self.kind == "upgrade" else None
        self.nodes = names if self.batch else dice.sample(names, dice.choice((1, 1, 2)))
        if self.kind in ("outage", "deleted") and dice.random() < 0.5:
            zone = [name for name in names if self.cluster.nodes[name] == self.cluster.zones[-1]]
            self.nodes = zone

    @property
    def arguments(self):
        if self.kind == "apply":
            return ["apply"]
        if self.kind in ("outage", "deleted"):
            return ["outage", *self.nodes, *["--deleted"] * (self.kind == "deleted")]
        return ["drain", *self.nodes, *(["--batch", self.batch] if self.batch else [])]

    def _new_apps(self):
        return [self.cluster.deployment(f"new{index}") for index in range(self._dice.randint(1, 2))]

    def _new_template(self):
        made = revised(self.cluster.apps[0])
        made["spec"]["replicas"] = self._dice.choice((made["spec"]["replicas"], self._dice.randint(1, 5)))
        return [made]

    def _new_rules(self):
        return [revised(self.cluster.deployment(name_of(self.cluster.apps[0])))]

    def _unchanged(self):
        made = copy.deepcopy([*self.cluster.apps, self.cluster.database, self.cluster.agent])
        self._dice.choice(made[:-1])["spec"]["replicas"] += self._dice.choice((0, 0, -1, 1, 3))
        return made

    def _paused(self):
        made = revised(self.cluster.apps[-1], cpu=self._dice.choice(("500m", 9)))
        made["spec"] |= {"paused": True, "replicas": made["spec"]["replicas"] + self._dice.choice((0, 2))}
        return [made]

    def _new_database(self):
        made = revised(self.cluster.database, cpu=self._dice.choice((None, 2, 9)))
        made["spec"]["replicas"] += self._dice.choice((0, 0, 1, -1))
        made["spec"]["updateStrategy"] = {"rollingUpdate": {"partition": self._dice.randint(0, 2)}}
        return [made]

    def _mended_database(self):
        self.earlier.append(revised(self.cluster.database, cpu=9))
        return [self._dice.choice((self.cluster.database, revised(self.cluster.database)))]

    def _resumed(self):
        """The template is the live one, which has yet to reach every pod."""
        dice, cluster = self._dice, self.cluster
        made = revised(dice.choice((cluster.apps[0], cluster.database)), cpu=dice.choice((None, 2, 3)))
        hold, release = dice.choice(_HOLDS[made["kind"]])
        self.earlier.append(made | {"spec": made["spec"] | hold})
        return [made | {"spec": made["spec"] | release}]

    def _new_daemons(self):
        return [revised(self.cluster.agent, cpu=self._dice.choice((None, None, 1)))]

    def _more_devices(self):
        return [
            revised(self.cluster.device_app(name))
            for name in self._dice.sample(("gpu", "infer"), self._dice.randint(1, 2))
        ]

    def _hooks(self):
        dice = self._dice
        made = {
            "pre-upgrade": job("migrate", 1, cpu=dice.choice((1, 2, 3))),
            "post-upgrade": job("notify", 1, cpu=dice.choice(("500m", 2, 9))),
            "test": pod("check", cpu=9),
            "pre-delete": job("clean", 1, cpu=9),
        }
        for when, each in made.items():
            each["metadata"]["annotations"] = {HOOK: when}
        return [*dice.sample(list(made.values()), 3), self.cluster.deployment("main")]

    def _object_quota(self):
        dice, apps = self._dice, sum(each["kind"] == "Deployment" for each in self.cluster.workloads)
        counted = dice.choice(("count/replicasets.apps", "count/deployments.apps"))
        self.policies.append(quota("objects", {counted: str(apps + dice.randint(0, 2))}))
        return [*self._new_template(), deployment("extra", 1)][: dice.randint(1, 2)]

    def _device_quota(self):
        side = self._dice.choice(("requests", "requests", "limits"))
        self.policies.append(quota("devices", {f"{side}.{GPU}": str(self._dice.randint(1, 3))}))
        return [deployment("train", 2, containers=requesting({GPU: "1"}))]

    def _claim_limits(self):
        dice = self._dice
        bounds = {"type": "PersistentVolumeClaim", "max": {"storage": "3Gi"}}
        limits = (
            quota("storage", {"requests.storage": f"{dice.randint(5, 12)}Gi"}),
            quota("storage", {"persistentvolumeclaims": str(dice.randint(4, 7))}),
            limit_range("storage", bounds),
        )
        self.policies.append(dice.choice(limits))
        spare, data = (
            volumes.claim(n, "late", size=dice.choice(("1Gi", "2Gi", "4Gi"))) for n in ("spare", "d")
        )
        return dice.sample([spare, stateful_set("store", 2, templates=[data])], dice.randint(1, 2))


_PARTS = {
    "new apps": Change._new_apps,
    "new template": Change._new_template,
    "new rules": Change._new_rules,
    "unchanged": Change._unchanged,
    "paused": Change._paused,
    "partition": Change._new_database,
    "bad revision": Change._mended_database,
    "resumed": Change._resumed,
    "new daemons": Change._new_daemons,
    "more devices": Change._more_devices,
    "hooks": Change._hooks,
    "object quota": Change._object_quota,
    "device quota": Change._device_quota,
    "claim limits": Change._claim_limits,
}
