"""Manifests from admission to rollout."""

import random

import pytest

from extender.config import parse_settings
from extender.explain.changes import NoStrategyHelps, SetMaxUnavailable, SimpleFix
from extender.explain.explanation import explain
from extender.model.labels import FLAVOR
from extender.model.pod import TEMPLATE_HASH, RawPod
from extender.scheduling.flavors.planner import FlavorPlanner
from extender.simulate.release import release_of
from extender.simulate.workloads.built_in import (
    single_pod,
    stored_pod,
    workload_from,
)
from extender.simulate.workloads.shapes import RawPodManifest, RawWorkload
from extender.simulate.world import StartingPoint
from extender.util.codec import read_shape
from extender.util.errors import BadInput
from tests.lab.flavors import flavor, gated, pool_node
from tests.lab.objects import (
    HOSTNAME,
    deployment,
    expression,
    node,
    pod,
    priority_class,
    runtime_class,
    taint,
    term,
)
from tests.lab.records import cluster_of

WEB = {"app": "web"}
BY_REVISION = term(WEB, matchLabelKeys=[TEMPLATE_HASH])


def nodes(count, **fields):
    return [node(f"n{index}", **fields) for index in range(count)]


def old_pods(count, apart=None, **spec):
    labels, apart = WEB | {TEMPLATE_HASH: "5d8"}, apart or term(WEB)
    return [pod(f"web-5d8-{i}", labels, node=f"n{i}", apart=[apart], **spec) for i in range(count)]


def explained(manifest, *objects, **settings):
    cluster = cluster_of(*objects)
    before = cluster.revision
    if manifest["kind"] == "Pod":
        workload = single_pod(read_shape(manifest, RawPodManifest))
    else:
        workload = workload_from(manifest["kind"], read_shape(manifest, RawWorkload))
    explanation = explain(
        release_of(workload, cluster), StartingPoint(cluster, parse_settings(settings), now=0), thorough=True
    )
    assert cluster.revision == before, "the simulation changed the store"
    return explanation


def placements(explanation):
    return [attempt.node for attempt in explanation.attempts]


def test_replicas_are_placed_one_after_another():
    found = explained(deployment("web", 4, apart=[term(WEB)]), *nodes(2))
    assert placements(found) == ["n0", "n1", None, None]
    assert [list(found.verdicts[attempt].scores) for attempt in found.attempts] == [
        ["n0", "n1"],
        ["n1"],
        [],
        [],
    ]
    assert (found.fits, found.rollout) == (False, None)


@pytest.mark.parametrize(
    ("node_count", "strategy", "steps"),
    [(4, {}, 3), (3, {"surge": 0, "unavailable": 1}, 4), (3, {"unavailable": 1}, 4), (6, {"surge": 3}, 1)],
)
def test_rollouts_that_finish(node_count, strategy, steps):
    found = explained(deployment("web", 3, apart=[term(WEB)], **strategy), *nodes(node_count), *old_pods(3))
    assert (found.fits, found.rollout.steps, found.rollout.old_left) == (True, steps, [])


def test_recreate_removes_every_old_pod_first():
    manifest = deployment("web", 3, apart=[term(WEB)])
    manifest["spec"]["strategy"] = {"type": "Recreate"}
    assert placements(explained(manifest, *nodes(3), *old_pods(3))) == ["n0", "n1", "n2"]


def test_match_label_keys_helps_only_once_the_old_pods_have_it():
    manifest = deployment("web", 3, apart=[BY_REVISION])
    stuck = explained(manifest, *nodes(3), *old_pods(3))
    assert (stuck.fits, stuck.rollout.steps) == (False, 1)
    assert stuck.fixes == [SetMaxUnavailable(1), SimpleFix.RECREATE, SimpleFix.LABEL_KEYS_HELP_LATER]
    assert explained(manifest, *nodes(3), *old_pods(3, BY_REVISION)).fits


def test_the_fix_is_the_least_max_unavailable_that_works():
    # The node is full. With one unavailable, the room that is freed never adds up to a second new pod.
    labels = WEB | {TEMPLATE_HASH: "5d8"}
    old = [pod(f"web-5d8-{i}", labels, node="n0", cpu=cpu) for i, cpu in enumerate((1, 1, 4))]
    found = explained(deployment("web", 3, cpu=2), node("n0", cpu=6), *old)
    assert found.fixes[0] == SetMaxUnavailable(2)
    assert not explained(deployment("web", 3, cpu=2, unavailable=1), node("n0", cpu=6), *old).fits
    assert explained(deployment("web", 3, cpu=2, unavailable=2), node("n0", cpu=6), *old).fits


def test_no_strategy_is_offered_when_the_replicas_cannot_fit_at_all():
    found = explained(deployment("web", 4, apart=[term(WEB)]), *nodes(3), *old_pods(3))
    assert found.fixes == [NoStrategyHelps(4, because_of_disk=False)]


def test_a_rollout_that_evicts_its_way_through_is_not_a_plain_yes():
    filler = pod("filler", node="n1", cpu=4, priority=-1)
    found = explained(deployment("web", 1, cpu=1, apart=[term(WEB)]), *nodes(2), *old_pods(1), filler)
    assert [victim.name for victim in found.attempts[0].evicted] == ["filler"]
    assert (found.rollout.stuck, found.fits) == (None, False)


