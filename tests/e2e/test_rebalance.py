"""`rebalance --apply` under the real controllers and a stock scheduler. REBALANCE_SEEDS=0-99 tries more."""

import json
import pty
import signal
import subprocess
from collections import Counter

import pytest

from tests.lab import chart
from tests.lab.command_line import answer
from tests.lab.drifted_cluster import App, DriftedCluster, Host
from tests.lab.kubelets import app_of
from tests.lab.objects import deployment, manifest
from tests.lab.read_only import is_allowed, reader
from tests.lab.rebalance_player import apply, build, command, witnessed
from tests.lab.seeds import seeds
from tests.lab.waiting import wait_for

BUSY = 0
"""The seed of a cluster that needs several moves."""
ROOMY = {name: Host(name, 12, is_fast=True) for name in "abc"}


def crowded(name, kind="web", replicas=3, **fields):
    return App(name, kind, 1, "zones", 1, "", ("a",) * replicas, **fields)


def nodes_of(api, app):
    return sorted(each["spec"].get("nodeName", "") for each in api.list("Pod") if app_of(each) == app)


def moves_on_record(api):
    return [each for each in api.events("web") if each["reason"] == "Rebalanced"]


@pytest.mark.parametrize("seed", seeds("REBALANCE_SEEDS") or [BUSY])
def test_a_random_cluster_is_repaired_without_harm(lab, api, seed, record_property):
    cluster = DriftedCluster.of(seed)
    kubelets, evictor = build(cluster, lab), reader(lab.plane, may_create=["pods/eviction"])
    with witnessed(api) as witness, kubelets.at_work():
        told = apply(evictor, "--timeout", "60")
    witness.check()
    assert all(cluster.apps[name].may_move for name in witness.evicted)
    assert len(told["moves"]) == len(witness.gone) >= 3 * (seed == BUSY)
    assert "Stopped" not in told["said"]
    placed = Counter(app_of(each) for each in kubelets.come_to_rest() if "nodeName" in each["spec"])
    assert placed == {name: len(app.homes) for name, app in cluster.apps.items()}

    again = answer("rebalance", "--kubeconfig", evictor)
    assert (again["moves"], again["exit"]) == ([], told["exit"])
    record_property("moves", len(told["moves"]))
    record_property("unrepaired", len(told["unrepaired"]))


def test_it_asks_first_and_can_be_interrupted_and_run_again(lab, api):
    kubelets = build(DriftedCluster(ROOMY, [crowded("web", replicas=6, budget=1)]), lab)
    evictor = reader(lab.plane, may_create=["pods/eviction", "events"])
    keyboard, terminal = pty.openpty()
    with witnessed(api) as witness, open(keyboard, "wb", 0) as typing, open(terminal, "rb") as stdin:
        typing.write(b"n\n")
        declined = subprocess.run(command(evictor), stdin=stdin, capture_output=True, text=True, check=False)
        assert (declined.returncode, nodes_of(api, "web")) == (1, ["a"] * 6)
        assert "4 evictions would repair everything." in declined.stderr

        typing.write(b"y\n")
        with subprocess.Popen(command(evictor), stdin=stdin, stderr=subprocess.DEVNULL) as first:
            try:
                wait_for(lambda: moves_on_record(api), timeout=60)  # no kubelet starts the replacement yet
            finally:
                first.send_signal(signal.SIGTERM)
        assert (first.returncode, len(moves_on_record(api))) == (128 + signal.SIGINT, 1)

        second = command(evictor, "--yes")
        with subprocess.Popen(second, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as again:
            assert again.stderr.readline() == b"No eviction would help with 1 problem.\n"
            with kubelets.at_work():
                told = json.loads(again.communicate()[0])
    witness.check()
    assert (told["answer"], len(told["moves"]), nodes_of(api, "web")) == ("yes", 3, [*"aabbcc"])
    about = {"kind": "Deployment", "uid": api.get("Deployment", "web")["metadata"]["uid"]}
    assert [about.items() <= each["involvedObject"].items() for each in moves_on_record(api)] == [True] * 4


def cron_job_of_the_example(plane):
    """Returns its arguments, and a kubeconfig for its service account."""
    shipped = chart.documents(chart.READ_ONLY_ROLE.read_text() + "---\n" + chart.REBALANCE_JOB.read_text())
    for each in shipped:
        plane.api.create(each)
    job = chart.one(shipped, "CronJob")
    spec, home = job["spec"]["jobTemplate"]["spec"]["template"]["spec"], job["metadata"]["namespace"]
    plane.api.create(
        manifest("v1", "Pod", "trial", namespace=home, spec=spec), dryRun="All"
    )  # as `restricted`
    token = plane.api.token(spec["serviceAccountName"], home)
    wait_for(lambda: is_allowed(plane, token))
    return spec["containers"][0]["args"], plane.kubeconfig(token=token)


def test_the_cron_job_stops_with_a_workload_whose_replacement_is_never_ready(lab, api):
    (verb, *flags), kubeconfig = cron_job_of_the_example(lab.plane)
    kubelets = build(DriftedCluster(ROOMY, [crowded("queue", "queue"), crowded("web")]), lab)
    kubelets.unready_app = "web"
    with witnessed(api) as witness, kubelets.at_work():
        told = apply(kubeconfig, *flags, "--timeout", "15")
    assert (verb, told["exit"], witness.evicted) == ("rebalance", 1, {"queue": 2, "web": 1})
    assert "Stopped evicting from Deployment default/web" in told["said"]
    assert "is not ready after 15 s" in told["unrepaired"][0]["cause"]
    assert "RebalanceStopped" in {each["reason"] for each in api.events("web")}


TWO_IN_THE_WAY = DriftedCluster(
    {name: Host(name, cpu, is_fast=True) for name, cpu in {"a": 5, "b": 4, "c": 4}.items()},
    [App("web", "web", 3, "", 1, "", ("a",)), App("queue", "queue", 2, "", 1, "", ("a",))],
)


@pytest.mark.parametrize("seed", [None, *seeds("REBALANCE_SEEDS")])
def test_pods_are_moved_for_a_pending_pod_only_if_it_then_gets_a_node(lab, api, seed, record_property):
    cluster = TWO_IN_THE_WAY if seed is None else DriftedCluster.of(seed)
    kubelets = build(cluster, lab)
    api.create(deployment("large", 1, cpu=cluster.most_room + 1 + (seed or 0) % 2))
    [wanting] = [each["metadata"]["name"] for each in kubelets.come_to_rest() if app_of(each) == "large"]
    with witnessed(api) as witness, kubelets.at_work():
        told = apply(lab.plane.kubeconfig(), "--for", wanting, "--timeout", "60")
    witness.check()
    pending = [app_of(each) for each in kubelets.come_to_rest() if "nodeName" not in each["spec"]]
    assert (told["exit"], pending) == ((0, []) if witness.gone else (1, ["large"])), told["said"]
    assert seed is not None or witness.evicted == {"web": 1, "queue": 1}
    record_property("moves", len(told["moves"]))
