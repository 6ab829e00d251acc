import pytest

from extender.config import RuntimeClassSettings, Settings
from extender.model.runtime_class import RuntimeClass
from extender.model.toleration import Toleration
from extender.scheduling.placement import OwnRules
from extender.scheduling.rules.runtime_class import caught_up_tolerations, merge_tolerations
from tests.lab.objects import node, pod, runtime_class, taint, toleration
from tests.lab.records import cluster_of, record

CLUSTER = [
    node("plain"),
    node("sandbox", {"kata": "yes"}, taints=[taint("kata")]),
    node("gpu", {"kata": "yes"}, taints=[taint("gpu")]),
    runtime_class("kata", nodeSelector={"kata": "yes"}, tolerations=[toleration("kata")]),
]


def refusals(*, live=True, **spec):
    settings = Settings(runtime_classes=RuntimeClassSettings(live))
    rules = OwnRules(record(pod("p", **spec)), cluster_of(*CLUSTER), settings)
    return rules.first_refusals(["plain", "sandbox", "gpu"])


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


def test_merging_drops_what_another_toleration_covers():
    brief, long = (Toleration("k", "Exists", "", "NoExecute", seconds) for seconds in (60, 600))
    other = Toleration("other", "Equal", "v", "")
    assert merge_tolerations([brief, other], [long, other]) == (other, long)


def lasting(seconds, operator="Exists", value=""):
    return Toleration("k", operator, value, "NoExecute", seconds)


@pytest.mark.parametrize(
    ("held", "offered", "expected"),
    [
        ([], [lasting(30), lasting(60, "Equal", "v")], [lasting(30), lasting(60, "Equal", "v")]),
        ([lasting(None)], [lasting(30)], [lasting(None)]),
        ([lasting(30)], [lasting(None)], [lasting(None)]),
        ([lasting(5, "Equal", "v")], [lasting(60)], [lasting(60, "Equal", "v"), lasting(60)]),
        ([lasting(90, "Equal", "v")], [lasting(60)], [lasting(90, "Equal", "v"), lasting(60)]),
        ([lasting(90, "Equal", "v")], [lasting(60, "", "v")], [lasting(90, "Equal", "v")]),
    ],
)
def test_catching_up_adds_what_is_missing_and_shortens_nothing(held, offered, expected):
    assert caught_up_tolerations(tuple(held), RuntimeClass("c", {}, tuple(offered), {})) == tuple(expected)
