"""After any sequence of events the indexes answer as a naive scan does, and leave nothing behind."""

import gc
import os
from collections import Counter

import pytest

from extender.cluster.index import match_counts as matches
from extender.cluster.reservations import State
from extender.cluster.store import Cluster
from extender.model import labels, spec, toleration
from extender.model.kinds import KINDS, NAMESPACES, NODES, PODS
from extender.model.term import PodSelector, RawTerm, parse_term
from extender.util.codec import read_shape
from tests.lab import objects, random_objects
from tests.lab.objects import HOSTNAME, ZONE
from tests.lab.random_objects import NAMESPACE_LABELS, POD_LABELS, Dice
from tests.lab.records import record

SEEDS = range(int(os.environ.get("INDEX_SEEDS", "20")))
EVENTS = 250


@pytest.fixture(autouse=True)
def low_thresholds(monkeypatch):
    """So that a few pods are enough for tallies, slices, subtraction and the eviction of tallies."""
    for name, value in {
        "COUNT_ON_THE_SPOT": 2,
        "SUBTRACT_UP_TO": 5,
        "WARM_SLICE": 2,
        "MAX_TALLIES": 9,
    }.items():
        monkeypatch.setattr(matches, name, value)


class World:
    """Applies random events to a cluster, and keeps its own plain account of them."""

    def __init__(self, seed):
        self.dice = Dice(seed, affinity=1.5, fit=0.2)
        self.cluster = Cluster()
        self.pods, self.nodes, self.namespaces, self.reserved = {}, {}, {}, {}
        self.queries = [tuple(self.dice.some(self._selector, 2)) for _ in range(8)]
        self.warming = []

    def _selector(self):
        raw = read_shape(self.dice.term(), RawTerm)
        return parse_term(raw, "shop", self.dice.labels(POD_LABELS), "").selector

    def step(self):
        events = [self.put_pod] * 8 + [self.put_node, self.warm] * 3 + [self.put_namespace, self.reserve] * 2
        events += [self.delete_pod, self.delete_node, self.delete_namespace, self.release, self.put_budget]
        self.dice.choice([*events, self.cluster.occupancy.matches.drop_unused, self.borrow])()

    def put_pod(self):
        dice, number = self.dice, self.dice.randrange(30)
        made = dice.pod(f"p{number}", node=dice.choice([None, None, *dice.node_names]))
        made["metadata"] |= {
            "namespace": random_objects.NAMESPACES[number % 3],
            "uid": f"{number}-{dice.randrange(2)}",
        }
        made["metadata"] |= dice.labels({"deletionTimestamp": ["2030-01-01T00:00:00Z"]}, 0.1)
        made["status"] = dice.labels({"phase": ["Succeeded"], "nominatedNodeName": dice.node_names}, 0.15)
        pod = record(made)
        self.cluster.put(pod)
        known = self.pods.pop(pod.key, None)
        if pod.node or pod.finished or (known and known.uid != pod.uid):
            self.reserved.pop(pod.key, None)
        if not pod.finished:
            self.pods[pod.key] = pod

    def delete_pod(self):
        if self.pods:
            key = self.dice.choice(list(self.pods))
            self.cluster.delete(PODS, key)
            del self.pods[key]
            self.reserved.pop(key, None)

    def put_node(self):
        node = record(self.dice.node(self.dice.choice(self.dice.node_names)))
        self.cluster.put(node)
        self.nodes[node.key] = node.labels

    def delete_node(self):
        name = self.dice.choice(self.dice.node_names)
        self.cluster.delete(NODES, name)
        self.nodes.pop(name, None)

    def put_namespace(self):
        name = self.dice.choice(random_objects.NAMESPACES)
        self.namespaces[name] = self.dice.labels(NAMESPACE_LABELS)
        self.cluster.put(record(objects.namespace(name, self.namespaces[name])))

    def delete_namespace(self):
        name = self.dice.choice(random_objects.NAMESPACES)
        self.cluster.delete(NAMESPACES, name)
        self.namespaces.pop(name, None)

    def put_budget(self):
        name = f"b{self.dice.randrange(3)}"
        self.cluster.put(
            record(objects.disruption_budget(name, self.dice.labels(POD_LABELS, 0.3), namespace="shop"))
        )

    def reserve(self):
        if pending := [pod for pod in self.pods.values() if not pod.node]:
            pod, node = self.dice.choice(pending), self.dice.choice(self.dice.node_names)
            self.reserved[pod.key] = node, self.cluster.reserve(pod, node, State.BINDING, 0)

    def release(self):
        if self.reserved:
            self.cluster.release(self.reserved.pop(self.dice.choice(list(self.reserved)))[1])

    def warm(self):
        """Start a warm-up, or take one more slice of one, so that other events fall between slices."""
        if not self.warming or self.dice.chance(0.4):
            self.warming.append(self.cluster.occupancy.matches.warm(self.dice.choice(self.queries)))
        next(self.dice.choice(self.warming[-3:]), None)

    def borrow(self):
        """The context managers must put back exactly what they took."""
        stand_in = record(self.dice.node(self.dice.choice(self.dice.node_names)))
        with self.cluster.with_nodes([stand_in]):
            for pod in list(self.pods.values())[:1]:
                with self.cluster.without(pod):
                    self.cluster.occupancy.matches.count(self.dice.choice(self.queries), ZONE)

    def placed(self):
        where = ((pod, self.reserved.get(key, [pod.node])[0]) for key, pod in self.pods.items())
        return [(pod, node) for pod, node in where if node]

    def selects(self, selector: PodSelector, pod):
        namespace = self.namespaces.get(pod.namespace, {}) | {"kubernetes.io/metadata.name": pod.namespace}
        picks = selector.namespace_selector
        in_scope = pod.namespace in selector.namespaces or (picks is not None and picks.matches(namespace))
        return in_scope and selector.labels is not None and selector.labels.matches(pod.labels)

    def check(self):
        occupancy, placed = self.cluster.occupancy, self.placed()
        counted = [(pod, node) for pod, node in placed if node in self.nodes]
        for query in self.dice.sample(self.queries, 2):
            found = [(pod, node) for pod, node in counted if all(self.selects(each, pod) for each in query)]
            assert sorted(p.key for p in occupancy.matches.matching(query)) == sorted(p.key for p, _ in found)
            assert occupancy.matches.count(query, None) == dict(Counter(node for _, node in found))
            for key in (HOSTNAME, ZONE):
                domains = Counter(self.nodes[node][key] for _, node in found if key in self.nodes[node])
                assert occupancy.matches.count(query, key) == dict(domains)
        self._check_terms(counted, record(self.dice.pod("probe")))
        for name in self.dice.node_names:
            residents = [pod for pod, node in placed if node == name]
            assert occupancy.residents(name).keys() == {pod.uid for pod in residents}
            assert occupancy.used(name) == dict(sum((Counter(p.requests) for p in residents), Counter()))
        pending = [pod for key, pod in self.pods.items() if not pod.node and key not in self.reserved]
        assert occupancy.pending == {pod.uid: pod for pod in pending}
        nominated = {(node, pod) for node, pods in occupancy.nominees.items() for pod in pods}
        assert nominated == {(pod.nominated_node, pod) for pod in pending if pod.nominated_node}
        assert {p.key for p in occupancy.terminating} == {p.key for p, _ in counted if p.terminating}

    def _check_terms(self, counted, probe):
        indexes = {"repelling": "anti_affinity", "attracting": "affinity", "preferring": "preferences"}
        for index, field in indexes.items():
            expected = Counter(
                (term, self.nodes[node][term.topology_key])
                for pod, node in counted
                for term in getattr(pod.spec, field)
                if term.topology_key in self.nodes[node] and self.selects(term.selector, probe)
            )
            held = getattr(self.cluster.occupancy, index).selecting(probe)
            assert len(held) == len(set(held))
            assert {(h.term, domain): n for h in held for domain, n in h.domains.items()} == dict(expected)
        budgets = [b.key for b in self.cluster.budgets.values() if self.selects(b.selector, probe)]
        assert sorted(budget.key for budget in self.cluster.budgets_of(probe)) == sorted(budgets)


