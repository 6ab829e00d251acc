"""After any events the store and its overlays answer as a naive scan does, and leave nothing behind."""

import gc
import os
from collections import Counter

import pytest

from extender.cluster.index import match_counts as matches
from extender.cluster.index.node_sets import NodeFilter
from extender.cluster.index.query import Sum
from extender.cluster.overlay import Overlay
from extender.cluster.reservations import Event
from extender.cluster.store import Store
from extender.model import labels, spec, toleration
from extender.model.kinds import BUDGETS, KINDS, NAMESPACES, NODES, PODS
from extender.model.term import PodSelector, RawTerm, parse_term
from extender.util.codec import read_shape
from tests.lab import objects, random_objects
from tests.lab.objects import HOSTNAME, ZONE
from tests.lab.random_objects import NAMESPACE_LABELS, NODE_LABELS, POD_LABELS, Dice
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
        self.cluster = Store()
        self.pods, self.nodes, self.namespaces, self.reserved = {}, {}, {}, {}
        self.queries = [tuple(self.dice.some(self._selector, 2)) for _ in range(8)]
        self.sum = Sum(
            tuple(self._selector() for _ in range(40)), tuple(self.dice.randint(-9, 9) for _ in range(40))
        )
        self.node_filters = [self._node_filter() for _ in range(4)]
        self.warming = []
        self.follower, self.supposed = Overlay(self.cluster), {}
        """An overlay that outlives changes, and by UID its own pods."""
        self.follower.follow_base()

    def _selector(self):
        raw = read_shape(self.dice.term(), RawTerm)
        return parse_term(raw, "shop", self.dice.labels(POD_LABELS), "").selector

    def _node_filter(self):
        own = record(Dice(self.dice.random(), fit=1.5).pod("p")).spec
        tolerations = self.dice.choice([None, own.tolerations])
        keys = frozenset(self.dice.labels(NODE_LABELS, 0.2))
        return NodeFilter(frozenset(own.node_selector.items()), keys, own.node_affinity, tolerations)

    def step(self):
        events = [self.put_pod] * 8 + [self.put_node, self.warm] * 3 + [self.put_namespace, self.reserve] * 2
        events += [self.delete_pod, self.delete_node, self.delete_namespace, self.release, self.put_budget]
        self.dice.choice([*events, self.cluster.drop_unused_tallies, self.suppose])()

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
        if pending := [pod for pod in self.pods.values() if not pod.node and pod.key not in self.reserved]:
            pod, node = self.dice.choice(pending), self.dice.choice(self.dice.node_names)
            self.reserved[pod.key] = node, self.cluster.reserve(pod, node, Event.BIND_SENT, 0)

    def release(self):
        if self.reserved:
            _, reservation = self.reserved.pop(self.dice.choice(list(self.reserved)))
            self.cluster.advance(reservation, Event.BIND_REFUSED, 0)

    def warm(self):
        """Start a warm-up, or take one more slice of one, so that other events fall between slices."""
        if not self.warming or self.dice.chance(0.4):
            self.warming.append(self.cluster.matches.warm(self.dice.choice([*self.queries, self.sum])))
            self.warming.append(self.cluster.node_sets.warm(self.dice.choice(self.node_filters)))
        next(self.dice.choice(self.warming[-3:]), None)

    def suppose(self):
        self._edit(self.follower, self.supposed)

    def _edit(self, overlay, own):
        dice = self.dice
        pod = dice.choice([*self.pods.values(), record(dice.pod(f"extra{dice.randrange(3)}"))])
        if dice.chance(0.2):
            overlay.restore(pod)
            own.pop(pod.uid, None)
        elif dice.chance(0.4):
            overlay.remove(pod)
            own[pod.uid] = None
        else:
            own[pod.uid] = pod.on(dice.choice(["", *dice.node_names]))
            overlay.add(own[pod.uid])

    def selects(self, selector: PodSelector, pod):
        namespace = self.namespaces.get(pod.namespace, {}) | {"kubernetes.io/metadata.name": pod.namespace}
        picks = selector.namespace_selector
        in_scope = pod.namespace in selector.namespaces or (picks is not None and picks.matches(namespace))
        return in_scope and selector.labels is not None and selector.labels.matches(pod.labels)

    def check(self):
        pods = {p.uid: p.on(self.reserved.get(key, [p.node])[0]) for key, p in self.pods.items()}
        self._check(self.cluster, pods, self.nodes)
        self._check(self.follower, pods | self.supposed, self.nodes)
        gone, changed = self.dice.sample(self.dice.node_names, 2)
        stand_in, own = record(self.dice.node(changed)), {}
        with_nodes = self.follower.fork()
        with_nodes.delete(NODES, gone)
        with_nodes.put(stand_in)
        nested = with_nodes.fork()
        for _ in range(4):
            self._edit(nested, own)
        nodes = {name: labels for name, labels in self.nodes.items() if name != gone}
        self._check(nested, pods | self.supposed | own, nodes | {changed: stand_in.labels})

    def _check(self, view, by_uid, nodes):
        pods = list(filter(None, by_uid.values()))
        counted = [pod for pod in pods if pod.node in nodes]
        for query in self.dice.sample(self.queries, 2):
            found = [pod for pod in counted if all(self.selects(each, pod) for each in query)]
            assert uids(view.matches.matching(query)) == uids(found)
            assert view.matches.count(query, None) == dict(Counter(pod.node for pod in found))
            for key in (HOSTNAME, ZONE):
                domains = Counter(nodes[pod.node][key] for pod in found if key in nodes[pod.node])
                assert view.matches.count(query, key) == dict(domains)
        weights = Counter()
        for selector, weight in zip(self.sum.selectors, self.sum.weights, strict=True):
            weights.update(
                {
                    n: weight * k
                    for n, k in Counter(p.node for p in counted if self.selects(selector, p)).items()
                }
            )
        assert view.matches.count(self.sum, None) == {node: total for node, total in weights.items() if total}
        wanted = self.dice.choice(self.node_filters)
        passing, kept = (
            [node for node in view.nodes.values() if passes(node, wanted)],
            view.node_sets.get(wanted),
        )
        assert kept.nodes == {node.key: node for node in passing}
        assert kept.domains(ZONE) == Counter(node.labels[ZONE] for node in passing if ZONE in node.labels)
        self._check_terms(view, counted, nodes, record(self.dice.pod("probe")))
        for name in self.dice.node_names:
            residents = [pod for pod in pods if pod.node == name]
            assert sorted(view.residents(name)) == uids(residents)
            assert view.used(name) == dict(sum((Counter(p.requests) for p in residents), Counter()))
            assert view.unrequested(name) == dict(sum((Counter(p.unrequested) for p in residents), Counter()))
        pending = [pod for pod in pods if not pod.node]
        assert uids(view.pending()) == uids(pending)
        nominated = {(node, pod.uid) for node, some in view.nominees().items() for pod in some}
        assert nominated == {(pod.nominated_node, pod.uid) for pod in pending if pod.nominated_node}
        assert view.priorities() == dict(Counter(pod.spec.priority for pod in pods if pod.node))

    def _check_terms(self, view, counted, nodes, probe):
        indexes = {"repelling": "anti_affinity", "attracting": "affinity", "preferring": "preferences"}
        for index, field in indexes.items():
            owned = [
                (t, pod)
                for pod in counted
                for t in getattr(pod.spec, field)
                if self.selects(t.selector, probe)
            ]
            expected = Counter(
                (t, nodes[p.node][t.topology_key]) for t, p in owned if t.topology_key in nodes[p.node]
            )
            terms = getattr(view, index)
            found = terms.selecting(probe)
            assert {(t, domain): n for t, counts in found.items() for domain, n in counts.items()} == dict(
                expected
            )
            assert {(t, pod.uid) for t in found for pod in terms.owners(t)} == {
                (t, pod.uid) for t, pod in owned
            }
            by_key = Counter()
            for key, counts in terms.domains_selecting(probe):
                by_key.update({(key, domain): n for domain, n in counts.items()})
            assert by_key == Counter((t.topology_key, domain) for t, domain in expected.elements())
        budgets = [b.key for b in view.table(BUDGETS).values() if self.selects(b.selector, probe)]
        assert sorted(budget.key for budget in view.budgets_of(probe)) == sorted(budgets)


