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


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"runtimeClassName": "gone"}, "RuntimeClass gone does not exist"),
        ({"runtimeClassName": "kata", "nodeSelector": {"kata": "no"}}, "selects kata=yes, which conflicts"),
    ],
)
def test_a_missing_or_conflicting_class_refuses_every_node(spec, words):
    assert [words in refusal.message for refusal in refusals(**spec).values()] == [True] * 3
