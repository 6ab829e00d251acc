"""A random cluster with little room, whose pods were put on nodes with no regard for their rules."""

import random
from collections import Counter
from typing import NamedTuple

from extender.model.staying import DO_NOT_DISRUPT
from extender.scheduling.rules.max_per_domain import MAX_PER_DOMAIN
from tests.lab import volumes
from tests.lab.objects import (
    HOSTNAME,
    ZONE,
    deployment,
    disruption_budget,
    expression,
    job,
    node,
    node_affinity,
    preferred,
    priority_class,
    running,
    runtime_class,
    spread,
    stateful_set,
    term,
)

FAST = "example.com/fast"
PLAIN_RULES = ("zones", "zones", "hosts", "apart", "apart", "shuns", "near", "fast", "")
RULES = (*PLAIN_RULES, "both", "capped", "sandboxed")
KINDS = {"web": deployment, "queue": stateful_set, "db": stateful_set, "batch": job}
"""A db has a disk in its zone."""


class Host(NamedTuple):
    zone: str
    cpu: int
    is_fast: bool


class App(NamedTuple):
    name: str
    kind: str
    cpu: int
    rule: str
    skew: int
    other: str
    """The app that it shuns, or must be near."""
    homes: tuple[str, ...] = ()
    budget: int | None = None
    """How many of its pods may be unavailable."""
    is_marked: bool = False
    is_important: bool = False
    grace: int = 30

    @property
    def may_move(self):
        return self.kind != "batch" and not self.is_marked and self.budget != 0


class DriftedCluster:
    def __init__(self, hosts, apps):
        self.hosts, self.apps = hosts, {app.name: app for app in apps}

    @classmethod
    def of(cls, seed, *, small=False):
        """A small one can be searched exhaustively."""
        dice, count = random.Random(seed), 3 if small else 6
        zones = "abc" + "".join(dice.choices("abc", k=dice.randint(1, 2) if small else dice.randint(3, 6)))
        fast = [True, *(dice.random() < 0.5 for _ in zones[1:])]
        names, apps = [f"n{index}" for index in range(len(zones))], []
        for number in range(count):
            kind = dice.choices(list(KINDS), (6, 2, 2, 1))[0]
            rule = dice.choice(PLAIN_RULES if small else RULES) if number else "zones"
            crowded = dice.sample(names, dice.randint(2, len(names) - 1))
            apps.append(
                App(
                    f"{kind}{number}",
                    kind,
                    dice.choice((1, 1, 2)),
                    rule,
                    dice.choice((1, 1, 2)),
                    dice.choice(apps).name if apps else "",
                    tuple(dice.choices(crowded, k=dice.randint(2, 4 if small else 7))),
                    None if kind == "batch" else dice.choice((None, None, 1, 1, 1, 2, 0)),
                    dice.random() < 0.1,
                    not small and dice.random() < 0.3,
                    dice.choice((0, 30, 30)),
                )
            )
        used = _cpu_used(apps)
        room = [max(used[name] + dice.choice((0, 1, 2, 3)), dice.choice((2, 4, 6))) for name in names]
        return cls(dict(zip(names, map(Host, zones, room, fast), strict=True)), apps)

    @property
    def most_room(self):
        used = _cpu_used(self.apps.values())
        return max(host.cpu - used[name] for name, host in self.hosts.items())

    @property
    def surroundings(self):
        nodes = [
            node(name, {FAST: "yes"} if host.is_fast else {}, zone=host.zone, cpu=host.cpu)
            for name, host in self.hosts.items()
        ]
        budgets = [
            disruption_budget(app.name, {"app": app.name}, maxUnavailable=app.budget)
            for app in self.apps.values()
            if app.budget is not None
        ]
        return [*nodes, *budgets, priority_class("important", 100), volumes.storage_class("late")]

    @property
    def sandbox(self):
        """The RuntimeClass as it was edited after the pods were made."""
        return runtime_class("sandbox", nodeSelector={FAST: "yes"})

    @property
    def objects(self):
        """As in a dump."""
        made = [*self.surroundings, self.sandbox]
        for app in self.apps.values():
            pods = running(workload := manifest_of(app), *app.homes)
            for each, home in zip(pods, app.homes, strict=True):
                each["spec"]["priority"] = 100 * app.is_important
                if app.kind == "db":
                    claim = f"data-{each['metadata']['name']}"
                    made += volumes.bound(claim, on=(ZONE, self.hosts[home].zone))
                    each["spec"]["volumes"] = [
                        {"name": "data", "persistentVolumeClaim": {"claimName": claim}}
                    ]
            made += [workload, *pods]
        return made


def _cpu_used(apps):
    return Counter(home for app in apps for home in app.homes * app.cpu)


def app_in(key):
    return key.rpartition("/")[2].partition("-")[0]


def manifest_of(app):
    own, other = {"app": app.name}, {"app": app.other}
    by_zone, by_host = (spread(own, key, skew=app.skew) for key in (ZONE, HOSTNAME))
    spec = {
        "zones": {"topologySpreadConstraints": [by_zone]},
        "hosts": {"topologySpreadConstraints": [by_host]},
        "both": {"topologySpreadConstraints": [by_zone, by_host]},
        "apart": {"apart": [term(own)]},
        "capped": {"apart": [preferred(term(own, ZONE))]},
        "shuns": {"apart": [term(other)]},
        "near": {"near": [term(other, ZONE)]},
        "fast": {"affinity": node_affinity([expression(FAST, "Exists")])},
        "sandboxed": {"runtimeClassName": "sandbox"},
        "": {},
    }[app.rule]
    spec |= {"templates": [volumes.claim("data", "late")]} if app.kind == "db" else {}
    spec |= {"priorityClassName": "important"} if app.is_important else {}
    made = KINDS[app.kind](
        app.name, len(app.homes), cpu=app.cpu, terminationGracePeriodSeconds=app.grace, **spec
    )
    marks = {DO_NOT_DISRUPT: "true"} if app.is_marked else {}
    made["spec"]["template"]["metadata"]["annotations"] = marks | (
        {MAX_PER_DOMAIN: "2"} if app.rule == "capped" else {}
    )
    return made
