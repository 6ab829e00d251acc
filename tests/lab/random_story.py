"""A seeded random cluster, and rounds of things that happen to it.

What stock itself can get wrong by chance is left out: only one workload of high priority arrives in a round,
and only a workload's rules about itself reach across a zone.
"""

import contextlib

from tests.lab import objects, volumes
from tests.lab.history import STUCK
from tests.lab.objects import HOSTNAME, ZONE, node, pod, spread, taint, term, toleration
from tests.lab.random_objects import Dice

ZONES = "abc"
NOISY, ANCHOR = {"app": "noisy"}, {"app": "anchor"}
TIGHT = {"pool": "tight"}
"""Only one workload may go there, and not without an eviction. So every story has one to judge."""
DISTURBANCES = [None, "with_a_restart", "with_a_dying_node", "with_slow_bindings"]
PRIORITIES = {"high": 100, "higher": 200}
RANDOM_ROUNDS = 3
CROWD, CROWD_CPU = 50, "2m"
"""Enough pods for a batch to begin, and so small that they leave the room to the rest of the story."""


class Story(Dice):
    """Each round is a function of a `Player`. The seed alone decides them."""

    def __init__(self, seed):
        super().__init__(seed)
        # Two seeds in five have a cluster that the scheduler samples.
        many, many_tight = seed % 5 == 1, seed % 5 == 3
        self.node_names = [f"n{i:03}" for i in range(self.randint(130, 260) if many else self.randint(5, 16))]
        self._residents, self._workloads, self._urgent_rounds = [], [], []
        self.cluster = self._cluster()
        self._add_tight_pool(self.randint(110, 160) if many_tight else self.randint(1, 2))
        self.rounds = [self._burst(), *(self._round() for _ in range(RANDOM_ROUNDS))]
        self.rounds.insert(self.randint(1, len(self.rounds)), self._squeeze(DISTURBANCES[seed % 4]))
        self.opening = self._opening()
        """A burst that fits in every story, so a batch must take part of it."""
        self._add_crowd_with_rules()

    def _opening(self):
        own = {"app": "crowd"}
        wishes = {
            "apart": [[objects.preferred(term(own))]],
            "topologySpreadConstraints": [[spread(own, hard=False)]],
        }
        kind = self.choice([objects.deployment, objects.job])
        return kind("crowd", CROWD, cpu=CROWD_CPU, **self.labels(wishes, 0.3))

    def _add_crowd_with_rules(self):
        index = self.choice([i for i, each in enumerate(self.rounds) if each not in self._urgent_rounds])
        play, crowd = self.rounds[index], self._workload(self.randint(12, 24), cpu=CROWD_CPU)

        def with_crowd(player):
            player.create_as_a_burst([crowd])
            play(player)

        self.rounds[index] = with_crowd

    def _cluster(self):
        full, noisy = self.choice([0.3, 0.9, 0.98, 1]), self.choice([0.1, 0.6, 0.97, 1])
        for name in self.node_names:
            if self.chance(full):
                self._resident(f"filler-{name}", name, {"app": "filler"}, cpu=self.choice([3, "3500m"]))
            if self.chance(noisy):
                apart = [term({"quiet": "yes"})] if self.chance(0.7) else []
                self._resident(f"noisy-{name}", name, NOISY, cpu="100m", apart=apart)
        for name in self.sample(self.node_names, 2):
            self._resident(f"anchor-{name}", name, ANCHOR, priorityClassName="higher")
        classes = [objects.priority_class(name, value) for name, value in PRIORITIES.items()]
        return [
            [*classes, volumes.storage_class("late")],
            list(map(self._node, self.node_names)),
            list(self._residents),
        ]

    def _add_tight_pool(self, closed):
        """`closed` nodes have room, and a noisy pod that nobody may evict. The others each have a victim."""
        _, nodes, residents = self.cluster
        victims = self.choice([[{"cpu": 4}], [{"labels": NOISY}], [{"cpu": 4}, {"labels": NOISY}]])
        grace = self.choice([3600, 3600, 3600, 0])
        for index in range(closed + self.randint(3, 8)):
            name, spec = (
                f"tight{index:03}",
                {"labels": {"app": "filler"}, "terminationGracePeriodSeconds": grace},
            )
            spec |= (
                {"labels": NOISY, "priorityClassName": "higher"} if index < closed else self.choice(victims)
            )
            nodes.append(node(name, TIGHT, zone=self.choice(ZONES), taints=[taint("tight")]))
            residents.append(pod(f"on-{name}", node=name, **spec))

    def _node(self, name):
        taints = [taint("busy")] if self.chance(0.15) else []
        return node(name, self.labels({"pool": ["rare"]}, 0.08), zone=self.choice(ZONES), taints=taints)

    def _resident(self, name, on, labels, **spec):
        if self.chance(0.1):
            spec.setdefault("priorityClassName", "high")
        self._residents.append(pod(name, labels, node=on, **self._grace(), **spec))

    def _grace(self):
        return self.labels({"terminationGracePeriodSeconds": [3600]}, 0.4)

    def _round(self):
        return self.choice([self._burst, self._urgent, self._urgent, self._deletions, self._nodes_change])()

    def _burst(self):
        made = [self._workload(self.randint(1, 12)) for _ in range(self.randint(1, 3))]
        return self._creating(made, self.choice(DISTURBANCES[1::2]) if self.chance(0.1) else None)

    def _urgent(self):
        made = self._workload(self.randint(1, 5), priorityClassName=self.choice(list(PRIORITIES)))
        return self._creating(
            [made], self.choice(DISTURBANCES[1:]) if self.chance(0.3) else None, urgent=True
        )

    def _squeeze(self, disturbance):
        own = {"app": f"w{len(self._workloads)}"}
        apart = [term(NOISY), *self.choice([[], [term(own)], [term(own, ZONE)]])]
        place = {"nodeSelector": TIGHT, "tolerations": [toleration("tight")], "apart": apart, "near": []}
        made = self._workload(self.randint(1, 3), priorityClassName="high", **place)
        return self._creating([made], disturbance, urgent=True)

    def _creating(self, made, disturbance, *, urgent=False):
        def create(player):
            with getattr(player, disturbance)() if disturbance else contextlib.nullcontext():
                player.api.create_all(made) if urgent else player.create_as_a_burst(made)

        self._urgent_rounds += [create] if urgent else []
        return create

    def _workload(self, replicas, **spec):
        name = f"w{len(self._workloads)}"
        own = {"app": name}
        options = {
            "apart": [[term(own)], [term(own, ZONE)], [term(NOISY)], [term(own), term(NOISY)]],
            "near": [None] * 4 + [[term(ANCHOR)], [term(ANCHOR, ZONE)], [term(own, ZONE)]],
            "topologySpreadConstraints": [
                None,
                [spread(own)],
                [spread(own, HOSTNAME)],
                [spread(own, hard=False)],
            ],
            "nodeSelector": [None] * 3 + [{"pool": "rare"}, {ZONE: "a"}],
        }
        spec = objects.present(**self.labels(options, 0.7)) | self._grace() | spec
        labels, cpu = own | self.labels({"quiet": ["yes"]}, 0.25), self.choice(["100m", 1, 2])
        kind = self.choice([objects.deployment, objects.stateful_set, objects.job])
        if kind is objects.stateful_set:
            spec["templates"] = [volumes.claim("data", "late")]
        self._workloads.append(name)
        return kind(name, replicas, labels, **{"cpu": cpu} | spec)

    def _deletions(self):
        names = [each["metadata"]["name"] for each in self._residents]
        leaving, app = self.sample(names, min(len(names), self.randint(1, 8))), self.choice(self._workloads)

        def delete(player):
            api = player.api
            if api.find("Pod", leaving[0]):
                api.patch("Pod", leaving[0], {"metadata": {"labels": STUCK}})
            for name in leaving + sorted(api.placements(labelSelector=f"app={app}"))[:2]:
                api.delete("Pod", name)

        return delete

    def _nodes_change(self):
        cordons = {name: self.chance(0.6) for name in self.sample(self.node_names, 3)}
        added = [self._node(f"new{self.randrange(10**6)}") for _ in range(self.randint(0, 2))]

        def change(player):
            api = player.api
            for name, cordoned in cordons.items():
                api.patch("Node", name, {"spec": {"unschedulable": cordoned}})
            api.create_all(added)

        return change
