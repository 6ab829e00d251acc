"""Releases as people ship them: what is rolled out, in which order, and what admission makes of it."""

import copy
import json

import pytest
import yaml

from tests.lab import volumes
from tests.lab.command_line import answer, first_line, run
from tests.lab.objects import (
    IMAGE,
    ZONE,
    deployment,
    disruption_budget,
    expression,
    job,
    limit_range,
    manifest,
    namespace,
    node,
    node_affinity,
    pod,
    quota,
    requesting,
    revised,
    running,
    service,
    spread,
    stateful_set,
    term,
)

WEB = {"app": "web"}
NODES = node("n1", zone="a"), node("n2", zone="b")
APART = deployment("web", 2, apart=[term(WEB)], unavailable=0)


@pytest.fixture
def applied(snapshot):
    def apply(manifests, *objects):
        return answer("simulate", "apply", *snapshot(*NODES, *objects), manifests=manifests)

    return apply


def live(workload, *nodes):
    return workload, *running(workload, *nodes)


def with_spec(workload, **fields):
    return workload | {"spec": workload["spec"] | fields}


@pytest.mark.parametrize("command", [("explain",), ("simulate", "apply")])
def test_an_unchanged_template_is_not_rolled_out(snapshot, command):
    cluster = snapshot(*NODES, *live(APART, "n1", "n2"))
    found = answer(*command, *cluster, manifests=[APART])
    assert (found["exit"], found["workloads"][0]["unchanged"]) == (0, True)
    assert answer(*command, *cluster, manifests=[revised(APART)])["exit"] == 1
    assert answer(*command, *cluster, manifests=[with_spec(APART, replicas=3)])["exit"] == 1


def test_a_rollout_that_is_under_way_goes_on_though_the_template_is_the_live_one(applied):
    new = revised(APART)
    stuck = json.loads(json.dumps(running(new, None)).replace("5d8", "7f4"))
    cluster = new, *running(APART, "n1", "n2"), *stuck
    assert applied([new], *cluster)["exit"] == 1
    assert applied([with_spec(new, strategy={"rollingUpdate": {"maxUnavailable": 1}})], *cluster)["exit"] == 0


@pytest.mark.parametrize(("partition", "status"), [(1, 0), (0, 1)])
def test_lowering_a_partition_rolls_out_the_live_template(applied, partition, status):
    old = stateful_set("db", 2, cpu=1)
    new = with_spec(revised(old, cpu=3), updateStrategy={"rollingUpdate": {"partition": partition}})
    pods = running(old, "n1")[0], running(new, "n1", "n2")[1]
    for each, revision in zip(pods, "ab", strict=True):
        each["metadata"]["labels"] = each["metadata"]["labels"] | {"controller-revision-hash": revision}
    found = applied([new], new | {"status": {"updateRevision": "b"}}, *pods, pod("other", node="n1", cpu=2))
    assert (found["exit"], found["workloads"][0]["unchanged"]) == (status, not status)


def test_a_template_that_the_dump_lacks_is_taken_as_changed(applied):
    assert applied([APART], *running(APART, "n1", "n2"))["exit"] == 1


@pytest.mark.parametrize("command", [("explain",), ("simulate", "apply")])
def test_a_release_that_makes_no_pods_is_a_yes(snapshot, command):
    manifests = [service("web", WEB), deployment("idle", 0, cpu=99)]
    assert run(*command, *snapshot(*NODES), manifests=manifests[:1]).exit_code == 0
    assert run(*command, *snapshot(*NODES), manifests=manifests).exit_code == 0


def test_more_replicas_first_scale_the_old_template(applied):
    old = deployment("web", 1, cpu=3, unavailable=0)
    new = with_spec(revised(old, cpu="1500m"), replicas=2)
    assert applied([new])["exit"] == 0
    assert applied([new], *live(old, "n1"))["exit"] == 1, "two old pods leave no room for a new one"


