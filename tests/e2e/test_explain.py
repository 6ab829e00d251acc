"""`explain` and `audit` on a live cluster, and predictions compared with the real controllers."""

import json
import os
import subprocess

from extender.model.pod import TEMPLATE_HASH
from tests.lab.binaries import binary
from tests.lab.objects import deployment, namespace, node, pod, term
from tests.lab.process import free_port
from tests.lab.rest import wait_for_rest
from tests.lab.scheduler_config import KUBE_EXTENDER
from tests.lab.waiting import wait_for

WEB = {"app": "web"}


def run(*command, kubeconfig, manifest=None):
    environment = os.environ | {"KUBECONFIG": str(kubeconfig), "PATH": str(KUBE_EXTENDER.parent)}
    return subprocess.run(
        command, input=json.dumps(manifest), capture_output=True, text=True, env=environment
    )


def test_as_a_kubectl_plugin_in_the_contexts_namespace_and_from_kubectls_own_dumps(plane, api, tmp_path):
    api.create_all([namespace("shop"), node("n1")])
    api.create(pod("web-1", WEB, namespace="shop", node="n1"))
    api.create(pod("web-2", WEB, namespace="shop", apart=[term(WEB)]))
    kubeconfig, kubectl = plane.kubeconfig(namespace="shop"), binary("kubectl")
    live = run(kubectl, "extender", "explain", "web-2", kubeconfig=kubeconfig)
    assert (live.returncode, live.stderr) == (1, "")
    assert "  n1  shop/web-1\n" in live.stdout
    for form in ("json", "yaml"):
        dump = run(kubectl, "get", "nodes,pods", "-A", "-o", form, kubeconfig=kubeconfig).stdout
        (path := tmp_path / form).write_text(dump)
        assert (
            run(KUBE_EXTENDER, "explain", "shop/web-2", "--snapshot", path, kubeconfig="").stdout
            == live.stdout
        )


def test_audit_finds_a_rule_that_a_relabel_broke(plane, api):
    api.create_all([node("n1"), pod("web", WEB, node="n1", apart=[term(WEB)]), pod("other", node="n1")])
    api.patch("Pod", "other", {"metadata": {"labels": WEB}})
    done = run(KUBE_EXTENDER, "audit", "-o", "json", kubeconfig=plane.kubeconfig())
    [found] = json.loads(done.stdout)["violations"]
    assert (done.returncode, found["pod"], found["pods"]) == (1, "default/web", ["default/other"])


def test_no_cluster_or_no_permission_exits_2_in_one_line(plane):
    nowhere = plane.kubeconfig(server=f"https://127.0.0.1:{free_port()}")
    for kubeconfig, words in ((nowhere, "127.0.0.1"), (plane.kubeconfig(user="nobody"), "lacks permission")):
        done = run(KUBE_EXTENDER, "audit", kubeconfig=kubeconfig)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
        assert words in done.stderr


def ready_by_version(api):
    """Plays the kubelet, and returns the ready pods' versions and how many the scheduler has refused."""
    versions, refused = [], 0
    for each in api.list("Pod"):
        conditions = {c["type"]: c["status"] for c in each["status"].get("conditions", ())}
        refused += conditions.get("PodScheduled") == "False"
        if conditions.get("Ready") == "True":
            versions.append(each["metadata"]["annotations"]["version"])
        elif "nodeName" in each["spec"]:
            api.mark_ready(each["metadata"]["name"])
    return "".join(sorted(versions)), refused


def version(number, apart, **strategy):
    manifest = deployment("web", 3, apart=[apart], **strategy)
    manifest["spec"]["template"]["metadata"]["annotations"] = {"version": str(number)}
    return manifest


def test_predicted_successes_deadlocks_and_fixes_come_true(lab, api):
    def predict_and_apply(manifest):
        arguments = ("explain", "-f", "-", "-o", "json")
        done = run(KUBE_EXTENDER, *arguments, kubeconfig=lab.plane.kubeconfig(), manifest=manifest)
        api.patch("Deployment", "web", {"spec": manifest["spec"]})
        return json.loads(done.stdout)["workloads"][0]["rollout"]

    by_revision = term(WEB, matchLabelKeys=[TEMPLATE_HASH])
    api.create_all([node("n1"), node("n2"), node("n3"), version(1, by_revision)])
    lab.controller_manager("deployment", "replicaset", wait=False)
    lab.scheduler()
    wait_for(lambda: ready_by_version(api) == ("111", 0), timeout=90)

    assert predict_and_apply(version(2, by_revision))["finishes"]
    wait_for(lambda: ready_by_version(api) == ("222", 0))

    rollout = predict_and_apply(version(3, term(WEB)))
    assert (rollout["finishes"], rollout["steps"], len(rollout["oldPodsLeft"])) == (False, 1, 3)
    wait_for(lambda: ready_by_version(api) == ("222", 1))
    wait_for_rest(lab)
    assert ready_by_version(api) == ("222", 1)

    assert "maxUnavailable: 1" in rollout["fixes"][0]
    assert predict_and_apply(version(3, term(WEB), unavailable=1))["finishes"]
    wait_for(lambda: ready_by_version(api) == ("333", 0))

    # matchLabelKeys on the new revision alone is not enough.
    assert not predict_and_apply(version(4, by_revision, unavailable=0))["finishes"]
    wait_for(lambda: ready_by_version(api) == ("333", 1))
    wait_for_rest(lab)
    assert ready_by_version(api) == ("333", 1)
