"""The flavor planner, driven as the watch and the API server would."""

import itertools

from msgspec.structs import replace

from extender.config import parse_settings
from extender.model.kinds import PODS
from extender.scheduling.flavors.planner import FlavorPlanner
from tests.lab.flavors import GATE, flavor
from tests.lab.records import cluster_of, record


class World:
    def __init__(self, *objects, flavors=None, **settings):
        self.cluster = cluster_of()
        self.settings = parse_settings({"flavors": flavors or [flavor("a"), flavor("b")], **settings})
        self.versions = itertools.count(1)
        self.told, self.now = [], 0
        self.restart()
        self.put(*objects)

    def restart(self):
        self.planner = FlavorPlanner(self.cluster, self.settings)

    def put(self, *objects):
        for each in objects:
            each["metadata"]["resourceVersion"] = str(next(self.versions))
            self.cluster.put(record(each))

    def update(self, name, **fields):
        self.cluster.put(
            replace(self.cluster.pods[f"default/{name}"], version=str(next(self.versions)), **fields)
        )

    def delete(self, name):
        self.cluster.delete(PODS, f"default/{name}")

    def run(self, *, patch=True, reconsider=True):
        """The pods released, in order, with their flavors."""
        chosen = {}
        if reconsider and self.planner.rounds.outdated:
            self.planner.rounds.call()
        for action in self.planner.plan(self.now):
            if action and (released := action.choice.released):
                chosen[released.name] = released.annotations[GATE]
                if patch:
                    self.update(released.name, spec=released.spec, annotations=released.annotations)
            elif action:
                problem = action.choice.problem
                self.told.append((action.pod.name, problem.message if problem else action.choice.reasons))
        return chosen
