"""Whether a node will come. No autoscaler runs in a test, so the right answers are from their source."""

import pytest

from tests.lab import volumes
from tests.lab.command_line import answer, run
from tests.lab.objects import (
    ZONE,
    daemon_set,
    deployment,
    disruption_budget,
    expression,
    node,
    node_affinity,
    pod,
    preferred,
    priority_class,
    running,
    spread,
    stateful_set,
    taint,
    term,
    toleration,
)
from tests.lab.pools import (
    ARCH,
    GROUP,
    TYPE,
    autoscaler_event,
    autoscaler_status,
    group,
    launched,
    node_claim,
    node_pool,
    only,
)

FILLER = deployment("filler", 1, cpu=3)
FULL = [launched("n1"), *running(FILLER, "n1")]
ONE_TYPE = only(TYPE, "m.xlarge")
IN_GROUP = [node("n1", {GROUP: "web"}, zone="a"), *running(FILLER, "n1")]
WEB_GROUP = "eks-web-5ec4a1b2"
CAPPED = {"apart": [preferred(term({"app": "web"}))]}


def web(replicas=1, **spec):
    return deployment("web", replicas, **{"cpu": 2} | spec)


def apply(snapshot, cluster, *manifests):
    return answer("simulate", "apply", *snapshot(*cluster), manifests=manifests)


def grown(found):
    return {each["pool"]: each["nodes"] for each in found["scaleUp"]}


def causes(found):
    return " | ".join(each["cause"] for each in found["pending"][0]["newNode"]["pools"])


def test_a_pool_adds_the_nodes_that_it_takes(snapshot):
    found = apply(snapshot, cluster := [*FULL, node_pool("general")], web(5))
    assert (found["exit"], found["scaleUp"]) == (
        0,
        [{"pool": "general", "nodes": 3, "instanceTypes": ["m.xlarge"], "zones": ["a"]}],
    )
    text = run("simulate", "apply", *snapshot(*cluster), manifests=[web(5)]).stdout
    assert "once the pool general adds 3 nodes (m.xlarge in a)." in text.splitlines()[0]


def test_a_cluster_without_zones_gets_none(snapshot):
    cluster = [
        launched("n1", zone=None),
        *running(FILLER, "n1"),
        node_pool("general", only(ARCH, "amd64", "arm64")),
    ]
    assert [each["zones"] for each in apply(snapshot, cluster, web())["scaleUp"]] == [[]]


def test_a_new_node_comes_with_its_daemons(snapshot):
    agent = running(daemon_set("agent", cpu=1), "n1")
    assert grown(apply(snapshot, [*FULL, *agent, node_pool("general")], web(4))) == {"general": 4}


def test_no_node_is_added_while_a_rollout_makes_its_own_room(snapshot):
    old = web(2, unavailable=1)
    cluster = [launched("n1"), old, *running(old, "n1", "n1"), node_pool("general")]
    assert grown(apply(snapshot, cluster, web(2, unavailable=1, memory="1Gi"))) == {}
    assert grown(apply(snapshot, cluster, web(2, unavailable=0, memory="1Gi"))) == {"general": 1}


def test_a_stateful_set_gets_a_node_for_one_pod_after_another(snapshot):
    ordered = stateful_set("db", 3, cpu=3)
    ordered["spec"]["podManagementPolicy"] = "OrderedReady"
    assert grown(apply(snapshot, [*FULL, node_pool("general")], ordered)) == {"general": 3}


def test_the_heaviest_pool_goes_first_and_then_the_next(snapshot):
    pools = [node_pool("general"), node_pool("cheap", ONE_TYPE, weight=5, limits={"cpu": 8})]
    cluster = [*FULL, launched("n2", "cheap", unschedulable=True), *pools]
    assert grown(apply(snapshot, cluster, web(6))) == {"cheap": 1, "general": 2}


def test_it_takes_the_smallest_shape_that_holds_the_pods(snapshot):
    cluster = [
        *FULL,
        launched("big", instance_type="m.4xlarge", cpu=16, unschedulable=True),
        node_pool("general"),
    ]
    for replicas, instance_type in ((2, "m.xlarge"), (7, "m.4xlarge")):
        [added] = apply(snapshot, cluster, web(replicas))["scaleUp"]
        assert (added["nodes"], added["instanceTypes"]) == (1, [instance_type])


