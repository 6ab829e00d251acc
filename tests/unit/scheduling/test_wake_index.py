import pytest

from extender.config import Settings
from extender.model.kinds import CLAIMS, PODS
from extender.scheduling.wake_index import WaitingPods
from tests.lab import volumes
from tests.lab.objects import ZONE, node, pod, term, toleration
from tests.lab.records import cluster_of, put

DB = {"app": "db"}
READY = {"conditions": [{"type": "Ready", "status": "True"}]}
WAITING = {
    "large": {"cpu": 9},
    "daemon": {"cpu": 9, "tolerations": [toleration(None)]},
    "near": {"near": [term({"app": "cache"})]},
    "apart": {"apart": [term(DB, ZONE)]},
    "stateful": {"claims": ["data"]},
}


@pytest.mark.parametrize(
    ("change", "woken"),
    [
        (lambda cluster: put(cluster, node("new")), set(WAITING)),
        (lambda cluster: cluster.delete(PODS, "default/on-open"), set(WAITING)),
        (lambda cluster: cluster.delete(PODS, "default/on-cordoned"), {"daemon", "apart"}),
        (lambda cluster: put(cluster, pod("on-open", node="open", status=READY)), set()),
        (lambda cluster: put(cluster, pod("cache", {"app": "cache"}, node="open")), {"near"}),
        (lambda cluster: put(cluster, volumes.claim("data")), {"stateful"}),
        (lambda cluster: put(cluster, volumes.claim("other")), set()),
        (lambda cluster: cluster.set_read(CLAIMS, False), set(WAITING)),
        (lambda cluster: put(cluster, pod("large", cpu=1)), {"large"}),
    ],
)
def test_a_change_wakes_the_pods_that_it_could_help(change, woken):
    nodes = node("open", zone="a"), node("cordoned", zone="a", unschedulable=True)
    placed = pod("on-open", node="open"), pod("on-cordoned", DB, node="cordoned")
    cluster = cluster_of(*nodes, *placed, *(pod(name, **spec) for name, spec in WAITING.items()))
    waiting = WaitingPods(cluster, Settings())
    for each in cluster.pending():
        waiting.add(each)
    change(cluster)
    assert {name for name in WAITING if f"default/{name}" not in waiting} == woken
