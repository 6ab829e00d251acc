"""A random cluster of sound workloads, with weaknesses planted among them."""

import random
from collections import Counter

from tests.lab import volumes
from tests.lab.objects import (
    HOSTNAME,
    ZONE,
    daemon_set,
    deployment,
    disruption_budget,
    job,
    namespace,
    node,
    pod,
    preferred,
    quota,
    running,
    service,
    spread,
    stateful_set,
    term,
)

ZONES = "abc"


class WeakCluster:
    """`planted` has the checks that must find each subject. No other subject may have a finding."""

    def __init__(self, seed, nodes=18, pods=150, weaknesses=6, *, teams=3):
        self._dice, self._teams, self._made = random.Random(seed), teams, 0
        self._zones = {zone: [f"n{i:04}" for i in range(at, nodes, 3)] for at, zone in enumerate(ZONES)}
        self._loads = Counter()
        self.planted = {}
        self.objects = [
            *(namespace(f"team-{number}") for number in range(teams)),
            *(self._node(name, zone) for zone, names in self._zones.items() for name in names),
            volumes.storage_class("late"),
        ]
        agent = daemon_set("agent", cpu="50m", namespace="team-0")
        self.objects += [agent, *running(agent, *(name for names in self._zones.values() for name in names))]
        kinds = self._dice.sample(list(WEAKNESSES), len(WEAKNESSES))
        for index in range(weaknesses):
            name = self._name("weak")
            checks = WEAKNESSES[kinds[index % len(kinds)]](self, name)
            self.planted[f"{self._team}/{name}"] = checks
        while self._loads.total() + nodes < pods:
            self._dice.choices(list(SOUND), SOUND.values())[0](self, self._name("app"))

    def _node(self, name, zone):
        cpu = self._dice.choice((16, 32))
        return node(
            name, {"eks.amazonaws.com/nodegroup": f"m{cpu}"}, zone=zone, cpu=cpu, memory=f"{4 * cpu}Gi"
        )

    def _name(self, word):
        self._made += 1
        self._team = f"team-{self._made % self._teams}"
        return f"{word}{self._made}"

    def _homes(self, zones):
        """Another node for each, in those zones."""
        homes = []
        for zone in zones:
            others = [name for name in self._dice.sample(self._zones[zone], 6) if name not in homes]
            homes.append(min(others, key=self._loads.__getitem__))
        return homes

    def _add(self, name, homes, *more, kind=deployment, **spec):
        size = {
            "cpu": self._dice.choice(("100m", "250m", "500m")),
            "memory": self._dice.choice(("256Mi", "1Gi")),
        }
        ending = {"terminationGracePeriodSeconds": self._dice.choice((0, 30, 30, 30))}
        made = kind(name, len(homes), **size | ending | spec)
        for each in (made, *more):
            if each["kind"] != "PersistentVolume":
                each["metadata"]["namespace"] = self._team
            elif "claimRef" in each["spec"]:
                each["spec"]["claimRef"]["namespace"] = self._team
        self._loads.update(filter(None, homes))
        pods = running(made, *homes)
        self.objects += [made, *pods, *more]
        return made, pods

    def _evenly(self, most=4):
        return self._homes(ZONES * self._dice.randint(1, most))

    def _with_disks(self, name, homes, *more, by=ZONE):
        zones = {home: zone for zone, names in self._zones.items() for home in homes if home in names}
        places = [(by, zones[home] if by == ZONE else home) for home in homes]
        disks = [each for i, on in enumerate(places) for each in volumes.bound(f"data-{name}-{i}", on=on)]
        templates = [volumes.claim("data", "late")]
        _, pods = self._add(name, homes, *disks, *more, kind=stateful_set, templates=templates)
        for each in pods:
            claim = {"claimName": f"data-{each['metadata']['name']}"}
            each["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": claim}]

    def plain(self, name):
        self._add(name, self._evenly(), service(name, {"app": name}), _budget(name, maxUnavailable=1))

    def apart(self, name):
        self._add(name, self._evenly(2), apart=[term({"app": name})])

    def rather_apart(self, name):
        self._add(name, self._evenly(), apart=[preferred(term({"app": name}))])

    def honoring_spread(self, name):
        self._add(
            name, self._evenly(), topologySpreadConstraints=[spread({"app": name}, nodeTaintsPolicy="Honor")]
        )

    def lone(self, name):
        self._add(name, self._homes(self._dice.choice(ZONES)))

    def quorum(self, name):
        self._with_disks(name, self._homes(ZONES), _budget(name, maxUnavailable=1))

    def batch(self, name):
        self._add(name, self._evenly(2), kind=job)

    def blocking_budget(self, name):
        self._add(name, self._evenly(), _budget(name, maxUnavailable=0))
        return {"drain"}

    def on_one_node(self, name):
        self._add(name, self._homes("a") * 2)
        return {"outage"}

    def in_one_zone(self, name):
        self._add(name, self._homes("bbb"))
        return {"outage"}

    def dead_zone_counts(self, name):
        self._add(name, self._homes(ZONES * 3), topologySpreadConstraints=[spread({"app": name})])
        return {"outage"}

    def lone_database(self, name):
        self._with_disks(name, self._homes("c"))
        return {"outage"}

    def lopsided_quorum(self, name):
        self._with_disks(name, self._homes("aab"), _budget(name, minAvailable=2))
        return {"outage"}

    def local_disks(self, name):
        self._with_disks(name, self._homes(ZONES), by=HOSTNAME)
        return {"drain"}

    def bare(self, name):
        self.objects.append(pod(name, namespace=self._team, node=self._homes("a")[0], cpu="100m"))
        return {"drain", "outage"}

    def fragile_job(self, name):
        self._add(name, self._homes("b"), kind=job)[0]["spec"]["backoffLimit"] = 0
        return {"drain", "outage"}

    def one_disk(self, name):
        self._add(
            name, self._homes("a"), *volumes.bound(name), claims=[name], terminationGracePeriodSeconds=30
        )
        return {"rollout", "outage"}

    def one_a_zone(self, name):
        self._add(name, self._homes(ZONES), apart=[term({"app": name}, ZONE)], unavailable=0)
        return {"rollout", "outage"}

    def full_quota(self, name):
        self._team = name
        self._add(name, self._homes(ZONES), quota(name, {"pods": "3"}), unavailable=0)
        self.objects.append(namespace(name))
        return {"rollout"}

    def deleted_class(self, name):
        template = self._add(name, self._evenly())[0]["spec"]["template"]
        template["spec"] = template["spec"] | {"priorityClassName": "gone"}
        return {"rollout"}

    def too_near(self, name):
        self._add(name, self._homes(ZONES) * 2, apart=[term({"app": name})])
        return {"audit"}

    def skewed(self, name):
        constraint = spread({"app": name}, nodeTaintsPolicy="Honor")
        self._add(name, self._homes("aaab"), topologySpreadConstraints=[constraint])
        return {"audit"}

    def too_large(self, name):
        self._add(name, [None, None], cpu=99)
        return {"pending", "rollout"}


def _budget(name, **spec):
    return disruption_budget(name, {"app": name}, **spec)


SOUND = {
    WeakCluster.plain: 35,
    WeakCluster.apart: 15,
    WeakCluster.rather_apart: 15,
    WeakCluster.honoring_spread: 15,
    WeakCluster.lone: 5,
    WeakCluster.quorum: 10,
    WeakCluster.batch: 5,
}
"""With how common each is."""
WEAKNESSES = {
    name: getattr(WeakCluster, name)
    for name in (
        *(
            "blocking_budget",
            "on_one_node",
            "in_one_zone",
            "dead_zone_counts",
            "lone_database",
            "lopsided_quorum",
        ),
        *("local_disks", "bare", "fragile_job", "one_disk", "one_a_zone", "full_quota", "deleted_class"),
        *("too_near", "skewed", "too_large"),
    )
}
