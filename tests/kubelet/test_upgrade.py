"""From the previous release to this one and back, while pods are being created."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab import chart
from tests.lab.chart import NAME
from tests.lab.objects import pod
from tests.lab.real_cluster import container_status
from tests.lab.waiting import wait_for

pytestmark = pytest.mark.usefixtures("restricted_namespace")

LONGEST_WAIT = 20


def longest_wait_during(change, api, namespace):
    """In seconds, among a stream of pods, the last of which is created after `change` has ended."""
    waits, is_last = [], False
    with ThreadPoolExecutor(1) as pool:
        changing = pool.submit(change)
        while not is_last:
            is_last, name, started = changing.done(), f"web-{len(waits)}", time.monotonic()
            api.create(pod(name, namespace=namespace, schedulerName=NAME))
            wait_for(lambda name=name: api.node_of(name, namespace), timeout=90)
            waits.append(time.monotonic() - started)
            wait_for(lambda name=name: api.get("Pod", name, namespace)["status"]["phase"] == "Running")
            api.delete("Pod", name, namespace)
    changing.result()
    print(f"{len(waits)} pods; the longest wait was {max(waits):.1f} s")
    return max(waits)


def images(api):
    """Of the running extenders, without the registry that the runtime adds."""
    return {container_status(each, "extender")["image"].rpartition("/")[2] for each in api.list("Pod", NAME)}


@pytest.mark.timeout(600)
def test_pods_keep_starting_through_an_upgrade_and_a_rollback(cluster, api, shop, previous_release):
    def upgrade():
        cluster.deploy({}, "--reset-then-reuse-values")

    def roll_back():
        cluster.helm("rollback")
        cluster.wait_for_replicas()

    cluster.deploy({"mode": "full"}, checkout=previous_release)
    assert images(api) == {chart.image(previous_release)} != {chart.image()}

    assert longest_wait_during(upgrade, api, shop) < LONGEST_WAIT
    assert images(api) == {chart.image()}
    assert "full/filter" in api.get("ConfigMap", NAME, NAME)["data"]["scheduler.yaml"]

    assert longest_wait_during(roll_back, api, shop) < LONGEST_WAIT
    assert images(api) == {chart.image(previous_release)}
