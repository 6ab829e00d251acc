"""A small cluster in which any list or map of an object can be grown, and all that we do with it.

Each growth adds `n` valid entries. They are chosen to keep the rules going to the end: the pod suits the node
"roomy", and only other pods are in its way elsewhere.
"""

import copy
from dataclasses import dataclass, field
from pathlib import Path

import orjson

import extender
from extender.config import parse_settings
from extender.controllers.context import Context
from extender.explain.audit import audit
from extender.explain.drift import drift
from extender.explain.verdict import judge
from extender.kube.listing import read_record
from extender.kube.patches import narrowing_patch
from extender.model.kinds import ALL_KINDS, PODS, RUNTIME_CLASSES
from extender.scheduling.choice import NodeChooser
from extender.scheduling.flavors.planner import FlavorPlanner
from extender.scheduling.live_class import caught_up_tolerations
from extender.scheduling.placement import triggers_of
from extender.scheduling.preemption.plan import plan_preemption
from extender.scheduling.wake_index import WakeIndex
from extender.server import wire
from extender.server.service import VerbService
from extender.server.verbs.bind import bind
from extender.server.verbs.filter import filter_nodes
from extender.server.verbs.preempt import preempt
from extender.server.verbs.prioritize import prioritize
from extender.util.codec import Raw
from extender.util.steps import result_of
from tests.lab import objects, volumes
from tests.lab.flavors import GATE, flavor
from tests.lab.objects import HOSTNAME, IMAGE, ZONE, expression, preferred, spread, taint, term, toleration
from tests.lab.records import admitted, cluster_of

SOURCE = str(Path(extender.__file__).parent)
WEB, DB = {"app": "web"}, {"app": "db"}
NODES = ["roomy", "taken", "promised"]
SETTINGS = parse_settings({"flavors": [flavor("a", tolerations=[toleration("a")], roomByPreemption=True)]})
_KINDS = {kind.name: kind for kind in ALL_KINDS}


@dataclass
class Parts:
    """What the objects are made from. The pod is there four times: new, running, nominated and gated."""

    pod: dict = field(default_factory=dict)
    """Arguments for `objects.pod`."""
    labels: dict = field(default_factory=dict)
    metadata: dict = field(default_factory=dict)
    status: dict = field(default_factory=dict)
    node: dict = field(default_factory=dict)
    runtime_class: dict = field(default_factory=dict)
    claim: dict = field(default_factory=dict)
    budget: dict = field(default_factory=dict)
    service: dict = field(default_factory=dict)


def add(target, **more):
    for name, value in more.items():
        target[name] = (
            target.get(name, type(value)()) | value
            if isinstance(value, dict)
            else [*target.get(name, ()), *value]
        )


def names(prefix, n):
    return [f"{prefix}{index}" for index in range(n)]


def pairs(prefix, n, value="v"):
    return dict.fromkeys(names(prefix, n), value)


def absent(n):
    return [expression(key, "DoesNotExist") for key in names("absent", n)]


def container(name, amounts=None, **fields):
    amounts = amounts or {"cpu": "1m"}
    return {"name": name, "image": IMAGE, "resources": {"requests": amounts, "limits": amounts}, **fields}


def sidecar(name, amounts=None, **fields):
    return container(name, amounts, restartPolicy="Always", **fields)


def resources(p, n):
    p.pod["initContainers"] = [sidecar("wide", pairs("x.io/r", n, "1")), *p.pod.get("initContainers", ())]
    add(p.node, resources=pairs("x.io/r", n, "1"))


def resized(p, n):
    add(p.pod, containers=[container(name) for name in names("resized", n)])
    add(p.status, containerStatuses=[container(name, {"cpu": "2m"}) for name in names("resized", n)])


def huge_pages(p, n):
    sizes = {f"hugepages-{size}Ki": "0" for size in range(1, n + 1)}
    p.pod["resources"] = {"requests": sizes, "limits": sizes}
    p.status |= {"resources": {"requests": sizes | {"cpu": "1"}}, "allocatedResources": sizes}


def ports(p, n):
    numbers = [{"containerPort": 1, "hostPort": 1 + index % 65_000} for index in range(n)]
    add(p.pod, containers=[container("ports", ports=numbers)])


def addresses(p, n):
    each = [{"containerPort": 1, "hostPort": 65_535, "hostIP": f"fd00::{index:x}"} for index in range(n)]
    add(p.pod, containers=[container("addresses", ports=each)])


def node_terms(p, n):
    terms = [[expression(key, "Exists")] for key in names("absent", n)]
    required = objects.node_affinity(*terms, [expression(ZONE, "In", *names("z", n), "z"), *absent(n)])
    add(p.pod.setdefault("affinity", {}), nodeAffinity=required["nodeAffinity"])


