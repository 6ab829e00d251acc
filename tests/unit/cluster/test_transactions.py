"""Through any puts, deletes, forks, commits and drops, an overlay reads as a store given the same changes."""

import os
from collections import Counter

import pytest

from extender.cluster.debits import Debit
from extender.cluster.index import match_counts
from extender.cluster.index.node_sets import NodeFilter
from extender.cluster.overlay import Overlay
from extender.cluster.store import Store
from extender.cluster.view import KIND_OF
from extender.model import owner
from extender.model.autoscaler import Autoscaler
from extender.model.kinds import BUDGETS, NAMESPACES, NODES, PODS, SERVICES
from extender.model.membership import FinishedPod
from extender.model.term import RawTerm, parse_term
from extender.util.codec import read_shape
from extender.util.errors import IllegalStep
from tests.lab import devices, objects, pools, random_objects
from tests.lab.flavors import resource_flavor
from tests.lab.objects import HOSTNAME, ZONE
from tests.lab.random_objects import NAMESPACE_LABELS, POD_LABELS, Dice
from tests.lab.random_volumes import VolumeDice
from tests.lab.records import cluster_of, record

SEEDS = range(int(os.environ.get("INDEX_SEEDS", "12")))
STEPS = 90
KINDS = list(KIND_OF.values())


@pytest.fixture(autouse=True)
def tallies_for_few_pods(monkeypatch):
    monkeypatch.setattr(match_counts, "COUNT_ON_THE_SPOT", 2)


class Changes:
    """Draws changes, each a function that makes it to a store or to an overlay."""

    def __init__(self, seed):
        self.dice = dice = Dice(seed, affinity=1.5, fit=0.2)
        self.records = {}
        """By kind. Most keys have several versions."""
        for each in self._records(seed):
            self.records.setdefault(KIND_OF[type(each)], []).append(each)
        terms = [read_shape(dice.term(), RawTerm) for _ in range(6)]
        self.queries = [(parse_term(raw, "shop", dice.labels(POD_LABELS), "").selector,) for raw in terms]
        self.probes = [record(dice.pod("probe")) for _ in range(4)]

    def _records(self, seed):
        dice = self.dice
        for version in range(3):
            storage = VolumeDice(seed * 3 + version)
            storage.claim_names, storage.node_names = storage.claim_names[:6], dice.node_names
            yield from map(record, (*dice.surroundings(), *dice.services()[:3], *storage.surroundings()))
            yield from (self._pod(number) for number in range(16))
            yield from map(record, self._others(version))
            groups = (owner.ReplicaSet, owner.StatefulSet, owner.ReplicationController, owner.Deployment)
            groups += (owner.DaemonSet, owner.Job, owner.CronJob)
            yield from (group("shop/web", None, version) for group in groups)
            yield Autoscaler("shop/web", "Deployment shop/web", version, None)
            yield from map(record, self._devices(version))
            yield from map(record, self._pools(version))
            yield FinishedPod("shop/done", None, f"flavor-{version}")

    def _pools(self, version):
        yield pools.node_pool("general", weight=version)
        yield pools.node_claim(made := pools.launched("n1", cpu=version + 1))
        yield pools.autoscaler_status(pools.group("web", version))
        yield pools.autoscaler_event("karpenter", made, "Unconsolidatable", str(version))

    def _devices(self, version):
        nodes = self.dice.sample(self.dice.node_names, 2)
        yield devices.device_class(extendedResourceName=f"example.com/gpu-{version}")
        yield devices.claim_template("one", devices.asking(count=version + 1))
        yield objects.manifest(
            devices.VERSION, "DeviceTaintRule", "hot", spec={"taint": objects.taint("hot")}
        )
        for index, name in enumerate(nodes):
            yield devices.resource_slice(
                name, devices.gpus(2), name=f"s{index}", pool=nodes[0], generation=version
            )
            yield devices.holding((f"c{index}", name), "gpu-0")[1]

    def _others(self, version):
        dice = self.dice
        for name in "xy":
            yield objects.disruption_budget(name, dice.labels(POD_LABELS, 0.3), namespace="shop")
        yield objects.namespace(dice.choice(random_objects.NAMESPACES), dice.labels(NAMESPACE_LABELS))
        yield objects.quota("compute", {"pods": str(version)})
        yield objects.limit_range("sizes", {"type": "Container", "max": {"cpu": str(version + 1)}})
        yield resource_flavor("spot", nodeLabels={"pool": str(version)})
        yield objects.manifest(
            "storage.k8s.io/v1", "VolumeAttachment", "disk", spec={"nodeName": dice.choice(dice.node_names)}
        )
        pictured = dice.node(dice.choice(dice.node_names))
        pictured["status"]["images"] = [{"names": [f"app:{version % 2}"], "sizeBytes": 2**30}]
        yield pictured

    def _pod(self, number):
        dice = self.dice
        made = dice.pod(f"p{number}", node=dice.choice([None, *dice.node_names]))
        namespace = random_objects.NAMESPACES[number % 3]
        made["metadata"] |= {"namespace": namespace, "uid": f"{number}-{dice.randrange(2)}"}
        made["status"] = dice.labels({"phase": ["Succeeded"], "nominatedNodeName": dice.node_names}, 0.1)
        if dice.chance(0.3):
            made["spec"]["volumes"] = objects.pod_spec(claims=["data"])["volumes"]
        return record(made)

    def to_begin_with(self):
        chosen = [each for some in self.records.values() for each in some if self.dice.chance(0.5)]
        return [lambda view, each=each: view.put(each) for each in chosen]

    def draw(self):
        dice = self.dice
        kind = dice.choice([*KINDS, *[PODS, NODES, NAMESPACES] * 6, *[BUDGETS, SERVICES] * 2])
        chosen, read = dice.choice(self.records[kind]), dice.chance(0.5)
        if dice.chance(0.05):
            return lambda view: view.set_read(kind, read)
        if dice.chance(0.05):
            debits = [Debit(f"shop/{dice.choice('xy')}", dice.choice(self.records[PODS]), "urgent", "1", 0)]
            return lambda view: (view.debits.add if isinstance(view, Store) else view.add_debits)(debits)
        if dice.chance(0.3):
            return lambda view: view.delete(kind, chosen.key)
        return lambda view: view.put(chosen)

    def reading_of(self, view):
        """All that a view can be asked, in a form that compares."""
        names, topology = self.dice.node_names, view.topology
        pods, known = self.records[PODS], sorted(view.nodes)
        return {
            "tables": {kind.name: (len(view.table(kind)), dict(view.table(kind))) for kind in KINDS},
            "nodes": (dict(view.nodes), set(topology.names), dict(view.namespaces)),
            "domains": {key: dict(topology.domains(key)) for key in topology.label_keys()},
            "within": [topology.within(known, ZONE, {zone: None}) for zone in "ab"],
            "images": {name: pulled.nodes for name, pulled in topology.images.items()},
            "node sets": [
                (dict(found.nodes), dict(found.domains(ZONE)))
                for found in map(view.node_sets.get, (NodeFilter(), NodeFilter(frozenset({("pool", "a")}))))
            ],
            "current": [view.current(pod.key, pod.uid) for pod in pods],
            "loads": [
                (dict(view.residents(n)), dict(view.used(n)), dict(view.unrequested(n)), view.mounted(n))
                for n in names
            ],
            "pending": (set(view.pending()), {node: set(some) for node, some in view.nominees().items()}),
            "priorities": dict(view.priorities()),
            "claim users": [set(view.claim_users(f"{name}/data")) for name in random_objects.NAMESPACES],
            "matches": [
                (
                    set(view.matches.matching(q)),
                    [dict(view.matches.count(q, k)) for k in (None, HOSTNAME, ZONE)],
                )
                for q in self.queries
            ],
            "terms": [
                terms_selecting(probe, terms)
                for probe in self.probes
                for terms in (view.repelling, view.attracting, view.preferring, view.pending_repelling)
            ],
            "covering": [Counter(view.covering(kind, pod)) for kind in (SERVICES, BUDGETS) for pod in pods],
            "storage": [
                {key: set(keys) for key, keys in each.items()} for each in vars(view.storage).values()
            ],
            "unread": set(view.unread),
            "debits": {budget: dict(by_victim) for budget, by_victim in view.debits.items()},
        }