@pytest.mark.parametrize(
    ("pool", "spec", "cause"),
    [
        (node_pool("general", taints=[taint("dedicated", "batch")]), {}, "untolerated taint dedicated=batch"),
        (node_pool("general", only(ARCH, "amd64")), {"nodeSelector": {ARCH: "arm64"}}, "launches only"),
        (
            node_pool("general"),
            {"nodeSelector": {ARCH: "amr64"}},
            "no node can have kubernetes.io/arch=amr64",
        ),
        (node_pool("general"), {"nodeSelector": {"team": "a"}}, "gives its nodes no label team"),
        (node_pool("general", labels={"team": "b"}), {"nodeSelector": {"team": "a"}}, "only team=b"),
        (node_pool("general", ONE_TYPE), {"nodeSelector": {ARCH: "arm64"}}, "only m.xlarge, whose labels"),
        (node_pool("general", ONE_TYPE), {"cpu": 5}, "on a new m.xlarge, insufficient cpu"),
        (
            node_pool("general", expression("karpenter.k8s.aws/instance-cpu", "Lte", "8")),
            {"cpu": 9},
            "cpu Lt (9)",
        ),
        (node_pool("general", limits={"cpu": "5"}), {}, "at 4 of its limit of 5 cpu"),
        (node_pool("general", ONE_TYPE, limits={"cpu": "7"}), {}, "of 7 cpu, and a node needs 4"),
        (node_pool("general", limits={"nodes": "1"}), {}, "at 1 of its limit of 1 nodes"),
        (
            node_pool("general", limits={"cpu": 20}, status={"resources": {"cpu": 20}}),
            {},
            "at 20 of its limit",
        ),
        (node_pool("general", replicas=1), {}, "fixed number"),
        (
            node_pool("general", status={"conditions": [{"type": "Ready", "status": "False"}]}),
            {},
            "not ready",
        ),
        (
            node_pool("general", only(ZONE, "a", "b")),
            {"claims": ["in-c"]},
            "the volume of default/in-c needs",
        ),
        (node_pool("general"), {"claims": ["absent"]}, "does not exist"),
        (node_pool("general"), {"near": [term({"app": "filler"})]}, "its affinity to"),
        (
            node_pool("general"),
            {"topologySpreadConstraints": [spread({"app": "web"}, "rack")]},
            "no label rack",
        ),
        (
            node_pool("general", only(TYPE, "m.xlarge", "c.xlarge") | {"minValues": 2}),
            {"nodeSelector": {TYPE: "m.xlarge"}},
            "minValues",
        ),
    ],
)
def test_a_pool_that_cannot_grow_says_why(snapshot, pool, spec, cause):
    found = apply(snapshot, [*FULL, pool, *volumes.bound("in-c", on=(ZONE, "c"))], web(**spec))
    assert (found["exit"], found["scaleUp"]) == (1, [])
    assert cause in causes(found)


@pytest.mark.parametrize(
    ("pool", "spec", "zone"),
    [
        (node_pool("general", taints=[taint("team")]), {"tolerations": [toleration("team")]}, "a"),
        (node_pool("general", labels={"team": "a"}), {"nodeSelector": {"team": "a"}}, "a"),
        (node_pool("general", only("team", "a", "b")), {"nodeSelector": {"team": "b"}}, "a"),
        (
            node_pool("general"),
            {"affinity": node_affinity([only(ARCH, "arm64")], [only(ARCH, "amd64")])},
            "a",
        ),
        (node_pool("general"), {"affinity": node_affinity([expression("gpu", "DoesNotExist")])}, "a"),
        (node_pool("general", only(ZONE, "a", "c")), {"claims": ["in-c"]}, "c"),
        (node_pool("general", only(ZONE, "b")), {}, "b"),
        (node_pool("general", only(ZONE, "a", "b")), {"apart": [term({"app": "filler"}, ZONE)]}, "b"),
    ],
)
def test_a_pool_launches_a_known_shape_to_suit_the_pod(snapshot, pool, spec, zone):
    disk = volumes.bound("in-c", on=("topology.ebs.csi.aws.com/zone", "c"))
    found = apply(snapshot, [*FULL, pool, *disk], web(**spec))
    assert (found["exit"], [each["zones"] for each in found["scaleUp"]]) == (0, [[zone]])


