"""Scores that changed after the releases that tests/e2e can run. The values are worked from the source."""

import pytest

from extender.config import Settings
from extender.scheduling.choice import scored
from extender.scheduling.rule import Cycle
from extender.scheduling.scores.balanced_allocation import BALANCED_ALLOCATION
from extender.scheduling.scores.storage_capacity import STORAGE_CAPACITY
from extender.util.steps import result_of
from tests.lab import volumes
from tests.lab.objects import ZONE, node, pod
from tests.lab.records import cluster_of, record


def cycle(version, asking, *others):
    nodes = [node(name, zone=name, memory="4Gi") for name in "ab"]
    for each in nodes:
        each["status"]["nodeInfo"] = {"kubeletVersion": version}
    return Cycle(record(asking), cluster_of(*nodes, *others), Settings())


@pytest.mark.parametrize(("version", "points"), [("v1.35.0", [87, 87]), ("v1.36.1", [81, 68])])
def test_from_1_36_balance_scores_what_the_pod_changes(version, points):
    judged = cycle(version, pod("p", cpu=1), pod("lopsided", node="a", memory="2Gi"))
    assert result_of(scored(BALANCED_ALLOCATION, judged, ["a", "b"])) == points


def test_from_1_37_a_new_volume_prefers_the_most_room():
    sizes = {"a": "2Gi", "b": "10Gi"}
    storage = [volumes.capacity(zone, "late", {ZONE: zone}, capacity=size) for zone, size in sizes.items()]
    storage += [volumes.counting_driver(), volumes.storage_class("late"), volumes.claim("data", "late")]
    before, after = (cycle(each, pod("p", claims=["data"]), *storage) for each in ("v1.36.1", "v1.37.0"))
    assert not STORAGE_CAPACITY.applies(before, ["a", "b"])
    assert result_of(scored(STORAGE_CAPACITY, after, ["a", "b"])) == [50, 90]
