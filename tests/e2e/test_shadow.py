"""`shadow` behind the real scheduler, under a role that can only read. SHADOW_SEEDS=0-9 plays more."""

import json
import os
import subprocess

import pytest

from tests.lab import volumes
from tests.lab.api import path_of
from tests.lab.churn import Churn
from tests.lab.command_line import run
from tests.lab.fault_proxy import FaultProxy, anything
from tests.lab.objects import node, pod, priority_class, runtime_class, taint, term, toleration
from tests.lab.process import Process, free_port
from tests.lab.read_only import reader
from tests.lab.scheduler_config import KUBE_EXTENDER
from tests.lab.seeds import seeds
from tests.lab.waiting import wait_for

WEB = {"app": "web"}
BINDINGS = int(os.environ.get("SHADOW_BINDINGS", 800))


def start(lab, kubeconfig, config=None):
    address = f"127.0.0.1:{free_port()}"
    command = [KUBE_EXTENDER, "shadow", "-o", "json", "--kubeconfig", kubeconfig, "--metrics-listen", address]
    command += ["--config", lab.write("extender", config)] if config else []
    shadow = lab.run(Process(command, lab.path("shadow.log"), f"http://{address}", ready_path="/metrics"))
    wait_for(lambda: "Following" in shadow.log())
    return shadow


def findings(shadow):
    return [json.loads(line) for line in shadow.log().splitlines() if line.startswith("{")]


def decisions(shadow, **labels):
    return shadow.metric("kube_extender_shadow_decisions_total", **labels)


@pytest.mark.parametrize("seed", seeds("SHADOW_SEEDS", "0-0"))
def test_no_false_alarm_under_churn(lab, plane, api, seed, record_property):
    churn = Churn(api, seed)
    shadow = start(lab, reader(plane), {"preemption": {"disruptionBudgets": "strict"}})
    scheduler = lab.scheduler(podMaxBackoffSeconds=2)
    controllers = lab.controller_manager("deployment", "replicaset", "statefulset", "job", "garbagecollector")
    proven = []
    with volumes.provisioning(api):
        while decisions(shadow, decision="binding", outcome="agreed") < BINDINGS:
            proven += assert_stock_slept_through(findings(shadow)[len(proven) :], api, scheduler)
            churn.step()
            wait_for(lambda: untried(api) < 20)
    controllers.kill()  # a Job replaces its pods late, and they would take the room that a finding names
    assert decisions(shadow, decision="victim") > BINDINGS / 200
    assert decisions(shadow, decision="unschedulable") > BINDINGS / 200
    assert len(api.list("PersistentVolume")) > BINDINGS / 40
    assert decisions(shadow, decision="binding", outcome="agreed") > 0.9 * decisions(
        shadow, decision="binding"
    )
    assert shadow.terminate() == bool(findings(shadow))
    assert_stock_slept_through(findings(shadow)[len(proven) :], api, scheduler)
    record_property("summary", shadow.tail(2))


def test_a_pod_that_stock_fails_to_wake_is_a_true_finding(lab, plane, api):
    api.create_all([node("n1"), pod("web", WEB, node="n1")])
    shadow, scheduler = start(lab, reader(plane)), lab.scheduler()
    # Stock 1.34 tries again only if the pod that leaves matches every term.
    api.create(pod("db", apart=[term(WEB), term({"app": "cache"})]))
    wait_for(lambda: api.why_pending("db"))
    api.delete("Pod", "web")
    wait_for(lambda: findings(shadow) or api.node_of("db"))
    wait_for(lambda: decisions(shadow), "shadow to judge the refusal or the binding")
    shadow.terminate()
    assert [each["pod"] for each in findings(shadow)] == ([] if api.node_of("db") else ["default/db"])
    assert_stock_slept_through(findings(shadow), api, scheduler)


def assert_stock_slept_through(found, api, scheduler):
    """A finding is true only if the scheduler has nothing left to try, yet uses the room once restarted."""
    if not found:
        return found
    assert {each["finding"] for each in found} == {"wouldPlace"}
    assert all("anti-affinity rules" in each["message"] for each in found)
    wait_for(
        lambda: not any(scheduler.metric("scheduler_pending_pods", queue=q) for q in ("active", "backoff"))
    )
    before = api.placements()
    fits = {each["pod"].removeprefix("default/"): each["node"] for each in found}
    assert not fits.keys() & before.keys()
    scheduler.restart()

    def used():
        new = {name: where for name, where in api.placements().items() if name not in before}
        return all(name in new or where in new.values() for name, where in fits.items())

    wait_for(used)
    return found


def untried(api):
    return sum("conditions" not in each["status"] for each in api.list("Pod", fieldSelector="spec.nodeName="))


def test_each_finding_once_and_not_a_single_write(lab, plane, api):
    protected = priority_class("quiet", 1, preemptionPolicy="Never")
    api.create_all(
        [node("n1"), node("n2"), node("box", taints=[taint("box")]), protected, priority_class("high", 100)]
    )
    api.create(runtime_class("box", nodeSelector={"kubernetes.io/hostname": "box"}))
    with FaultProxy(plane) as proxy:
        kubeconfig = reader(plane, server=proxy.url)
        shadow = start(lab, kubeconfig, {"preemption": {"protectNonPreempting": True}})
        lab.scheduler()
        api.create(pod("web-1", WEB, node="n1", cpu=3, priorityClassName="high"))
        api.create(pod("web-2", WEB, apart=[term(WEB)], schedulerName="by-hand"))
        binding = {"metadata": {"name": "web-2"}, "target": {"name": "n1"}}
        api.request("POST", path_of("Pod", "web-2", "default", "binding"), binding)
        api.mark_ready("web-2")

        api.create(pod("quiet", node="n2", cpu=3, priorityClassName="quiet"))
        api.create(pod("urgent", cpu=3, priorityClassName="high"))
        wait_for(lambda: api.node_of("urgent"))

        api.create(pod("boxed", runtimeClassName="box"))
        wait_for(lambda: api.why_pending("boxed"))
        api.patch("RuntimeClass", "box", {"scheduling": {"tolerations": [toleration("box")]}})
        wait_for(lambda: len(findings(shadow)) == 3)
        proxy.cut_watches()
        assert shadow.terminate() == 1
        assert {call.method for call in proxy.seen(anything)} == {"GET"}

    found = [[each[key] for key in ("finding", "pod", "node", "rule", "pods")] for each in findings(shadow)]
    assert sorted(found) == [
        ["wouldPlace", "default/boxed", "box", None, []],
        ["wouldRefuse", "default/web-2", "n1", "podAntiAffinity", ["default/web-1"]],
        ["wouldSpare", "default/quiet", "n2", "protection", ["default/urgent"]],
    ]
    assert "disagreed with 3: 4 bindings" in shadow.log()


def test_it_ends_by_itself_and_needs_a_cluster_that_it_may_watch(plane):
    command = [KUBE_EXTENDER, "shadow", "--duration", "0", "--kubeconfig", plane.kubeconfig()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout.partition(":")[0]) == (
        0,
        "Checked 0 decisions and disagreed with none",
    )
    for kubeconfig in (plane.kubeconfig(user="nobody"), plane.kubeconfig(server="https://127.0.0.1:1")):
        assert subprocess.run([*command[:-1], kubeconfig], capture_output=True).returncode == 2
    for bad in ("-1", "nan"):
        refused = run("shadow", "--duration", bad)
        assert (refused.exit_code, "--duration" in refused.output) == (2, True)