@pytest.mark.parametrize(
    ("pool", "spec"),
    [
        (node_pool("general"), {"cpu": 5}),
        (node_pool("general"), {"nodeSelector": {ARCH: "arm64"}}),
        (node_pool("general", only(ARCH, "arm64")), {}),
        (node_pool("general", ONE_TYPE), {"nodeSelector": {ZONE: "c"}}),
        (node_pool("general", only("karpenter.k8s.aws/instance-gpu-manufacturer", "nvidia")), {}),
        (node_pool("general", limits={"cpu": "7"}), {}),
        (node_pool("general"), {"nodeSelector": {"karpenter.k8s.aws/instance-family": "c7g"}}),
    ],
)
def test_a_shape_that_was_never_launched_cannot_be_told(snapshot, pool, spec):
    found = apply(snapshot, [*FULL, pool], web(**spec))
    assert (found["exit"], found["scaleUp"]) == (3, [])
    assert found["unknown"][0].startswith("the pool general may add a node for default/web-new-1: ")


@pytest.mark.parametrize(("replicas", "status"), [(5, 3), (6, 1)])
def test_no_shape_holds_more_than_the_limits(snapshot, replicas, status):
    cluster = [*FULL, node_pool("arm", only(ARCH, "arm64"), limits={"cpu": 10})]
    assert apply(snapshot, cluster, web(replicas))["exit"] == status


def test_a_claim_shows_a_shape_and_its_node_is_on_its_way(snapshot):
    coming = node_claim(launched("n2", instance_type="m.2xlarge", cpu=8), registered=False)
    pool = node_pool("general", limits={"cpu": 12}, status={"resources": {"cpu": 12}})
    assert grown(apply(snapshot, [*FULL, pool, coming], web(cpu=7))) == {"general": 1}


def test_a_release_may_bring_or_change_its_pool(snapshot):
    cluster = [*FULL, node_pool("general", limits={"cpu": 4})]
    assert apply(snapshot, cluster, web())["exit"] == 1
    assert apply(snapshot, cluster, node_pool("general", limits={"cpu": 8}), web())["exit"] == 0


def test_pods_that_wait_already_use_up_the_limits_first(snapshot):
    cluster = [*FULL, node_pool("general", ONE_TYPE, limits={"cpu": 8}), pod("early", cpu=4)]
    assert apply(snapshot, cluster, web())["exit"] == 1


def test_no_node_comes_for_a_rule_that_only_we_know(snapshot):
    capped = web(2, cpu="100m", **CAPPED)
    capped["spec"]["template"]["metadata"]["annotations"] = {"kube-extender.dev/max-per-domain": "1"}
    found = apply(snapshot, [*FULL, node_pool("general")], capped)
    assert found["exit"] == 1
    assert "only a rule of ours refuses the pod: its max-per-domain of 1" in causes(found)


@pytest.mark.parametrize("deleted", [(), ("--deleted",)])
def test_a_zone_that_is_out_cannot_grow(snapshot, deleted):
    apps = [*running(web(), "n1"), *running(deployment("tied", 1, nodeSelector={ZONE: "a"}), "n1")]
    cluster = [launched("n1"), launched("n2", zone="b"), *running(FILLER, "n2"), *apps, node_pool("general")]
    found = answer("simulate", "outage", "n1", *deleted, *snapshot(*cluster))
    assert (found["exit"], [each["zones"] for each in found["scaleUp"]]) == (1, [["b"]])
    assert causes(found) == "it could grow only in a zone that is out: a"


@pytest.mark.parametrize(("deleted", "status"), [((), 1), (("--deleted",), 0)])
def test_a_lost_node_counts_against_the_limits_until_it_is_deleted(snapshot, deleted, status):
    cluster = [*FULL, launched("n2"), *running(web(), "n2"), node_pool("general", limits={"cpu": 8})]
    assert answer("simulate", "outage", "n2", *deleted, *snapshot(*cluster))["exit"] == status


