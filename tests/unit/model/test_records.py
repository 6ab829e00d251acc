"""The smaller kinds: nodes, tolerations, classes, budgets, flavors."""

import pytest

from extender.config import kinds_needed, parse_settings
from extender.model.kinds import FLAVORS
from extender.model.priority_class import MINIMUM_PRIORITY, TOLERATION_SECONDS, PreemptionToleration
from extender.model.toleration import Taint, Toleration, untolerated
from extender.util.text import printable, quoted
from tests.lab.objects import disruption_budget, namespace, node, priority_class, taint
from tests.lab.records import record


def test_capacity_stands_in_for_allocatable():
    document = node("n1", cpu=2)
    del document["status"]["allocatable"]
    assert record(document).allocatable["cpu"] == 2000


def test_a_namespace_always_carries_its_name():
    assert record(namespace("shop")).labels == {"kubernetes.io/metadata.name": "shop"}


@pytest.mark.parametrize(
    ("fields", "tolerates"),
    [
        (("gpu", "", "5", ""), True),
        (("gpu", "Equal", "", ""), False),
        (("gpu", "Exists", "", "NoSchedule"), True),
        (("gpu", "Exists", "", "NoExecute"), False),
        (("spot", "Exists", "", ""), False),
        (("", "Exists", "", ""), True),
        (("gpu", "Gt", "4", ""), True),
        (("gpu", "Lt", "5", ""), False),
    ],
)
def test_tolerations(fields, tolerates):
    assert Toleration(*fields).tolerates(Taint("gpu", "5", "NoSchedule")) is tolerates


def test_prefer_no_schedule_keeps_nobody_out():
    hard = Taint("b", "", "NoExecute")
    assert untolerated([Taint("a", "", "PreferNoSchedule"), hard], ()) == hard


@pytest.mark.parametrize(
    ("annotations", "toleration"),
    [
        ({}, None),
        ({TOLERATION_SECONDS: "-1"}, PreemptionToleration(11, -1)),
        ({MINIMUM_PRIORITY: "500"}, PreemptionToleration(500, 0)),
    ],
)
def test_preemption_toleration_defaults(annotations, toleration):
    assert record(priority_class("c", 10, annotations=annotations)).toleration == toleration


@pytest.mark.parametrize("value", ["1e3", str(2**31)])
def test_a_bad_annotation_voids_the_protection_with_a_warning(value):
    parsed = record(priority_class("c", 10, annotations={MINIMUM_PRIORITY: value, TOLERATION_SECONDS: "-1"}))
    assert parsed.toleration is None
    assert value in parsed.warning


def test_a_budget_knows_when_its_status_is_behind():
    document = disruption_budget("b", {}, status={"disruptionsAllowed": 2, "observedGeneration": 1})
    document["metadata"]["generation"] = 1
    assert (record(document).allowed, record(document).outdated) == (2, False)
    document["metadata"]["generation"] = 2
    assert record(document).outdated


def test_resource_flavors_are_read_only_if_one_is_named_alone():
    assert FLAVORS not in kinds_needed(parse_settings({"flavors": [{"name": "a", "nodeLabels": {}}]}))
    assert FLAVORS in kinds_needed(parse_settings({"flavors": [{"name": "a"}]}))
    spec = {"nodeTaints": [taint("spot")]}
    flavor = record({"kind": "ResourceFlavor", "metadata": {"name": "a"}, "spec": spec})
    assert flavor.taints == (Taint("spot", "", "NoSchedule"),)


def test_text_cannot_act_on_a_terminal():
    assert printable("é\x1b[2J\n\u202e") == "é\\x1b[2J\\n\\u202e"
    assert len(quoted("x" * 500)) == 80
