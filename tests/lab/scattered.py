"""A cluster made by scattering the pods of a tight packing over more nodes."""

import random
from collections import Counter

from tests.lab.command_line import answer
from tests.lab.objects import deployment, node, running

CPU, MEMORY = 8000, 32
SIZES = [(250, 1), (500, 1), (500, 2), (1000, 2), (1000, 4), (2000, 8)]
"""Millicores and GiB."""


class Scattered:
    def __init__(self, seed, packed=60, spared=40):
        dice, self.spared = random.Random(seed), spared
        self.names = [f"n{index:03}" for index in range(packed + spared)]
        self._used = {name: Counter() for name in self.names}
        sizes = sorted((size for _ in range(packed) for size in _a_full_node(dice)), reverse=True)
        homes = {}
        for size in sizes:
            while self._used[home := dice.choice(self.names)]["cpu"] + size[0] > CPU:
                pass
            self._used[home].update(cpu=size[0], memory=size[1])
            homes.setdefault((size, dice.randrange(max(packed // 6, 1))), []).append(home)
        self.nodes = [
            node(name, zone="abc"[index % 3], cpu=f"{CPU}m", memory=f"{MEMORY}Gi")
            for index, name in enumerate(self.names)
        ]
        self.apps = [
            (deployment(f"app{index}", len(nodes), cpu=f"{cpu}m", memory=f"{memory}Gi"), nodes)
            for index, (((cpu, memory), _), nodes) in enumerate(homes.items())
        ]

    @property
    def objects(self):
        return [*self.nodes, *(pod for app, nodes in self.apps for pod in running(app, *nodes))]

    def emptiest_first(self, source):
        """The plain way: add each node in turn if `simulate drain` still says yes."""
        order = sorted(self.names, key=lambda name: self._used[name]["cpu"])
        gone = order[: self.spared // 2]
        assert passes(gone, source)
        for name in order[len(gone) :]:
            if passes([*gone, name], source):
                gone.append(name)
        return gone


def passes(names, source):
    found = answer("simulate", "drain", *sorted(names), *source)
    return found["succeeds"] and not (found["preempted"] or found["scaleUp"])


def _a_full_node(dice):
    left = CPU
    while left:
        yield (size := dice.choice([each for each in SIZES if each[0] <= left]))
        left -= size[0]