def test_a_paused_deployment_starts_no_rollout_and_still_scales(applied):
    cluster, huge = live(APART, "n1", "n2"), revised(APART, cpu=99)
    assert applied([with_spec(huge, paused=True)], *cluster)["exit"] == 0
    assert applied([with_spec(huge, paused=True, replicas=3)], *cluster)["exit"] == 1
    assert applied([huge], with_spec(APART, paused=True), *cluster[1:])["exit"] == 3


@pytest.mark.parametrize(("policy", "status"), [("OrderedReady", 1), ("Parallel", 0)])
def test_an_ordered_stateful_set_waits_on_the_pod_of_a_bad_revision(applied, policy, status):
    good = with_spec(stateful_set("db", 2), podManagementPolicy=policy)
    bad = revised(good, cpu=99)
    found = applied([good], bad, running(good, "n1")[0], running(bad, None, None)[1])
    assert (found["exit"], found["workloads"][0]["waitsFor"]) == (status, ["default/db-1"] * status)
    assert (
        found["fixes"] == ["StatefulSet default/db: After applying it, delete default/db-1 by hand."] * status
    )


@pytest.mark.parametrize(("partition", "status"), [(0, 1), (1, 0), (2, 0)])
def test_a_partition_keeps_the_pods_below_it(applied, partition, status):
    old = stateful_set("db", 2, cpu=1)
    new = with_spec(revised(old, cpu=3), updateStrategy={"rollingUpdate": {"partition": partition}})
    assert applied([new], *live(old, "n1", "n2"), pod("other", node="n1", cpu=2))["exit"] == status


def test_what_the_api_server_would_not_update(applied):
    found = applied([deployment("web", 2, {"app": "other"})], *live(APART, "n1", "n2"))
    assert (found["exit"], "selector" in found["refused"][0]["cause"]) == (1, True)
    assert applied([job("train", 1, cpu=2)], *live(job("train", 1, cpu=1), "n1"))["exit"] == 3


def hooked(workload, **annotations):
    keys = {"helm": "helm.sh/hook", "weight": "helm.sh/hook-weight"}
    keys |= {"argo": "argocd.argoproj.io/hook", "wave": "argocd.argoproj.io/sync-wave"}
    written = {keys[name]: value for name, value in annotations.items()}
    return workload | {"metadata": workload["metadata"] | {"annotations": written}}


@pytest.mark.parametrize(
    ("annotations", "status"),
    [
        ({}, 1),
        ({"helm": "pre-install,pre-upgrade"}, 0),
        ({"helm": "post-upgrade"}, 1),
        ({"helm": "test"}, 0),
        ({"helm": "pre-delete, post-rollback"}, 0),
        ({"argo": "PreSync"}, 0),
        ({"argo": "PostSync"}, 1),
        ({"argo": "SyncFail"}, 0),
        ({"wave": "-1"}, 0),
    ],
)
def test_a_job_fits_only_before_the_app_or_not_at_all(applied, annotations, status):
    assert (
        applied([deployment("web", 2, cpu=3), hooked(job("migrate", 1, cpu=3), **annotations)])["exit"]
        == status
    )


def test_hooks_run_one_by_one_and_a_stuck_one_ends_the_release(applied):
    hooks = [hooked(job(name, 2, cpu=3), helm="pre-upgrade") for name in "ab"]
    assert applied(hooks)["exit"] == 0
    needs_app = hooked(job("check", 1, near=[term(WEB)]), helm="pre-upgrade")
    found = applied([deployment("web", 1), needs_app])
    assert (found["exit"], [each["placed"] for each in found["workloads"]]) == (1, [0, 0])


def template(cpu):
    return deployment("web", 1, cpu=cpu)["spec"]["template"]


def rollout(cpu, **strategy):
    body = deployment("web", 2, cpu=cpu)["spec"] | {"strategy": strategy or {"canary": {}}}
    return manifest("argoproj.io/v1alpha1", "Rollout", "web", spec=body)


