import pytest

from extender.config import Settings, parse_settings
from extender.explain.audit import audit
from extender.scheduling.placement import Placement
from tests.lab.objects import ZONE, node, pod, runtime_class, term
from tests.lab.random_objects import Dice
from tests.lab.records import cluster_of

WEB, DB = {"app": "web"}, {"app": "db"}


def violations(*objects, **settings):
    cluster = cluster_of(node("a1", zone="a"), node("a2", zone="a"), node("b1", zone="b"), *objects)
    found = audit(cluster, parse_settings(settings))
    return [(v.pod.name, v.rule, [other.name for other in v.others]) for v in found]


def test_anti_affinity_names_the_holder_and_the_pods_too_near():
    holder = pod("holder", WEB, node="a1", apart=[term(WEB, ZONE)])
    assert violations(holder, pod("far", WEB, node="b1")) == []
    assert violations(holder, pod("near", WEB, node="a2")) == [("holder", "podAntiAffinity", ["near"])]


def test_affinity_names_the_companions_that_are_too_far():
    cache = pod("cache", node="a1", near=[term(DB, ZONE)])
    assert violations(cache, pod("db", DB, node="a2")) == []
    assert violations(cache, pod("db", DB, node="b1")) == [("cache", "podAffinity", ["db"])]


def test_the_only_member_of_a_group_is_fine():
    assert violations(pod("alone", WEB, node="a1", near=[term(WEB, ZONE)])) == []


def test_a_runtime_class_is_taken_as_it_is_now_unless_told_otherwise():
    objects = runtime_class("kata", nodeSelector={ZONE: "b"}), pod("p", node="a1", runtimeClassName="kata")
    assert violations(*objects) == [("p", "runtimeClass", [])]
    assert violations(*objects, runtimeClasses={"live": False}) == []


@pytest.mark.parametrize("seed", range(15))
def test_a_pod_is_listed_exactly_if_its_own_terms_would_now_refuse_its_node(seed):
    dice = Dice(seed, affinity=1.5, fit=0)
    pods = [dice.pod(f"p{index}", node=dice.choice(dice.node_names)) for index in range(dice.choice([8, 60]))]
    cluster = cluster_of(*dice.surroundings(), *pods)
    expected = set()
    for each in cluster.pods.values():
        for refusal, refused in Placement.enforced(each, cluster, Settings()).refused([each.node]):
            if refused and "existing pods" not in refusal.message:
                expected.add((each.key, refusal.rule))
    assert {(found.pod.key, found.rule) for found in audit(cluster, Settings())} == expected