@pytest.mark.parametrize(
    ("pool", "least", "status"),
    [
        (node_pool("general"), 1, 0),
        (node_pool("general", only(ARCH, "arm64")), 1, 3),
        (node_pool("general"), 2, 1),
    ],
)
def test_a_drain_that_waits_for_a_budget_gets_a_node(snapshot, pool, least, status):
    budget = disruption_budget("web", {"app": "web"}, minAvailable=least)
    cluster = [*FULL, launched("n2"), *running(web(), "n2", "n2"), budget, pool]
    assert answer("simulate", "drain", "n2", *snapshot(*cluster))["exit"] == status


def test_pools_that_were_not_read_keep_a_no_from_being_sure(snapshot):
    found = apply(snapshot, FULL, web())
    assert (found["exit"], "has no nodepools" in found["warnings"][0]) == (1, True)
    contents = {"apiVersion": "kube-extender.dev/v1", "kind": "Snapshot", "version": 1, "namesEveryGap": True}
    listed = ["Node", "Pod", "LimitRange", "ResourceQuota", "Service", "ReplicaSet", "Namespace"]
    assert apply(snapshot, [*FULL, contents | {"listed": listed}], web())["exit"] == 3
    assert apply(snapshot, [*FULL, contents | {"listed": [*listed, "NodePool"]}], web())["exit"] == 1


OLD_STATUS = f"""Cluster-autoscaler status at 2024-01-01 00:00:00 +0000 UTC:
Cluster-wide:
  Health:      Healthy (ready=1 unready=0 notStarted=0 longNotStarted=0 registered=1 longUnregistered=0)

NodeGroups:
  Name:        {WEB_GROUP}
  Health:      Healthy (ready=1 registered=1 longUnregistered=0 cloudProviderTarget=1 (minSize=0, maxSize=3))
  ScaleUp:     NoActivity (ready=1 cloudProviderTarget=1)
"""


@pytest.mark.parametrize(
    "status", [autoscaler_status(group(WEB_GROUP, 1, most=3)), autoscaler_status(text=OLD_STATUS)]
)
def test_a_group_grows_to_its_max_size(snapshot, status):
    within, beyond = (apply(snapshot, [*IN_GROUP, status], web(replicas)) for replicas in (4, 5))
    assert (within["exit"], grown(within)) == (0, {"web": 2})
    assert (beyond["exit"], causes(beyond)) == (1, "it is at 3 of its limit of 3 nodes")


@pytest.mark.parametrize(
    ("state", "spec", "cause"),
    [
        ({"scale_up": "Backoff"}, {}, "backs off"),
        ({"health": "Unhealthy"}, {}, "unhealthy"),
        ({}, {"priorityClassName": "expendable"}, "priority is below -10"),
        ({}, {"cpu": 5}, "insufficient cpu"),
        ({}, {"nodeSelector": {ZONE: "b"}}, "its node selector needs"),
    ],
)
def test_a_group_that_cannot_grow_says_why(snapshot, state, spec, cause):
    cluster = [*IN_GROUP, autoscaler_status(group(WEB_GROUP, 1, **state)), priority_class("expendable", -11)]
    found = apply(snapshot, cluster, web(**spec))
    assert (found["exit"], cause in causes(found)) == (1, True)


@pytest.mark.parametrize(
    ("more", "spec"),
    [
        ([autoscaler_status(group(WEB_GROUP, 1, most=1), group("eks-web-gpu-0a1b", 0))], {}),
        ([autoscaler_status(text="nodeGroups: [")], {}),
        ([autoscaler_status(text="autoscalerStatus: Initializing")], {}),
        (
            [autoscaler_status(group(WEB_GROUP, 2)), node("n2", {GROUP: "web"}, zone="b")],
            {"nodeSelector": {ZONE: "a"}},
        ),
    ],
    ids=["an empty group", "a broken status", "no status yet", "a group in two zones"],
)
def test_what_a_group_would_add_may_be_unknown(snapshot, more, spec):
    assert apply(snapshot, [*IN_GROUP, *more], web(**spec))["exit"] == 3