def leader_worker_set(cpu):
    body = {"replicas": 1, "leaderWorkerTemplate": {"size": 2, "workerTemplate": template(cpu)}}
    return manifest("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "web", spec=body)


def job_set(cpu):
    jobs = [{"name": "workers", "replicas": 2, "template": {"spec": {"template": template(cpu)}}}]
    return manifest("jobset.x-k8s.io/v1alpha2", "JobSet", "web", spec={"replicatedJobs": jobs})


def ray_cluster(cpu):
    workers = [{"groupName": "small", "minReplicas": 1, "template": template(cpu)}]
    body = {"headGroupSpec": {"template": template(cpu)}, "workerGroupSpecs": workers}
    return manifest("ray.io/v1", "RayCluster", "web", spec=body)


@pytest.mark.parametrize("kind", [rollout, leader_worker_set, job_set, ray_cluster])
def test_kinds_that_embed_templates_are_judged(applied, kind):
    found = applied([kind(3)])
    assert (found["exit"], sorted(each["to"] for each in found["moves"])) == (0, ["n1", "n2"])
    assert applied([kind(3)], pod("other", node="n1", cpu=2))["exit"] == 1


def test_an_exclusive_topology_keeps_a_group_together_and_others_out(applied):
    made = leader_worker_set(1)
    made["metadata"]["annotations"] = {"leaderworkerset.sigs.k8s.io/exclusive-topology": ZONE}
    assert len({each["to"] for each in applied([made])["moves"]}) == 1
    assert applied([with_spec(made, replicas=3)])["exit"] == 1


@pytest.mark.parametrize(("strategy", "status"), [({"blueGreen": {}}, 1), ({"canary": {"maxSurge": 1}}, 0)])
def test_blue_green_needs_room_beside_all_the_old_pods(applied, strategy, status):
    old = json.loads(
        json.dumps(running(deployment("web", 2, cpu="1500m"), "n1", "n1")).replace(
            "pod-template", "rollouts-pod-template"
        )
    )
    assert applied([rollout("2100m", **strategy)], *old)["exit"] == status


def test_a_definite_no_stays_a_no_beside_a_kind_that_we_cannot_judge(snapshot):
    other, cluster = manifest("example.com/v1", "Database", "pg", spec={"replicas": 3}), snapshot(*NODES)
    assert first_line("simulate", "apply", *cluster, manifests=[deployment("web", 1), other]) == (
        3,
        "Cannot tell: Database pg seems to make pods, and we cannot judge its kind.",
    )
    assert run("simulate", "apply", *cluster, manifests=[deployment("web", 1, cpu=9), other]).exit_code == 1


def test_the_new_pods_get_the_sidecar_and_the_selector_that_the_running_ones_got(applied):
    old = deployment("web", 1, cpu=1, unavailable=1)
    [injected] = copy.deepcopy(running(old, "n1"))
    injected["spec"]["containers"] += [
        {"name": "proxy", "image": IMAGE, "resources": {"requests": {"cpu": 1}}}
    ]
    injected["spec"]["nodeSelector"] = {ZONE: "a"}
    found = applied([revised(old, cpu=3)], old, injected)
    assert (found["exit"], found["moves"][0]["to"]) == (0, "n1")
    assert found["warnings"] == [
        "Deployment default/web: we assumed that admission gives its new pods a sidecar with 1 cpu, "
        f"the node selector {ZONE}=a"
    ]
    assert applied([revised(old, cpu="3500m")], old, injected)["exit"] == 1


def test_a_namespaces_selector_is_sure_only_if_its_pods_show_it(applied):
    selecting = namespace("default")
    selecting["metadata"]["annotations"] = {"scheduler.alpha.kubernetes.io/node-selector": f"{ZONE}=a"}
    assert applied([APART], selecting)["exit"] == 3
    assert applied([APART], selecting, pod("old", node="n1", nodeSelector={ZONE: "a"}))["exit"] == 1
    assert applied([APART], selecting, pod("old", node="n2"))["exit"] == 0


GPU = deployment("train", 2, containers=requesting({"example.com/gpu": 1}))
STORE = stateful_set("db", 2, templates=[volumes.claim("data", "late", size="2Gi")])
POLICIES = {
    "a ReplicaSet too many": ([deployment("web", 1)], {"count/replicasets.apps": (3, 3)}, 1),
    "room for a ReplicaSet": ([deployment("web", 1)], {"count/replicasets.apps": (3, 2)}, 0),
    "a Deployment too many": ([deployment("web", 1)], {"count/deployments.apps": (1, 1)}, 1),
    "a Service that may exist": ([service("web", WEB)], {"services": (1, 1)}, 3),
    "no Services at all": ([service("web", WEB)], {"services": (0, 0)}, 1),
    "an unmounted claim": (
        [volumes.claim("spare", "late", size="2Gi")],
        {"requests.storage": ("2Gi", "1Gi")},
        1,
    ),
    "a StatefulSet's claims": ([STORE], {"late.storageclass.storage.k8s.io/requests.storage": ("3Gi", 0)}, 1),
    "requests for a device": ([GPU], {"requests.example.com/gpu": (1, 0)}, 1),
    "limits for a device count for nothing": ([GPU], {"limits.example.com/gpu": (1, 0)}, 0),
}


@pytest.mark.parametrize("case", POLICIES)
def test_quotas(applied, case):
    manifests, amounts, status = POLICIES[case]
    hard, used = ({name: str(pair[side]) for name, pair in amounts.items()} for side in (0, 1))
    others = (
        node("gpu", resources={"example.com/gpu": "2"}),
        volumes.storage_class("late"),
        *volumes.bound("x"),
    )
    assert applied(manifests, *others, deployment("other", 0), quota("q", hard, used=used))["exit"] == status


@pytest.mark.parametrize(("most", "status"), [("1Gi", 1), ("2Gi", 0)])
def test_a_limit_range_bounds_claims(applied, most, status):
    bounds = limit_range("claims", {"type": "PersistentVolumeClaim", "max": {"storage": most}})
    for manifests in ([STORE], [volumes.claim("spare", "late", size="2Gi")]):
        assert (
            applied(manifests, volumes.storage_class("late"), *volumes.bound("x"), bounds)["exit"] == status
        )


@pytest.mark.parametrize(("least", "warned"), [(1, False), (2, True)])
def test_a_budget_that_will_block_every_drain_draws_a_warning(applied, least, warned):
    found = applied([APART, disruption_budget("web", WEB, minAvailable=least)])
    assert (found["exit"], any("will block every drain" in each for each in found["warnings"])) == (0, warned)


@pytest.mark.parametrize("keys", [None, ["pod-template-hash"]])
def test_a_rollout_that_can_end_skewed_draws_a_warning(applied, keys):
    old = deployment("web", 4, topologySpreadConstraints=[spread(WEB, matchLabelKeys=keys)])
    found = applied([revised(old)], *live(old, "n1", "n1", "n2", "n2"))
    assert (found["exit"], any("above its maxSkew" in each for each in found["warnings"])) == (0, not keys)


def test_a_term_with_an_invalid_value_matches_nothing_and_a_newer_api_server_refuses_it(snapshot):
    invalid, valid = [expression(ZONE, "NotIn", "not a value")], [expression(ZONE, "In", "b")]

    def placed(version, *terms):
        nodes = (
            each | {"status": each["status"] | {"nodeInfo": {"kubeletVersion": version}}} for each in NODES
        )
        web = deployment("web", 1, affinity=node_affinity(*terms))
        return [
            each["to"] for each in answer("simulate", "apply", *snapshot(*nodes), manifests=[web])["moves"]
        ]

    assert (placed("v1.31.4", invalid), placed("v1.31.4", invalid, valid)) == ([], ["n2"])
    assert (placed("v1.34.3", invalid, valid), placed("v1.34.3", valid)) == ([], ["n2"])


def test_a_name_that_the_api_server_would_refuse(snapshot):
    result = run("simulate", "apply", *snapshot(*NODES), manifests=[deployment("My_App", 1, WEB)])
    assert (result.exit_code, "metadata.name: 'My_App' must be" in result.stderr) == (2, True)
    assert run("simulate", "apply", *snapshot(*NODES), manifests=[stateful_set("x" * 53, 1)]).exit_code == 1


def test_a_drain_or_an_outage_after_a_release(snapshot):
    cluster, one = snapshot(*NODES, pod("other", node="n2")), deployment("web", 1)
    for command in ("drain", "outage"):
        assert run("simulate", command, "n1", *cluster, manifests=[one]).exit_code == 0
        assert run("simulate", command, "n1", *cluster, manifests=[APART]).exit_code == 1
        text = run("simulate", command, "n1", *cluster, manifests=[revised(one, cpu=9)]).stdout
        assert f"So the {command} was not played" in text
    guarded = [deployment("web", 1, nodeSelector={ZONE: "a"}), disruption_budget("web", WEB, minAvailable=1)]
    assert answer("simulate", "drain", "n1", *cluster, manifests=guarded)["blocked"]


def test_a_folder_is_read_whole_but_for_hidden_files(snapshot, tmp_path):
    files = {
        "chart/templates/web.yaml": APART,
        "chart/job.JSON": job("b", 1),
        "chart/.git/old.yml": pod("p", cpu=9),
    }
    for name, content in {**files, "chart/README.md": "text"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(json.dumps(content))
    found = answer("simulate", "apply", *snapshot(*NODES), "-f", tmp_path / "chart")
    assert (found["exit"], [each["name"] for each in found["workloads"]]) == (0, ["default/b", "default/web"])
    (tmp_path / "empty").mkdir()
    assert "has no objects in" in run("explain", *snapshot(*NODES), "-f", tmp_path / "empty").stderr


@pytest.mark.parametrize("name", ["deploy/web", "deployment/web", "deployments.apps/web"])
def test_explain_plays_a_live_workloads_next_rollout(snapshot, name):
    assert answer("explain", name, *snapshot(*NODES, *live(APART, "n1", "n2")))["exit"] == 1
    assert answer("explain", name, *snapshot(*NODES, node("n3"), *live(APART, "n1", "n2")))["exit"] == 0
    result = run("explain", name, "-n", "shop", *snapshot(*NODES, APART))
    assert (result.exit_code, "did you mean -n default?" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("batch", "said"), [("1%", "1 at a time"), ("34%", "2 at a time"), ("0%", "from 1% to 100%")]
)
def test_a_batch_may_be_a_percentage(snapshot, batch, said):
    assert (
        said
        in run("simulate", "drain", "n1", "n2", "n3", "--batch", batch, *snapshot(*NODES, node("n3"))).output
    )


def test_the_schedulers_configuration_is_told_apart_from_ours(snapshot, tmp_path):
    (path := tmp_path / "scheduler.yaml").write_text(yaml.safe_dump({"kind": "KubeSchedulerConfiguration"}))
    result = run("audit", *snapshot(*NODES), "--config", path)
    assert (result.exit_code, "KubeSchedulerConfiguration" in result.stderr) == (2, True)


def test_the_pod_that_spoils_a_budget_is_named_and_an_operators_budget_is_not_to_be_edited(snapshot):
    pods = *running(APART, "n1"), *running(job("backup", 1, WEB), "n2")
    budget = disruption_budget("web", WEB, maxUnavailable=1)
    found = answer("simulate", "drain", "n1", *snapshot(*NODES, *pods, budget))
    assert "default/backup-0" in found["blocked"][0]["cause"]
    owned = disruption_budget("web", WEB, minAvailable=1)
    owned["metadata"]["ownerReferences"] = [{"kind": "Cluster", "name": "pg", "controller": True}]
    text = run("simulate", "drain", "n1", *snapshot(*NODES, pods[0], owned)).stdout
    assert ("It belongs to Cluster" in text, "set minAvailable" in text) == (True, False)
