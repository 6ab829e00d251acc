import pytest

from extender.config import parse_settings
from extender.model.migration import BETA_ZONE, EBS
from extender.simulate.scheduler import Simulation
from extender.util.errors import BadInput
from tests.lab import volumes
from tests.lab.flavors import GATE, flavor, gated, pool_node, resource_flavor
from tests.lab.objects import expression, node_affinity, pod, runtime_class, taint, toleration
from tests.lab.records import cluster_of, record

NODES = [pool_node("a1", "a", {"disk": "ssd"}, cpu=2), pool_node("b1", "b", {"disk": "ssd"}, cpu=8)]
CLASSES = [
    runtime_class("on-b", nodeSelector={"pool": "b"}),
    runtime_class("bold", tolerations=[toleration("t")]),
]


def choose(first=None, *others, live=True, **spec):
    config = {"flavors": [first or flavor("a"), flavor("b")], "runtimeClasses": {"live": live}}
    cluster = cluster_of(*NODES, *CLASSES, *others)
    return Simulation(cluster, parse_settings(config), now=0).place(record(gated("p", **spec))).flavor


@pytest.mark.parametrize(
    ("first", "spec"),
    [
        (flavor("a"), {"cpu": 2, "nodeSelector": {"pool": "a", "disk": "ssd"}}),
        (
            flavor("a", autoscaled=True),
            {"cpu": 99, "affinity": node_affinity([expression("other", "Exists")])},
        ),
        (
            flavor("a"),
            {"affinity": node_affinity([expression("pool", "In", "b")], [expression("disk", "Exists")])},
        ),
        (flavor("a", nodeTaints=[taint("t", effect="PreferNoSchedule")]), {}),
        (flavor("a", nodeTaints=[taint("t")]), {"runtimeClassName": "bold"}),
        (
            flavor("a", nodeTaints=[taint("t"), taint("u")], tolerations=[toleration("u")]),
            {"tolerations": [toleration("t")]},
        ),
        (flavor("a"), {"runtimeClassName": "on-b", "live": False}),
    ],
)
def test_the_first_flavor_that_suits_is_chosen(first, spec):
    choice = choose(first, **spec)
    assert (choice.flavor, choice.passed_over) == ("a", {})


@pytest.mark.parametrize("autoscaled", [False, True])
def test_a_migrated_volume_does_not_keep_a_pod_from_its_flavor(autoscaled):
    labels = {"topology.ebs.csi.aws.com/zone": "x"}
    data, disk = volumes.bound("data", on=(BETA_ZONE, "x"))
    migrated = pool_node("a1", "a", labels), volumes.csi_node("a1", 9, migrated=[EBS])
    first = flavor("a", autoscaled=autoscaled)
    assert choose(first, *migrated, data, volumes.in_tree(disk), claims=["data"]).flavor == "a"


@pytest.mark.parametrize(
    ("first", "spec", "reason"),
    [
        (flavor("a"), {"cpu": 3}, "insufficient cpu"),
        (flavor("a", autoscaled=True), {"nodeSelector": {"pool": "b"}}, "pool=a conflicts with pool=b"),
        (flavor("a", autoscaled=True), {"runtimeClassName": "on-b"}, "RuntimeClass on-b"),
        (
            flavor("a", autoscaled=True),
            {"affinity": node_affinity([expression("pool", "NotIn", "a")])},
            "affinity",
        ),
        (flavor("a", nodeTaints=[taint("t", "v", "NoExecute")]), {}, "t=v:NoExecute is not tolerated"),
        (flavor("a", nodeLabels={"pool": "z"}), {}, "no node has the labels pool=z"),
        ({"name": "a"}, {}, "no ResourceFlavor"),
    ],
)
def test_a_flavor_is_passed_over_with_its_reason(first, spec, reason):
    choice = choose(first, **spec)
    assert (choice.flavor, choice.node) == ("b", "b1")
    assert reason in choice.passed_over["a"]


@pytest.mark.parametrize("spec", [{"runtimeClassName": "gone"}, {"affinity": node_affinity([])}])
def test_a_pod_that_no_node_could_ever_take_is_not_given_to_the_autoscaler(spec):
    choice = choose(flavor("a", autoscaled=True), **spec)
    assert (choice.flavor, list(choice.passed_over)) == (None, ["a", "b"])


def test_the_released_pod_gains_only_what_it_lacks_and_keeps_its_own_time():
    brief = toleration("t", effect="NoExecute", tolerationSeconds=5)
    offered = [toleration("t", effect="NoExecute"), toleration("u", "v")]
    stored = resource_flavor("a", nodeLabels={"pool": "a"}, tolerations=offered)
    choice = choose({"name": "a"}, stored, other_gates=["x"], tolerations=[brief, toleration("u")])
    spec = choice.released.spec
    assert (spec.node_selector, spec.gates, choice.released.annotations) == (
        {"pool": "a"},
        ("x",),
        {GATE: "a"},
    )
    assert [(each.key, each.seconds) for each in spec.tolerations] == [("t", 5), ("u", None), ("t", None)]


def test_released_pods_count_against_room_and_other_pending_pods_do_not():
    placement = {"cpu": 2, "nodeSelector": {"pool": "a"}}
    assert choose(None, pod("earlier", annotations={GATE: "a"}, **placement), cpu=1).flavor == "b"
    assert choose(None, pod("earlier", **placement), cpu=1).flavor == "a"


@pytest.mark.parametrize(
    ("name", "generation", "spec", "left"),
    [
        ("a", 2, {}, "b"),
        ("a", None, {}, "b"),
        ("a", 1, {}, "a"),
        ("a", 2, {"schedulerName": "nobody"}, "a"),
        ("a", 2, {"nodeSelector": {"kubernetes.io/hostname": "a1"}}, "a"),
        ("b", 2, {}, "a"),
        ("unheard-of", 2, {}, "a"),
    ],
    ids=[
        "ours",
        "ours before 1.33",
        "copied",
        "other scheduler",
        "not narrowed",
        "other flavor",
        "no flavor",
    ],
)
def test_only_a_pod_that_we_could_have_released_takes_a_pools_room(name, generation, spec, left):
    spec = {"nodeSelector": {"pool": "a"}} | spec
    held = pod("held", annotations={GATE: name}, gates=["example.com/never"], cpu=2, **spec)
    held["metadata"]["generation"] = generation
    assert choose(None, held, cpu=1).flavor == left


def test_an_unknown_effect_is_an_error_that_names_the_field():
    with pytest.raises(BadInput, match=r"flavors\[0\].nodeTaints\[0\].effect"):
        choose(flavor("a", nodeTaints=[taint("t", effect="Sometimes")]))