def terms_selecting(pod, terms):
    by_key = Counter()
    for key, counts in terms.domains_selecting(pod):
        by_key.update({(key, domain): count for domain, count in counts.items()})
    return by_key, {
        term: (dict(found), set(terms.owners(term))) for term, found in terms.selecting(pod).items()
    }


def store_after(changes):
    store = Store()
    for change in changes:
        change(store)
    return store


@pytest.mark.parametrize("seed", SEEDS)
def test_an_overlay_reads_as_a_store_given_the_same_changes(seed):
    changes = Changes(seed)
    dice, reading_of, initial = changes.dice, changes.reading_of, changes.to_begin_with()
    assert changes.records.keys() == set(KINDS)
    store = store_after(initial)
    untouched, root = reading_of(store), Overlay(store)
    follower = root.fork()
    follower.follow_base()
    supposed = record(dice.pod("supposed", node=dice.node_names[0]))
    follower.add(supposed)
    stack = [(root, list(initial))]
    """Each overlay is a fork of the one before, and comes with all the changes that it should show."""
    for _ in range(STEPS):
        overlay, made = stack[-1]
        action = dice.choice(["change"] * 10 + ["fork"] + ["commit", "drop"] * (len(stack) > 1))
        if action == "change":
            made.append(changes.draw())
            made[-1](overlay)
        elif action == "fork":
            stack.append((overlay.fork(), list(made)))
        else:
            stack.pop()
            if action == "commit":
                overlay.commit()
                stack[-1] = stack[-1][0], made
        if action in ("commit", "drop") or dice.chance(0.1):
            assert reading_of(stack[-1][0]) == reading_of(store_after(stack[-1][1]))
    for overlay, made in stack:
        assert reading_of(overlay) == reading_of(store_after(made))
    expected = Overlay(store_after(stack[0][1]))
    expected.add(supposed)
    assert reading_of(follower) == reading_of(expected)
    assert reading_of(store) == untouched


def test_a_commit_tells_the_listeners_of_its_base_and_empties_the_fork():
    base, heard = Overlay(cluster_of(objects.node("a"), objects.pod("old", node="a", cpu=1))), []
    for kind in (NODES, PODS):
        base.subscribe(kind, lambda before, after: heard.append((before and before.key, after and after.key)))
    fork = base.fork()
    fork.put(record(objects.node("a", zone="relabelled")))
    fork.add(record(objects.pod("new", node="a", cpu=1)))
    assert heard == []
    fork.commit()
    assert heard == [("a", "a"), (None, "default/new")]
    assert fork.used("a")["cpu"] == base.used("a")["cpu"] == 2000


def test_nothing_is_committed_to_the_store():
    store = cluster_of(objects.node("a"))
    overlay = Overlay(store)
    overlay.delete(NODES, "a")
    with pytest.raises(IllegalStep):
        overlay.commit()
    assert (list(store.nodes), list(overlay.nodes)) == (["a"], [])
