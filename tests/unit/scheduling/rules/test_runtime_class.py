import pytest

from extender.config import RuntimeClassSettings, Settings
from tests.lab.objects import node, pod, runtime_class, taint, toleration
from tests.lab.records import cluster_of, refused_by_filter

CLUSTER = [
    node("plain"),
    node("sandbox", {"kata": "yes"}, taints=[taint("kata")]),
    node("gpu", {"kata": "yes"}, taints=[taint("gpu")]),
    runtime_class("kata", nodeSelector={"kata": "yes"}, tolerations=[toleration("kata")]),
]


def refusals(*, live=True, **spec):
    settings = Settings(runtime_classes=RuntimeClassSettings(live))
    return refused_by_filter(pod("p", **spec), cluster_of(*CLUSTER), ["plain", "sandbox", "gpu"], settings)


def test_the_live_class_adds_its_selector_and_tolerations():
    found = refusals(runtimeClassName="kata")
    assert {name: refusal.rule for name, refusal in found.items()} == {
        "plain": "runtimeClass",
        "gpu": "taints",
    }


def test_unless_live_only_what_the_pod_carries_counts():
    assert refusals(runtimeClassName="kata", live=False).keys() == {"sandbox", "gpu"}


def test_a_pod_without_a_class_is_left_to_the_scheduler():
    assert refusals(nodeSelector={"kata": "no"}) == {}


def test_a_missing_class_refuses_every_node():
    messages = [refusal.message for refusal in refusals(runtimeClassName="gone").values()]
    assert ["RuntimeClass gone does not exist" in each for each in messages] == [True] * 3


@pytest.mark.parametrize(
    ("edited", "passing"),
    [
        ({"pool": "new"}, {"old-1", "old-2"}),
        ({"pool": "new", "fast": "yes"}, {"old-1", "old-2"}),
        ({"tier": "new"}, {"old-1", "old-2"}),
        ({"pool": "old", "fast": "yes"}, {"old-2"}),
        ({"pool": "old", "awaited": "yes"}, set()),
    ],
    ids=["value", "value and key", "renamed key", "narrower", "no node yet"],
)
def test_the_pods_own_selector_stands_against_an_edit_that_contradicts_it(edited, passing):
    cluster = cluster_of(
        node("old-1", {"pool": "old"}),
        node("old-2", {"pool": "old", "fast": "yes"}),
        node("new", {"pool": "new", "tier": "new", "fast": "yes"}),
        runtime_class("kata", nodeSelector=edited),
    )
    stored = pod("p", runtimeClassName="kata", nodeSelector={"pool": "old"})
    stored["metadata"]["resourceVersion"] = "1"
    assert cluster.nodes.keys() - refused_by_filter(stored, cluster, list(cluster.nodes)).keys() == passing
