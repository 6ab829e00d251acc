"""What users come for, under a real scheduler. `make kind` runs the same stories on a kind cluster."""

import pytest

from tests.lab import chart, kind
from tests.lab.chart import NAME
from tests.lab.objects import (
    HOSTNAME,
    IMAGE,
    deployment,
    expression,
    node,
    pod,
    priority_class,
    runtime_class,
    taint,
    term,
    toleration,
)
from tests.lab.real_cluster import RealCluster
from tests.lab.stage import Stage
from tests.lab.waiting import wait_for

LAB_NODES = 30
POOL = "example.com/pool"


@pytest.fixture
def mode():
    return "offload"


@pytest.fixture(scope="module")
def kind_kubeconfig(tmp_path_factory):
    with kind.kind_cluster(tmp_path_factory.mktemp("kind"), {chart.image(): chart.ROOT}) as kubeconfig:
        yield kubeconfig


@pytest.fixture
def kind_stage(kind_kubeconfig, mode):
    cluster = RealCluster(kind_kubeconfig, kind.ON_NODE)
    cluster.deploy({"mode": mode})
    return Stage(cluster.api, cluster.workers(), NAME, has_kubelets=True)


@pytest.fixture
def lab_stage(lab, mode):
    nodes = [f"n{i}" for i in range(LAB_NODES)]
    lab.api.create_all(map(node, nodes))
    lab.controller_manager("deployment", "replicaset", wait=False)
    lab.start(mode)
    return Stage(lab.api, nodes, "default-scheduler", has_kubelets=False)


@pytest.fixture
def stage(request, mode):
    with request.getfixturevalue("kind_stage" if request.config.getoption("kind") else "lab_stage") as stage:
        yield stage


@pytest.mark.parametrize("mode", ["alongside", "offload", "full"])
def test_a_burst_of_repelling_pods_fills_each_node_once(stage):
    burst = [
        pod(f"web-{i}", {"app": "web"}, apart=[term({"app": "web"})]) for i in range(len(stage.nodes) + 3)
    ]
    stage.create(*burst)

    wait_for(lambda: len(stage.settle()) >= len(stage.nodes))
    placed = stage.settle()
    assert sorted(placed.values()) == sorted(stage.nodes)
    for left_over in {each["metadata"]["name"] for each in burst} - placed.keys():
        wait_for(lambda name=left_over: "anti-affinity" in stage.api.why_pending(name))


def test_a_rolling_update_surges_onto_nodes_that_the_old_revision_holds(stage):
    nodes = stage.nodes[:3]
    for name in nodes:
        stage.mark(name, {POOL: "web"})
    one_per_revision = term({"app": "web"}, matchLabelKeys=["pod-template-hash"])
    stage.create(
        deployment("web", 3, surge=1, unavailable=0, apart=[one_per_revision], nodeSelector={POOL: "web"})
    )
    wait_for(lambda: stage.rolled_out("web"), timeout=120)
    old = stage.settle()
    assert sorted(old.values()) == sorted(nodes)

    # Every node is taken and no pod may go first: this ends only if the revisions ignore each other.
    stage.api.patch("Deployment", "web", {"spec": {"template": {"metadata": {"labels": {"release": "2"}}}}})

    wait_for(lambda: stage.rolled_out("web") and old.keys().isdisjoint(stage.settle()), timeout=120)
    assert sorted(stage.settle().values()) == sorted(nodes)

    # Within one revision the rule still holds.
    stage.api.patch("Deployment", "web", {"spec": {"replicas": 4}})
    wait_for(lambda: len(stage.pods()) == 4)
    assert sorted(stage.settle().values()) == sorted(nodes)


def test_each_tenant_gets_a_node_pool_to_itself(stage):
    pool_of = dict(zip(stage.nodes, "aabb", strict=False))
    for name, pool in pool_of.items():
        stage.mark(name, {POOL: pool})
    rules = {
        "near": [term({}, POOL, matchLabelKeys=["tenant"])],
        "apart": [term({}, POOL, expressions=[expression("tenant", "Exists")], mismatchLabelKeys=["tenant"])],
    }

    def pods_of(tenant):
        return [pod(f"{tenant}-{i}", {"tenant": tenant}, **rules) for i in range(4)]

    stage.create(*pods_of("red"), *pods_of("blue"))
    wait_for(lambda: len(stage.settle()) == 8)
    stage.create(*pods_of("green"))

    used = {(name.partition("-")[0], pool_of[where]) for name, where in stage.settle().items()}
    assert used in ({("red", "a"), ("blue", "b")}, {("red", "b"), ("blue", "a")})
    assert "anti-affinity" in stage.api.why_pending("green-0")


def test_a_runtime_class_takes_its_pod_to_a_tainted_node(stage):
    sandbox = stage.nodes[-1]
    stage.mark(sandbox, {POOL: "sandbox"}, [taint("sandbox", "true")])
    stage.create(
        runtime_class("sandbox", nodeSelector={POOL: "sandbox"}, tolerations=[toleration("sandbox")])
    )
    stage.create(pod("inside", runtimeClassName="sandbox"))

    wait_for(lambda: stage.settle() == {"inside": sandbox})
    stage.create(pod("intruder", nodeSelector={POOL: "sandbox"}))
    assert "intruder" not in stage.settle()


def test_a_never_pod_waits_where_a_preempting_one_evicts(stage):
    contested = stage.nodes[0]
    # A host port is the one resource that is as scarce on a real node as on the lab's.
    container = {"name": "main", "image": IMAGE, "ports": [{"containerPort": 8080, "hostPort": 8080}]}
    needs = {"containers": [container], "nodeSelector": {HOSTNAME: contested}}
    stage.create(priority_class("patient", 1000, preemptionPolicy="Never"), priority_class("pushy", 2000))
    stage.create(pod("low", **needs))
    wait_for(lambda: stage.api.node_of("low"))

    stage.create(pod("patient", priorityClassName="patient", **needs))
    assert stage.settle() == {"low": contested}
    stage.give_a_turn()
    assert stage.api.placements("default") == {"low": contested}
    assert "deletionTimestamp" not in stage.api.get("Pod", "low")["metadata"]

    stage.create(pod("pushy", priorityClassName="pushy", **needs))
    wait_for(lambda: stage.api.placements("default") == {"pushy": contested}, timeout=60)