def node_preferences(p, n):
    wishes = [{"weight": 1, "preference": {"matchExpressions": [each]}} for each in absent(n)]
    add(
        p.pod.setdefault("affinity", {}),
        nodeAffinity={"preferredDuringSchedulingIgnoredDuringExecution": wishes},
    )


def label_keys(p, n):
    p.labels |= pairs("own", n)
    keyed = {"matchLabelKeys": names("own", n), "mismatchLabelKeys": names("other", n)}
    add(p.pod, apart=[term(WEB, expressions=absent(n), **keyed)])


def domains(p, n):
    """Topology keys in which each node is alone."""
    add(p.node, own_labels=pairs("domain", n))
    return names("domain", n)


def terms(side, labels, wrap=lambda each: each):
    def grow(p, n):
        each = zip(domains(p, n), absent(n), strict=True)
        add(p.pod, **{side: [wrap(term(labels, key, expressions=[unique])) for key, unique in each]})

    return grow


def constraints(hard):
    def grow(p, n):
        add(
            p.pod,
            topologySpreadConstraints=[
                spread(WEB, key, hard=hard, nodeTaintsPolicy="Honor") for key in domains(p, n)
            ],
        )

    return grow


def node_selector(p, n):
    add(p.pod, nodeSelector=pairs("selected", n))
    add(p.node, labels=pairs("selected", n))


def taints(p, n):
    add(
        p.node,
        taints=[
            *map(taint, names("t", n)),
            *(taint(key, effect="PreferNoSchedule") for key in names("s", n)),
        ],
    )
    add(p.pod, tolerations=list(map(toleration, names("t", n))))


def timed_tolerations(p, n):
    timed = [
        toleration(key, effect="NoExecute", tolerationSeconds=index)
        for index in range(n)
        for key in ("t", None)
    ]
    add(p.pod, tolerations=timed)


def class_tolerations(p, n):
    for target, seconds in ((p.pod, 1), (p.runtime_class, 2)):
        add(
            target,
            tolerations=[
                toleration("c", value, "NoExecute", tolerationSeconds=seconds) for value in names("v", n)
            ],
        )


def class_selector(p, n):
    add(p.runtime_class, nodeSelector=pairs("class", n))
    add(p.node, labels=pairs("class", n))


def disks(p, n):
    add(p.pod, volumes=[{"name": name, "gcePersistentDisk": {"pdName": name}} for name in names("disk", n)])


def monitors(p, n):
    add(p.pod, volumes=[{"name": "rbd", "rbd": {"monitors": names("m", n), "image": "i" * 8 * n}}])


def claims(p, n):
    p.claim["more"] = names("claim", n)


def service(p, n):
    p.labels |= pairs("served", n)
    p.service |= pairs("served", n)


def owners(p, n):
    add(p.metadata, ownerReferences=[{"kind": "A", "name": name, "uid": name} for name in names("o", n)])


GROWTHS = {
    "labels": lambda p, n: p.labels.update(pairs("label", n)),
    "annotations": lambda p, n: add(p.metadata, annotations=pairs("kube-extender.dev/a", n)),
    "owners": owners,
    "conditions": lambda p, n: add(p.status, conditions=[{"type": name} for name in names("c", n)]),
    "containers": lambda p, n: add(p.pod, containers=list(map(container, names("c", n)))),
    "init containers": lambda p, n: add(p.pod, initContainers=list(map(container, names("i", n)))),
    "sidecars": lambda p, n: add(p.pod, initContainers=list(map(sidecar, names("s", n)))),
    "resources": resources,
    "resized containers": resized,
    "pod-level resources": huge_pages,
    "host ports": ports,
    "host addresses": addresses,
    "gates": lambda p, n: p.pod.update(gates=names("x.io/g", n)),
    "node selector": node_selector,
    "node affinity": node_terms,
    "node preferences": node_preferences,
    "label keys": label_keys,
    "values": lambda p, n: add(
        p.pod, apart=[term({}, expressions=[expression("app", "In", *names("v", n), "web")])]
    ),
    "namespaces": lambda p, n: add(p.pod, apart=[term(WEB, namespaces=[*names("n", n), "default"])]),
    "namespace selector": lambda p, n: add(
        p.pod, apart=[term(WEB, namespaceSelector={"matchExpressions": absent(n)})]
    ),
    "affinity terms": terms("near", DB),
    "anti-affinity terms": terms("apart", WEB),
    "preferred terms": terms("apart", WEB, preferred),
    "hard spread": constraints(hard=True),
    "soft spread": constraints(hard=False),
    "taints": taints,
    "timed tolerations": timed_tolerations,
    "class tolerations": class_tolerations,
    "class selector": class_selector,
    "disks": disks,
    "monitors": monitors,
    "claims": claims,
    "claim selector": lambda p, n: p.claim.update(selector={"matchExpressions": absent(n)}),
    "budget selector": lambda p, n: p.budget.update(expressions=absent(n)),
    "disrupted pods": lambda p, n: p.budget.update(disrupted=pairs("p", n, "2026-01-01T00:00:00Z")),
    "Service selector": service,
}


