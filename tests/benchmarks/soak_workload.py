"""Pods and nodes that come and go, and a judge of the result that shares no code with the extender."""

import collections
import itertools
from typing import NamedTuple

from tests.lab.objects import HOSTNAME, ZONE, node, pod, preferred, term

ZONES = [f"zone-{letter}" for letter in "abcd"]
NODES, POPULATION = 24, 160
PODS_PER_REVISION = 150
"""New revisions bring new labels and terms, so that whatever the extender keeps of old ones shows."""
NODE_SHARE = 0.02
BURST = {"host": 20, "follower": 20, "capped": 14}


class Limit(NamedTuple):
    topology: str
    per_domain: int


LIMITS = {
    "host": Limit(HOSTNAME, 1),
    "zone": Limit(ZONE, 1),
    "capped": Limit(ZONE, 3),
    "follower": Limit(ZONE, POPULATION * 10),
}
_SHARES = {"host": 10, "zone": 2, "capped": 4, "follower": 4}
_ANCHOR_NODE = "anchor"


def _pod(name, shape, revision):
    own = {"shape": shape, "revision": str(revision)}
    apart = term(own, LIMITS[shape].topology)
    rules = {
        "host": {"apart": [apart]},
        "zone": {"apart": [apart]},
        "capped": {
            "apart": [preferred(apart)],
            "annotations": {"kube-extender.dev/max-per-domain": str(LIMITS["capped"].per_domain)},
        },
        "follower": {"near": [term({"app": "anchor"}, ZONE)]},
    }
    return pod(name, {**own, "name": name}, **rules[shape])


class Churn:
    def __init__(self, api, random):
        self._api = api
        self._random = random
        self._serial = itertools.count()
        self._pods = []
        self._nodes = [(f"node-{next(self._serial)}", ZONES[n % len(ZONES)]) for n in range(NODES - 1)]
        self.created = 0
        api.create_all(
            node(name, zone=zone, pods=500) for name, zone in [*self._nodes, (_ANCHOR_NODE, ZONES[0])]
        )
        api.create(pod("anchor", {"app": "anchor"}, node=_ANCHOR_NODE))

    def step(self):
        if self._random.random() < NODE_SHARE:
            self._replace_node()
        self._create(self._random.choices([*_SHARES], _SHARES.values())[0], self.created // PODS_PER_REVISION)
        while len(self._pods) > POPULATION:
            index = self._random.choice([0, self._random.randrange(POPULATION)])
            self._api.delete("Pod", self._pods[index])
            del self._pods[index]

    def burst(self):
        """Of a revision of their own, so that most of them fit."""
        revision = f"burst-{self.created}"
        for shape in collections.Counter(BURST).elements():
            self._create(shape, revision)

    def _create(self, shape, revision):
        self._pods.append(name := f"pod-{next(self._serial)}")
        self._api.create(_pod(name, shape, revision))
        self.created += 1

    def _replace_node(self):
        old, zone = self._nodes.pop(0)
        self._nodes.append((new := f"node-{next(self._serial)}", zone))
        self._api.create(node(new, zone=zone, pods=500))
        self._api.delete("Node", old)


class Survey:
    """As for the scheduler, a pod counts only while its node exists."""

    def __init__(self, api):
        # Nodes second: one that still exists then did so while the pods were listed.
        pods = api.list("Pod", labelSelector="shape")
        self._nodes = {each["metadata"]["name"]: each["metadata"]["labels"] for each in api.list("Node")}
        self._placed = collections.Counter()
        self.pending = {}
        for each in pods:
            labels, where = each["metadata"]["labels"], each["spec"].get("nodeName")
            group = (labels["shape"], labels["revision"])
            if where is None:
                self.pending[labels["name"]] = group
            elif where in self._nodes:
                self._placed[group, self._nodes[where][LIMITS[group[0]].topology]] += 1

    def broken_rules(self):
        return {
            f"{count} pods of {shape} revision {revision} in {domain}"
            for ((shape, revision), domain), count in self._placed.items()
            if count > LIMITS[shape].per_domain
        }

    def stranded(self):
        """The pending pods that fit somewhere."""
        return [name for name, group in self.pending.items() if self._has_room(group)]

    def _has_room(self, group):
        topology, limit = LIMITS[group[0]]
        return any(self._placed[group, labels[topology]] < limit for labels in self._nodes.values())
