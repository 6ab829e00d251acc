"""`snapshot` of a real cluster."""

import pytest

from tests.lab import chart, volumes
from tests.lab.command_line import answer, run
from tests.lab.objects import IMAGE, ZONE, deployment, disruption_budget, job, node, pod, term
from tests.lab.read_only import reader
from tests.lab.rest import wait_for_rest
from tests.lab.waiting import wait_for

SECRET = "hunter2"
APART = deployment("web", 2, apart=[term({"app": "web"})], unavailable=0)


@pytest.fixture
def cluster(lab, api):
    secretive = [
        {"name": "main", "image": IMAGE, "args": [SECRET], "env": [{"name": "KEY", "value": SECRET}]}
    ]
    train = job("train", 1, nodeSelector={ZONE: "a"}, containers=secretive)
    train["spec"]["backoffLimit"] = 0
    api.create_all([node("n1", zone="a"), node("n2", zone="b"), *volumes.bound("disk", on=(ZONE, "b"))])
    api.create_all([APART, train, disruption_budget("web", {"app": "web"}, minAvailable=2)])
    api.create(pod("stuck", claims=["disk"], nodeSelector={ZONE: "a"}, annotations={"note": SECRET}))
    lab.scheduler()
    lab.controller_manager("deployment", "replicaset", "job", "disruption")
    for name in wait_for(lambda: len(placed := api.placements()) == 3 and placed):
        api.mark_ready(name)
    wait_for_rest(lab)


@pytest.mark.usefixtures("cluster")
def test_every_command_gives_the_same_answer_on_it(plane, tmp_path):

    chart.install(plane.kubeconfig(), {"mode": "full"})
    questions = [
        ("explain", "stuck"),
        ("explain", "--pending", "-A"),
        ("explain", "deploy/web"),
        ("simulate", "drain", "n1"),
        ("simulate", "outage", "n2"),
        ("audit",),
        ("doctor",),
    ]
    for kubeconfig in (plane.kubeconfig(), reader(plane)):
        result = run("snapshot", file := tmp_path / "cluster.json", "--kubeconfig", kubeconfig)
        assert (result.exit_code, result.stderr, SECRET in file.read_text()) == (0, "", False)
        for question in questions:
            assert answer(*question, "--snapshot", file) == answer(*question, "--kubeconfig", kubeconfig)
        assert answer("explain", "--snapshot", file, manifests=[APART])["workloads"][0]["unchanged"]
