"""What each command makes of the rule in max_neighbours.py. test_new_rule.py registers it and runs these."""

from tests.lab.command_line import answer, run
from tests.lab.objects import deployment, node, pod, running
from tests.unit.cli.conftest import snapshot  # noqa: F401
from tests.unit.scheduling.new_rule.max_neighbours import ANNOTATION, CROWDED, NAME
from tests.unit.server.conftest import serve  # noqa: F401
from tests.unit.shadow.test_follower import Stage

# ruff: noqa: F811

ALONE = {ANNOTATION: "0"}
CLUSTER = node("busy"), node("empty"), pod("old", node="busy")
NOMINATED = pod("next", status={"nominatedNodeName": "empty"})


def loners(replicas):
    made = deployment("loner", replicas)
    made["spec"]["template"]["metadata"]["annotations"] = ALONE
    return made


async def test_filter(serve):
    verbs = await serve(*CLUSTER)
    reply = await verbs.filter(pod("new", annotations=ALONE))
    assert reply["NodeNames"] == ["empty"]
    assert reply["FailedAndUnresolvableNodes"] == {"busy": f"{CROWDED.message} (kube-extender)"}
    assert await verbs.passing(pod("plain")) == ["busy", "empty"]


async def test_bind(serve):
    first, second = pod("first", annotations=ALONE), pod("second", annotations=ALONE)
    verbs = await serve(*CLUSTER, first, second)
    assert await verbs.bind(first, "empty") == ""
    assert CROWDED.message in await verbs.bind(second, "empty")


def test_explain(snapshot):
    [found] = answer("explain", *snapshot(*CLUSTER), manifests=[pod("new", annotations=ALONE)])["pods"]
    assert found["feasible"] == ["empty"]
    assert found["rejected"] == {
        "busy": [{"rule": NAME, "message": "too many neighbours", "pods": ["default/old"]}]
    }


def test_explain_pending(snapshot):
    cluster = snapshot(node("busy"), pod("old", node="busy"), pod("new", annotations=ALONE))
    [group] = answer("explain", "--pending", *cluster)["groups"]
    assert (group["fits"], CROWDED.message in group["cause"]) == (False, True)


def test_simulate(snapshot):
    [loner] = running(loners(1), "empty")
    loner["metadata"]["annotations"] = ALONE
    stuck = run("simulate", "drain", "empty", *snapshot(*CLUSTER, loner))
    assert (stuck.exit_code, CROWDED.message in stuck.stdout) == (1, True)
    assert run("simulate", "drain", "empty", *snapshot(*CLUSTER, node("spare"), loner)).exit_code == 0


def test_simulate_a_release(snapshot):
    cluster = snapshot(*CLUSTER)
    assert [run("simulate", "apply", *cluster, manifests=[loners(n)]).exit_code for n in (1, 2)] == [0, 1]


def test_audit_reports_the_pod_that_breaks_it(snapshot):
    cluster = snapshot(*CLUSTER, pod("crowded", node="busy", annotations=ALONE))
    found = answer("audit", *cluster)
    [violation] = found["violations"]
    assert (found["exit"], violation["pod"], violation["rule"]) == (1, "default/crowded", NAME)
    assert "in the way: default/old on busy" in run("audit", *cluster).stdout


def test_audit_counts_neither_the_pod_itself_nor_a_nominated_one(snapshot):
    found = answer("audit", *snapshot(*CLUSTER, NOMINATED, pod("alone", node="empty", annotations=ALONE)))
    assert (found["exit"], found["violations"]) == (0, [])


def test_doctor_knows_the_annotation_and_its_misspellings(snapshot):
    assert answer("doctor", *snapshot(*CLUSTER, pod("p", node="empty", annotations=ALONE)))["problems"] == []
    misspelt = pod("p", node="empty", annotations={ANNOTATION.removesuffix("s"): "0"})
    [problem] = answer("doctor", *snapshot(*CLUSTER, misspelt))["problems"]
    assert problem["fix"] == f"Write {ANNOTATION}."


def test_doctor_warns_of_a_scheduler_that_does_not_call_us(snapshot, tmp_path):
    (config := tmp_path / "extender.yaml").write_text("schedulerNames: [ours]")
    cluster = snapshot(*CLUSTER, pod("p", node="empty", annotations=ALONE))
    [problem] = answer("doctor", "--config", config, *cluster)["problems"]
    assert (problem["check"], ANNOTATION in problem["message"]) == ("otherScheduler", True)


def test_shadow():
    stage = Stage(pod("old", node="n1"), pod("next", status={"nominatedNodeName": "n2"}))
    stage.bind(pod("crowded", annotations=ALONE), "n1")
    stage.bind(pod("alone", annotations=ALONE), "n2")
    assert stage.findings() == [("wouldRefuse", "crowded", NAME)]
