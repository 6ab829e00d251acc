"""The bursts of the throughput benchmark, and how many rules a placement of one breaks.

Each is of fifty-replica ReplicaSets with a Service. The last three follow upstream's scheduler_perf, in that
all the burst's pods select each other.
"""

from collections import Counter

from extender.bench import synthetic
from tests.lab.objects import ZONE, pod_spec, preferred, spread, term

BURST = {"burst": "yes"}
SHAPES = {
    "anti-affinity": lambda own: {"apart": [term(own, matchLabelKeys=[synthetic.REVISION])]},
    "no rules": lambda own: {},
    "zone spread": lambda own: {"topologySpreadConstraints": [spread(own)]},
    "all repel": lambda own: {"apart": [term(BURST, namespaceSelector={})]},
    "all prefer": lambda own: {"near": [preferred(term(BURST, namespaceSelector={}), 1)]},
    "all spread": lambda own: {"topologySpreadConstraints": [spread(BURST, skew=5)]},
}


def burst_of(shape, size):
    pods = [synthetic.probe_manifest(index) for index in range(size)]
    for pod in pods:
        del pod["spec"]["affinity"]
        rules = pod_spec(**SHAPES[shape]({"app": pod["metadata"]["labels"]["app"]}))
        pod["spec"] = rules | pod["spec"]
        if shape == "all spread":  # spread counts within one namespace
            pod["metadata"]["namespace"] = "team-0"
    return pods


def owners_of(size):
    firsts = map(synthetic.probe_manifest, range(0, size, synthetic.PROBE_REPLICAS))
    return [each for pod in firsts for each in synthetic.app_manifests(pod)]


def broken_rules(shape, pods, placed):
    """The running pods repel only their own apps, so a burst can break no rule but its own."""
    nodes = {}
    for pod in pods:
        if node := placed.get(pod["metadata"]["name"]):
            nodes.setdefault("" if shape.startswith("all") else pod["metadata"]["labels"]["app"], []).append(
                node
            )
    if shape in ("anti-affinity", "all repel"):
        return sum(len(group) - len(set(group)) for group in nodes.values())
    if shape not in ("zone spread", "all spread"):
        return 0
    # Binds land out of order, so a burst that was cut short can look skewed by the few that were under way.
    limit = pods[0]["spec"]["topologySpreadConstraints"][0]["maxSkew"] + 2 * (len(placed) < len(pods))
    zones = [Counter(map(zone_of, group)) for group in nodes.values()]
    return sum(max(each.values()) - (min(each.values()) if len(each) == 3 else 0) > limit for each in zones)


def zone_of(node):
    return synthetic.node_manifest(int(node.rpartition("-")[2]))["metadata"]["labels"][ZONE]