def grown(growths, n):
    """The objects of the cluster, and the new pod."""
    parts = Parts(pod={"containers": [container("main")], "apart": [term(WEB)], "runtimeClassName": "box"})
    for name in growths:
        GROWTHS[name](parts, n)
    gates, more_claims = parts.pod.pop("gates", ()), parts.claim.pop("more", ())
    used = ("free", *more_claims)
    add(parts.pod, volumes=[{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in used])

    def pod(name, priority, *, status=(), **spec):
        made = objects.pod(
            name,
            WEB | parts.labels,
            uid=name,
            priority=priority,
            status=parts.status | dict(status),
            **copy.deepcopy(parts.pod),
            **spec,
        )
        made["metadata"] |= parts.metadata | {"resourceVersion": "1"}
        return made

    def node(name):
        labels = {
            "pool": "a",
            **parts.node.get("labels", {}),
            **dict.fromkeys(parts.node.get("own_labels", ()), name),
        }
        return objects.node(
            name,
            labels,
            zone="z",
            cpu=1000,
            resources=parts.node.get("resources"),
            taints=parts.node.get("taints"),
        )

    budget = objects.disruption_budget(
        "web", WEB, status={"disruptionsAllowed": 1, "disruptedPods": parts.budget.get("disrupted")}
    )
    budget["spec"]["selector"]["matchExpressions"] = parts.budget.get("expressions")
    cluster = [
        *map(node, NODES),
        *(volumes.csi_node(name, 1_000_000) for name in NODES),
        objects.namespace("default"),
        objects.priority_class("high", 10, globalDefault=True),
        objects.runtime_class("box", **parts.runtime_class),
        objects.service("web", WEB | parts.service),
        budget,
        volumes.storage_class("local", volumes.NO_PROVISIONER),
        volumes.claim("free", "local", **parts.claim),
        *(volumes.volume(name, "local", on=(HOSTNAME, name)) for name in NODES),
        *(each for name in more_claims for each in volumes.bound(name)),
        *(objects.pod(f"db-{name}", DB, node=name, priority=100) for name in NODES),
        pod("running", 0, node="taken"),
        pod("nominated", 10, status={"nominatedNodeName": "promised"}),
        pod("gated", 10, gates=[*gates, GATE]),
    ]
    return cluster, pod("new", 10)


async def exercise(cluster, new):
    """Takes the objects through parsing, the store, the verbs, the controllers' engine and `explain`."""
    store = cluster_of()
    service = VerbService(Context.of_snapshot(store, SETTINGS))
    planner = FlavorPlanner(store, SETTINGS)
    for each in (*cluster, new):
        store.put(read_record(_KINDS[each["kind"]], Raw(orjson.dumps(each))))
    pod, running = store.pods["default/new"], store.pods["default/running"]

    [release] = [each for each in planner.plan(0) if each]
    narrowing_patch(release.pod, release.choice.released.spec)
    caught_up_tolerations(pod.spec.tolerations, store.table(RUNTIME_CLASSES)["box"])
    wakes = WakeIndex(store.namespaces)
    wakes.add(pod, triggers_of(pod, store, SETTINGS))
    assert "new" in set(wakes.helped_by_departure(running))
    assert result_of(NodeChooser(store, SETTINGS).choose(pod)).node == "roomy"
    assert result_of(plan_preemption(pod, store, SETTINGS, 0, NODES)).best.victims == [running]
    assert list(judge(pod, store, SETTINGS).scores) == ["roomy"]
    admitted(new, store)
    audit(store, SETTINGS)
    drift(store, SETTINGS)

    for in_mode in (service, service.in_full_mode()):
        for offered, passing in ((NODES[1:], []), (NODES, ["roomy"])):
            request = await wire.read_nodes_request(orjson.dumps({"Pod": new, "NodeNames": offered}))
            assert (await filter_nodes(in_mode, request))["NodeNames"] == passing
        await prioritize(in_mode, request)
    offer = {"Pod": new, "NodeNameToMetaVictims": {"taken": {"Pods": [{"UID": "running"}]}}}
    await preempt(in_mode, await wire.read_preempt_request(orjson.dumps(offer)))
    await bind(in_mode, wire.BindRequest("default/new", "new", "roomy"))
    for key in list(store.pods):
        store.delete(PODS, key)