def leftovers(thing, path="cluster"):
    """The paths of all containers under an object that hold something."""
    if isinstance(thing, dict | set | list):
        return [path] if thing else []
    members = vars(thing).items() if hasattr(thing, "__dict__") else ()
    return [
        found
        for name, member in members
        if name != "_tables"
        for found in leftovers(member, f"{path}.{name}")
    ]


def interned():
    gc.collect()
    return [set(module._shared) for module in (labels, spec, toleration)]


def run(seed):
    world = World(seed)
    for _ in range(EVENTS):
        world.step()
        if world.dice.chance(0.15):  # seldom, since a count finishes the warm-up of its query
            world.check()
    world.check()
    return world.cluster


@pytest.mark.parametrize("seed", SEEDS)
def test_indexes_agree_with_a_scan_and_empty_out(seed):
    cluster = run(seed)
    assert leftovers(cluster)
    for kind in Dice(seed).sample(KINDS, len(KINDS)):
        for key in list(cluster.table(kind)):
            cluster.delete(kind, key)
    assert leftovers(cluster) == []


def test_interned_values_go_with_their_last_pod():
    before = interned()
    cluster = run(0)
    assert all(now - earlier for now, earlier in zip(interned()[:2], before, strict=False))
    for key in list(cluster.pods):
        cluster.delete(PODS, key)
    assert all(now <= earlier for now, earlier in zip(interned(), before, strict=True))