def test_a_stateful_sets_pods_take_over_from_their_namesakes():
    manifest = deployment("web", 3, apart=[term(WEB)]) | {"kind": "StatefulSet"}
    running = pod("web-0", WEB, node="n1"), pod("web-1", WEB, node="n0")
    assert placements(explained(manifest, *nodes(2), *running)) == ["n1", "n0", None]


def test_a_manifest_is_merged_even_if_it_looks_merged():
    others = term({}, expressions=[expression("tenant", "NotIn", "x")], mismatchLabelKeys=["tenant"])
    same_tenant = pod("old", {"tenant": "a"}, node="n0")
    assert explained(pod("p", {"tenant": "a"}, apart=[others]), *nodes(1), same_tenant).fits


def test_admission_supplies_requests_ports_priority_and_tolerations():
    container = {"resources": {"limits": {"cpu": 3}}, "ports": [{"containerPort": 80}]}
    unready = node("n0", taints=[taint("node.kubernetes.io/not-ready", effect="NoExecute")])
    usual = priority_class("usual", 50, globalDefault=True)
    [attempt] = explained(pod("p", containers=[container], hostNetwork=True), unready, usual).attempts
    spec = attempt.pod.spec
    assert (spec.requests["cpu"], spec.host_ports[0].port, spec.priority, attempt.node) == (
        3000,
        80,
        50,
        "n0",
    )


def test_a_rejection_names_the_workload():
    with pytest.raises(BadInput, match=r"reject the pods of Deployment default/web: spec\.runtimeClassName"):
        explained(deployment("web", 1, runtimeClassName="kata"), *nodes(1))


def test_rules_that_do_nothing_draw_warnings():
    apart = [term(None), term(WEB, "zoen"), term(WEB, matchLabelKeys=[TEMPLATE_HASH, "rev"])]
    spread = [term({}, HOSTNAME, maxSkew=1)]
    assert explained(
        deployment("web", 1, apart=apart, topologySpreadConstraints=spread), *nodes(1)
    ).warnings == [
        "podAntiAffinity.required[0]: has no labelSelector, so it selects no pods",
        "podAntiAffinity.required[1]: no node has the topology key zoen",
        "podAntiAffinity.required[2]: the pod has no label rev, so that entry of matchLabelKeys is skipped",
        "topologySpreadConstraints[0]: has an empty labelSelector, so it counts no pods",
    ]


def test_gated_replicas_fill_one_flavor_after_another_behind_pods_already_released():
    flavors = [{"name": name, "nodeLabels": {"pool": name}} for name in ("reserved", "spot")]
    pools = node("r", {"pool": "reserved"}, cpu=3), node("s", {"pool": "spot"}, cpu=1)
    released = pod("ahead", cpu=1, annotations={FLAVOR: "reserved"}, nodeSelector={"pool": "reserved"})
    found = explained(deployment("web", 4, cpu=1, gates=[FLAVOR]), *pools, released, flavors=flavors)
    assert [attempt.flavor.flavor for attempt in found.attempts] == ["reserved", "reserved", "spot", None]
    assert "insufficient cpu" in found.attempts[2].flavor.passed_over["reserved"]
    assert placements(found) == ["r", "r", "s", None]


@pytest.mark.parametrize("seed", range(25))
def test_explain_names_the_flavor_that_the_controller_gives(seed):
    dice = random.Random(seed)
    nodes = [pool_node(f"{pool}{n}", pool, cpu=dice.randint(1, 4)) for pool in "ab" for n in range(3)]
    ahead = [
        pod(f"released{n}", cpu=dice.randint(1, 2), annotations={FLAVOR: "a"}, nodeSelector={"pool": "a"})
        for n in range(dice.randrange(3))
    ]
    waiting = [gated(f"p{n}", cpu=dice.randint(1, 3), priority=dice.randrange(3)) for n in range(8)]
    cluster, settings = (
        cluster_of(*nodes, *ahead, *waiting),
        parse_settings({"flavors": list(map(flavor, "ab"))}),
    )
    told = {}
    for each in waiting:
        workload = stored_pod(read_shape(each, RawPod))
        [attempt] = explain(
            release_of(workload, cluster), StartingPoint(cluster, settings, 0), thorough=True
        ).attempts
        told[attempt.pod.name] = attempt.flavor.flavor
    decisions = filter(None, FlavorPlanner(cluster, settings).plan(0))
    assert told == {decision.pod.name: decision.choice.flavor for decision in decisions}


def test_a_gated_pod_is_not_promised_room_that_one_ahead_of_it_will_get():
    pools = pool_node("a1", "a", cpu=1), pool_node("b1", "b", cpu=1)
    found = explained(gated("p", cpu=1), *pools, gated("earlier", cpu=1), flavors=list(map(flavor, "ab")))
    assert found.attempts[0].flavor.flavor == "b"


def test_a_pod_that_its_class_now_contradicts_fits_by_its_own_selector_with_a_warning():
    waiting = pod("p", runtimeClassName="box", nodeSelector={"pool": "old"})
    cluster = cluster_of(pool_node("n", "old"), runtime_class("box", nodeSelector={"pool": "new"}), waiting)
    release = release_of(stored_pod(read_shape(waiting, RawPod)), cluster)
    found = explain(release, StartingPoint(cluster, parse_settings({}), 0), thorough=True)
    assert found.fits
    assert found.warnings == [
        "RuntimeClass box selects pool=new, which conflicts with the pod's pool=old. "
        "The pod keeps its own selector"
    ]
