"""The bursts of the throughput benchmark, and how many rules a placement of one breaks.

Every workload is a ReplicaSet with a Service. The "all" bursts follow upstream's scheduler_perf, in that all
the burst's pods select each other.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import NamedTuple

from extender.bench import synthetic
from extender.model.spec import REQUIRED
from tests.benchmarks.burst import BURST
from tests.benchmarks.cluster import LARGE_IMAGE, SCARCE_LABEL
from tests.lab.objects import HOSTNAME, ZONE, expression, pod_spec, preferred, preferred_nodes, spread, term

AVOIDED_NAMESPACES = [f"team-{number}" for number in range(5)]


class Shape(NamedTuple):
    spec: Callable
    """Arguments of `pod_spec`, from the labels that select the workload, and its number."""
    replicas: int = synthetic.PROBE_REPLICAS
    first_workload: int = 0
    pods_per_node: float = 100
    """The most that the burst may have."""
    enforced: str | None = None
    """The topology over which a rule spreads the pods, so that no scheduler can do better or worse."""
    has_rules: bool = True
    satisfied: Callable | None = None
    """Whether a pod has what it prefers, from the cluster, its node and its workload's pods there."""


def _apart(own, _):
    return {"apart": [term(own, matchLabelKeys=[synthetic.REVISION])]}


def _rather_apart(own, _):
    """Default spread alone would part the replicas, so they avoid some of the running pods too."""
    running = term(None, expressions=[expression("burst", "DoesNotExist")], namespaces=AVOIDED_NAMESPACES)
    return {"apart": [preferred(term(own)), preferred(running)]}


def _group(number):
    """Shared by the workloads of one namespace."""
    return {"group": f"group-{number % synthetic.NAMESPACES}"}


def _different(own, number):
    group = _group(number)
    rules = [
        {},
        {"apart": [term(group), term(own, ZONE)]},
        {"topologySpreadConstraints": [spread(group)]},
        {"near": [preferred(term({"app": f"app-{number % synthetic.NAMESPACES}"}, ZONE), 1 + number % 97)]},
        {"nodeSelector": {ZONE: f"zone-{number % 3}"}, "apart": [preferred(term(group))]},
    ]
    return {"cpu": f"{50 + number % 451}m", "memory": f"{64 + number % 997}Mi", **rules[number % len(rules)]}


SHAPES = {
    "anti-affinity": Shape(_apart, enforced=HOSTNAME),
    "no rules": Shape(lambda *_: {}, has_rules=False),
    "zone spread": Shape(lambda own, _: {"topologySpreadConstraints": [spread(own)]}, enforced=ZONE),
    "three replicas": Shape(_apart, replicas=3, first_workload=10_000, enforced=HOSTNAME),
    "all different": Shape(_different, replicas=1, first_workload=20_000),
    "scarce label": Shape(
        # Three fit on a node, so the labelled nodes can take six pods in ten.
        lambda *_: {"cpu": 8, "affinity": preferred_nodes(expression(SCARCE_LABEL, "Exists"))},
        pods_per_node=0.1,
        has_rules=False,
        satisfied=lambda cluster, node, _: SCARCE_LABEL in cluster.nodes[node]["metadata"]["labels"],
    ),
    "preferred anti-affinity": Shape(
        _rather_apart,
        pods_per_node=0.3,
        has_rules=False,
        satisfied=lambda cluster, node, replicas: (
            replicas == 1 and cluster.namespaces_on[node].isdisjoint(AVOIDED_NAMESPACES)
        ),
    ),
    "cached image": Shape(
        lambda *_: {"image": LARGE_IMAGE},
        pods_per_node=0.3,
        has_rules=False,
        satisfied=lambda cluster, node, _: "images" in cluster.nodes[node]["status"],
    ),
    "all repel": Shape(
        lambda *_: {"apart": [term(BURST, namespaceSelector={})]}, pods_per_node=1, enforced=HOSTNAME
    ),
    "all spread": Shape(lambda *_: {"topologySpreadConstraints": [spread(BURST, skew=5)]}),
}


def burst_of(name, size):
    shape, pods = SHAPES[name], []
    for index in range(size):
        number, replica = shape.first_workload + index // shape.replicas, index % shape.replicas
        pod = synthetic.probe_manifest(number * synthetic.PROBE_REPLICAS + replica)
        labels, container = pod["metadata"]["labels"], pod["spec"]["containers"][0]
        spec = container["resources"]["requests"] | shape.spec({"app": labels["app"]}, number)
        image = spec.pop("image", container["image"])
        pod["spec"] = pod_spec(**spec)
        pod["spec"]["containers"][0]["image"] = image
        if name == "all different":
            labels |= _group(number)
        if name == "all spread":  # spread counts within one namespace
            pod["metadata"]["namespace"] = "team-0"
        pods.append(pod)
    return pods


def broken_rules(cluster, turn):
    """The running pods repel only their own apps, so a burst can break no rule but its own."""
    apart, spread_out, broken = defaultdict(list), defaultdict(list), 0
    for pod in turn.pods:
        spec, node = pod["spec"], turn.placed.get(pod["metadata"]["name"])
        labels = cluster.nodes[node]["metadata"]["labels"] if node else {}
        for rule in spec.get("topologySpreadConstraints", ()):
            spread_out[str(rule["labelSelector"]), rule["maxSkew"]].append(labels.get(ZONE))
        if node:
            broken += not spec.get("nodeSelector", {}).items() <= labels.items()
            for rule in spec.get("affinity", {}).get("podAntiAffinity", {}).get(REQUIRED, ()):
                apart[str(rule["labelSelector"])].append(labels[rule["topologyKey"]])
    broken += sum(len(domains) - len(set(domains)) for domains in apart.values())
    # Bindings land out of order, so a group that was cut short can look skewed.
    return broken + sum(
        zone_skew(zones) > limit for (_, limit), zones in spread_out.items() if None not in zones
    )


def zone_skew(zones):
    counts = Counter(zones).values()
    return max(counts) - (min(counts) if len(counts) == 3 else 0)
