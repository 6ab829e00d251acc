"""The reasons, what evictions cure, and what is unchecked. tests/e2e compares the verdicts with stock's."""

import pytest

from extender.config import Settings
from extender.explain.verdict import judge
from extender.model.kinds import CAPACITIES, CLAIMS, CSI_NODES, STORAGE_CLASSES, VOLUMES
from extender.model.migration import EBS as EBS_PLUGIN
from extender.model.migration import MIGRATED_DRIVERS
from extender.simulate.scheduler import Simulation
from tests.lab.objects import HOSTNAME, ZONE, node, pod
from tests.lab.records import cluster_of, record
from tests.lab.volumes import (
    NO_PROVISIONER,
    attachment,
    bound,
    capacity,
    claim,
    counting_driver,
    csi_node,
    in_tree,
    storage_class,
    volume,
)

NODES = [node("a", zone="x"), node("b", zone="y")]
LATE, LOCAL = storage_class("late"), storage_class("local", NO_PROVISIONER)
EBS = [{"name": "disk", "awsElasticBlockStore": {"volumeID": "vol-1"}}]


def verdict(*objects, unread=(), **spec):
    cluster, asking = (
        cluster_of(*NODES, *objects, unread=unread),
        record(pod("p", **({"claims": ["data"]} | spec))),
    )
    return judge(asking, cluster, Settings(), Simulation(cluster, Settings(), now=0).place(asking).plan)


def test_a_migrated_node_is_compared_by_the_drivers_zone_label():
    data, disk = bound("data", on=(ZONE, "x"))
    own = node("b", {"topology.ebs.csi.aws.com/zone": "x"}, zone="y")
    drivers = [csi_node(name, 9, MIGRATED_DRIVERS[EBS_PLUGIN], migrated=[EBS_PLUGIN]) for name in "ab"]
    assert list(verdict(data, in_tree(disk), own).scores) == ["a"]
    assert list(verdict(data, in_tree(disk), own, *drivers).scores) == ["b"]


@pytest.mark.parametrize(("required", "fits"), [(False, ["a", "b"]), (True, ["b"])])
def test_a_driver_may_ask_to_be_installed_first(required, fits):
    driver = counting_driver() | {"spec": {"preventPodSchedulingIfMissing": required}}
    assert sorted(verdict(*bound("data"), driver, csi_node("b", 9)).scores) == fits


def user(name, on, *claims):
    return pod(name, node=on, claims=claims)


@pytest.mark.parametrize(
    ("objects", "fits", "cause"),
    [
        ([], "", "does not exist"),
        ([claim("data", "gone")], "", "its StorageClass gone does not exist"),
        ([claim("data")], "", "has no StorageClass"),
        (
            [claim("data", "now"), storage_class("now", volumeBindingMode="Immediate")],
            "",
            "binds before scheduling",
        ),
        (bound("data")[:1], "", "the volume data of"),
        (bound("data", on=(ZONE, "x")), "a", f"needs a node with {ZONE}=x"),
        (bound("data", labels={ZONE: "x__z"}), "a", "is in zone x or z"),
        ([claim("data", "late", selected="a"), LATE], "a", "is being provisioned for node a"),
        (
            [claim("data", "late"), storage_class("late", zones="x")],
            "a",
            "allowedTopologies of StorageClass late",
        ),
        (
            [claim("data", "local"), LOCAL, volume("v", "local", on=(HOSTNAME, "a"))],
            "a",
            "StorageClass local makes none",
        ),
        (
            [
                claim("data", "late"),
                LATE,
                counting_driver(),
                capacity("c", "late", {ZONE: "x"}, capacity="1Gi"),
            ],
            "a",
            "has no capacity",
        ),
        (
            [*bound("data", mode="ReadWriteOncePod"), user("old", "a", "data")],
            "",
            "ReadWriteOncePod, and in use",
        ),
        ([*bound("data"), *bound("other"), user("old", "b", "other"), csi_node("b", 1)], "a", "attach limit"),
    ],
)
def test_a_refusal_names_the_claim_and_the_cause(objects, fits, cause):
    found = verdict(*objects)
    (reason,) = found.rejected["b"]
    assert ("".join(found.scores), reason.rule, found.unchecked) == (fits, "volumes", [])
    assert cause in reason.summary
    assert "default/data" in reason.summary


def victims(*objects, **spec):
    eviction = verdict(*objects, priority=10, nodeSelector={HOSTNAME: "b"}, **spec).prospect.eviction
    return eviction and sorted(each.name for each in eviction.victims)


def test_an_eviction_frees_a_claim_or_a_disk():
    exclusive = bound("data", mode="ReadWriteOncePod")
    assert victims(*exclusive, user("old", "b", "data"), pod("bystander", node="b")) == ["old"]
    assert victims(*exclusive, user("old", "a", "data"), pod("bystander", node="b")) is None
    assert victims(pod("old", node="b", volumes=EBS), pod("bystander", node="b"), volumes=EBS) == ["old"]


def test_an_eviction_frees_a_place_only_for_a_volume_that_would_be_detached():
    full = [*bound("data"), *bound("other"), csi_node("b", 1), user("old", "b", "other")]
    assert victims(*full) == ["old"]
    assert victims(*full, attachment("other", "b")) is None
    assert victims(*full, pod("sharer", node="b", claims=["other"], priority=99)) is None


@pytest.mark.parametrize(
    ("objects", "unread"),
    [
        ([], CLAIMS),
        (bound("data")[:1], VOLUMES),
        ([claim("data", "local"), LOCAL], VOLUMES),
        ([claim("data", "late")], STORAGE_CLASSES),
        ([claim("data", "late"), LATE, counting_driver()], CAPACITIES),
        (bound("data"), CSI_NODES),
    ],
)
def test_what_rests_on_an_unread_kind_is_unchecked(objects, unread):
    found = verdict(*objects, unread=[unread])
    assert (sorted(found.scores), found.unchecked) == (["a", "b"], ["volumes"])


@pytest.mark.parametrize(("places", "unchecked"), [("aa", []), ("ab", ["volumes"]), ("ba", ["volumes"])])
def test_either_of_two_volumes_that_name_a_claim_may_be_taken(places, unchecked):
    kept = [volume(f"v{i}", "local", on=(HOSTNAME, each), kept_for="data") for i, each in enumerate(places)]
    found = verdict(claim("data", "local"), LOCAL, *kept)
    assert (set(found.scores), found.unchecked) == (set(places), unchecked)


def test_replicas_do_not_share_a_free_volume():
    names = ["one", "two", "three"]
    disks = [volume(name, "local", on=(ZONE, "x")) for name in names[:2]]
    cluster = cluster_of(*NODES, LOCAL, *disks, *(claim(name, "local") for name in names))
    simulation = Simulation(cluster, Settings(), now=0)
    assert [simulation.place(record(pod(name, claims=[name]))).node for name in names] == ["a", "a", None]
