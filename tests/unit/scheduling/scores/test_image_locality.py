import weakref

import pytest

from extender.cluster.overlay import Overlay, with_nodes
from extender.config import Settings
from extender.model.kinds import NODES
from extender.scheduling.choice import NodeChooser, scored
from extender.scheduling.rule import Cycle
from extender.scheduling.scores.image_locality import IMAGE_LOCALITY
from extender.util.errors import BadInput
from extender.util.steps import result_of
from tests.lab.objects import node, pod
from tests.lab.records import cluster_of, put, record

MIB = 2**20


def having(name, **sizes):
    """Sizes in MiB, by repository."""
    built = node(name)
    built["status"]["images"] = [{"names": [f"{k}:latest"], "sizeBytes": v * MIB} for k, v in sizes.items()]
    return built


def using(*images, name="p", **spec):
    return record(pod(name, containers=[{"name": each, "image": each} for each in images], **spec))


def points(incoming, view):
    return result_of(scored(IMAGE_LOCALITY, Cycle(incoming, view, Settings()), sorted(view.nodes)))


def test_the_node_that_has_the_image_is_chosen():
    cluster = cluster_of(having("a"), having("b", app=1000), having("c"))
    assert result_of(NodeChooser(cluster, Settings()).choose(using("app"))).node == "b"


def test_an_image_volume_counts_as_a_container_does():
    cluster = cluster_of(having("a", model=2000), having("b"))
    mounting = using("app", volumes=[{"name": "v", "image": {"reference": "model"}}])
    assert points(mounting, cluster) == points(using("app", "model"), cluster) == [49, 0]
    assert points(using("app"), cluster) == [0, 0]


def test_replicas_share_their_spec_whatever_their_other_volumes_are_called():
    first, second = (
        using("app", name=name, volumes=[{"name": name}, {"name": "v", "image": {"reference": "model"}}])
        for name in "ab"
    )
    assert first.spec is second.spec


@pytest.mark.parametrize(
    ("image", "applies"), [("some", True), ("absent", False), ("everywhere", False), ("tiny", False)]
)
def test_it_applies_only_if_the_nodes_can_differ(image, applies):
    cluster = cluster_of(having("a", some=500, everywhere=500, tiny=40), having("b", everywhere=500))
    assert IMAGE_LOCALITY.applies(Cycle(using(image), cluster, Settings()), ["a", "b"]) is applies
    assert (len(set(points(using(image), cluster))) > 1) is applies


def test_what_a_score_rests_on_changes_with_the_images_and_how_common_they_are():
    def needs(*images):
        return IMAGE_LOCALITY.cache_key(Cycle(using(*images), cluster, Settings()))

    cluster = cluster_of(having("a", app=500, other=500), having("b"))
    assert needs("absent") == needs("unknown")
    seen = [needs("app"), needs("other"), needs("app", "absent"), needs("absent")]
    for change in (having("b", app=500), having("c")):
        put(cluster, change)
        seen.append(needs("app"))
    assert len(set(seen)) == len(seen)


def test_a_pull_changes_the_score_and_disturbs_nothing_else():
    cluster, heard = cluster_of(having("a"), having("b")), []
    cluster.subscribe(NODES, lambda *change: heard.append(change))
    revision = cluster.revision
    put(cluster, having("a", app=2000))
    assert points(using("app"), cluster) == [100, 0]
    assert (heard, cluster.revision) == ([], revision)
    assert with_nodes(cluster, [record(having("a"))]) is cluster
    put(cluster, having("a") | {"spec": {"unschedulable": True}})
    assert len(heard) == 1


def test_an_overlay_counts_its_own_nodes_and_leaves_its_base_alone():
    cluster = cluster_of(having("a", app=1000), having("b"))
    overlay = Overlay(cluster)
    overlay.delete(NODES, "b")
    assert points(using("app"), overlay) == [100]
    for name, sizes in (("c", {"app": 1000}), ("d", {})):
        overlay.put(record(having(name, **sizes)))
    assert points(using("app"), overlay) == [65, 65, 0]
    assert points(using("app"), cluster) == [48, 0]


def test_the_first_size_holds_until_no_node_has_the_name():
    cluster = cluster_of(having("a", app=500), having("b", app=1000), having("c", app=1000))
    cluster.delete(NODES, "a")
    assert points(using("app"), cluster) == [48, 48]
    put(cluster, having("b"), having("c"), having("b", app=2000))
    assert points(using("app"), cluster) == [100, 0]


def test_nodes_share_a_record_that_goes_with_the_last_of_them():
    cluster = cluster_of(having("a", released=1), having("b", released=1))
    assert cluster.nodes["a"].images[0] is cluster.nodes["b"].images[0]
    shared = weakref.ref(cluster.nodes["a"].images[0])
    put(cluster, having("a"))
    cluster.delete(NODES, "b")
    assert shared() is None
    assert not cluster.topology.images


def test_a_size_beyond_64_bits_is_bad_input():
    with pytest.raises(BadInput, match=r"status\.images\[0\]\.sizeBytes"):
        record(having("a", app=10**400))