@pytest.mark.parametrize(
    ("name", "label", "own", "other"),
    [
        ("n1", GROUP, "eks-web-5ec4", "eks-webs-77aa"),
        (
            "n1",
            "alpha.eksctl.io/nodegroup-name",
            "eksctl-db-nodegroup-web-NodeGroup-X",
            "eksctl-web-nodegroup-db-Y",
        ),
        ("aks-web-123-vmss000001", "agentpool", "aks-web-123-vmss", "aks-web-456-vmss"),
        (
            "gke-prod-w-1a2b-xk3f",
            "cloud.google.com/gke-nodepool",
            "https://gce.example/zones/a/instanceGroups/gke-prod-w-1a2b-grp",
            "https://gce.example/zones/b/instanceGroups/gke-prod-w-9f9f-grp",
        ),
    ],
)
def test_nodes_are_matched_to_the_groups_of_each_cloud(snapshot, name, label, own, other):
    status = autoscaler_status(group(own, 1), group(other, 1, most=1))
    cluster = [
        node(name, {label: "web"}, zone="a"),
        node("n0", {label: "db"}, cpu=1),
        *running(FILLER, name),
        status,
    ]
    assert grown(apply(snapshot, cluster, web())) == {"web": 1}


def test_cluster_autoscaler_stops_when_most_nodes_are_down(snapshot):
    nodes = [node(f"n{i}", {GROUP: "web"}, zone="abcde"[i], cpu=4 if i else 1) for i in range(5)]
    cluster = [*nodes, *running(web(), "n1"), autoscaler_status(group(WEB_GROUP, 5, most=9))]
    found = answer("simulate", "outage", "n1", "n2", "n3", "n4", *snapshot(*cluster))
    assert (found["exit"], "over 45% of the cluster's nodes" in causes(found)) == (1, True)


@pytest.mark.parametrize("question", [("stuck",), ("--pending",)])
def test_explain_says_whether_a_node_will_come_and_still_that_the_pod_does_not_fit(snapshot, question):
    stuck = pod("stuck", cpu=2, uid="now")
    cluster = [*FULL, stuck, node_pool("general")]
    result = run("explain", *question, *snapshot(*cluster))
    assert (result.exit_code, "general (Karpenter): it would add one m.xlarge in a" in result.stdout) == (
        1,
        True,
    )

    events = [
        autoscaler_event("karpenter", stuck, "Nominated", "Pod should schedule on: nodeclaim/x"),
        autoscaler_event(
            "karpenter", stuck, "FailedScheduling", "no \x1b[2J stock", at="2026-01-02T00:00:00Z"
        ),
        autoscaler_event("default-scheduler", stuck, "Scheduled", "not this", at="2026-01-03T00:00:00Z"),
    ]
    assert (
        "Karpenter last said: no \\x1b[2J stock"
        in run("explain", *question, *snapshot(*cluster, *events)).stdout
    )
    new_node = answer("explain", *question, *snapshot(*cluster, *events))["pods"][0]["newNode"]
    assert (new_node["answer"], new_node["said"]["reason"]) == ("unknown", "FailedScheduling")

    earlier = autoscaler_event("karpenter", pod("stuck", uid="before"), "FailedScheduling", "old news")
    assert answer("explain", *question, *snapshot(*cluster, earlier))["pods"][0]["newNode"]["said"] is None


def test_a_remedy_names_the_pool_the_type_and_the_zone(snapshot):
    found = apply(snapshot, [*FULL, node_pool("general", limits={"cpu": 4})], web(3))
    assert found["remedy"]["changes"] == ["Add 2 nodes of type m.xlarge in zone a to the pool general."]


def test_no_remedy_offers_a_node_that_would_come_with_a_taint(snapshot):
    assert (
        apply(snapshot, [*FULL, node_pool("general", taints=[taint("dedicated")])], web())["remedy"] is None
    )


def test_a_cleaned_dump_keeps_what_the_pools_need(snapshot, tmp_path):
    unrelated = autoscaler_status() | {"metadata": {"name": "other"}, "data": {"status": "hunter2"}}
    cluster = snapshot(*IN_GROUP, autoscaler_status(group(WEB_GROUP, 1)), node_pool("arm"), unrelated)
    file = tmp_path / "clean.json"
    assert run("snapshot", file, *cluster).exit_code == 0
    assert "hunter2" not in file.read_text()
    found = answer("simulate", "apply", "--snapshot", file, manifests=[web()])
    assert (found, grown(found)) == (answer("simulate", "apply", *cluster, manifests=[web()]), {"web": 1})