def passes(node, wanted):
    def matches(term):
        named = all(each.matches({"metadata.name": node.key}) for each in term.fields)
        return (
            (term.expressions or term.fields)
            and named
            and all(r.matches(node.labels) for r in term.expressions)
        )

    return (
        wanted.labels <= node.labels.items()
        and wanted.keys <= node.labels.keys()
        and (wanted.affinity is None or any(map(matches, wanted.affinity.terms)))
        and (wanted.tolerations is None or not toleration.untolerated(node.taints, wanted.tolerations))
    )


def uids(pods):
    return sorted(pod.uid for pod in pods)


def leftovers(thing, path="cluster"):
    """The paths of all containers under an object that hold something."""
    if path.endswith("._covering"):  # an index for each kind
        return [found for kind, index in thing.items() for found in leftovers(index, f"{path}.{kind.name}")]
    if isinstance(thing, dict | set | list):
        return [path] if thing else []
    members = vars(thing).items() if hasattr(thing, "__dict__") else ()
    return [
        found
        for name, member in members
        if name not in ("_tables", "_listeners")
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
    for pod in filter(None, world.supposed.values()):
        world.follower.restore(pod)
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
    for kind in KINDS:
        for key in list(cluster.table(kind)):
            cluster.delete(kind, key)
    assert all(now <= earlier for now, earlier in zip(interned(), before, strict=True))
