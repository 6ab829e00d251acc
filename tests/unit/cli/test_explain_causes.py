"""The first line gives the real cause, for one pod and for all that are pending."""

import pytest

from extender.explain import causes
from extender.scheduling.diagnosis import diagnose
from tests.lab import volumes
from tests.lab.command_line import answer, first_line, run
from tests.lab.objects import deployment, node, pod, running, taint, term

NODES = node("n1"), node("n2")


def refused(message):
    return {
        "phase": "Pending",
        "conditions": [{"type": "PodScheduled", "status": "False", "message": message}],
    }


def waiting(reason, phase="Pending"):
    return {"phase": phase, "containerStatuses": [{"name": "main", "state": {"waiting": {"reason": reason}}}]}


UNREADY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}]}
CUSTOM = refused("0/2 nodes are available: 2 had no licence. preemption: 0/2 nodes are available.")
CAUSES = {
    "is held by the scheduling gate example.com/approval.": {"gates": ["example.com/approval"]},
    "is held by the scheduling gates a, b.": {"gates": "ab"},
    "has never been looked at by its scheduler, batch.": {"schedulerName": "batch"},
    "has never been looked at by its scheduler, default-scheduler.": {},
    "for a reason that we do not check: had no licence.": {"status": CUSTOM},
    "has not tried again or knows": {"status": refused("0/2 nodes are available: 2 Insufficient cpu.")},
    "was failed by default-scheduler: binding rejected": {"status": refused("binding rejected")},
    "is not running (ImagePullBackOff): that is not a scheduling problem": {
        "node": "n1",
        "status": waiting("ImagePullBackOff"),
    },
    "is not running (CrashLoopBackOff)": {"node": "n1", "status": waiting("CrashLoopBackOff", "Running")},
    "is bound to n1 and is not running: that is not": {"node": "n1", "status": {"phase": "Pending"}},
    "is bound to n1 and is not ready: that is not": {"node": "n1", "status": UNREADY},
    "is bound to n9, which does not exist": {"node": "n9"},
}


@pytest.mark.parametrize("cause", CAUSES)
def test_a_pod_that_would_fit_and_does_not_run(snapshot, cause):
    cluster = snapshot(*NODES, pod("p", **CAUSES[cause]))
    status, line = first_line("explain", "p", *cluster)
    unknown = CAUSES[cause].get("status") is CUSTOM
    assert (status, cause in line, "fits" in line) == (3 if unknown else 0, True, False)
    [entry] = answer("explain", "p", *cluster)["pods"]
    assert entry["feasible"] == ["n1", "n2"]
    assert line == f"{'Cannot tell: ' * unknown}default/p {entry['cause']}."


def test_a_pod_that_is_held_and_fits_nowhere_is_told_both(snapshot):
    cluster = snapshot(*NODES, pod("p", gates="a", cpu=9), pod("q", cpu=9, status=CUSTOM))
    assert first_line("explain", "p", *cluster) == (
        1,
        "default/p is held by the scheduling gate a, and fits none of 2 nodes.",
    )
    assert "last said: 0/2 nodes are available: 2 had no licence" in run("explain", "q", *cluster).stdout


def test_a_pod_that_waits_for_a_volume(snapshot):
    made = volumes.storage_class("late"), volumes.claim("new", "late", selected="n1"), *volumes.bound("disk")
    holder = pod("old", node="n1", claims=["disk"])
    parted = pod("parted", node="n2", claims=["disk"], status=waiting("ContainerCreating"))
    cluster = snapshot(*NODES, *made, holder, parted, pod("p", claims=["new"]))
    assert first_line("explain", "p", *cluster)[1] == "default/p waits for its volume to be provisioned."
    assert (
        "ReadWriteOnce claim default/disk is in use by default/old on n1"
        in first_line("explain", "parted", *cluster)[1]
    )
    assert first_line("explain", "old", *cluster)[0] == 0


@pytest.fixture
def crowded(snapshot):
    web = deployment("web", 5, apart=[term({"app": "web"})])
    return snapshot(
        *NODES,
        node("gpu", taints=[taint("gpu")]),
        *running(web, "n1", "n2", None, None, None),
        pod("big", cpu=9),
        pod("bigger", cpu=10),
        pod("held", gates="a", namespace="ops"),
    )


def test_pending_pods_are_grouped_by_what_the_nearest_nodes_lack(crowded):
    found = answer("explain", "--pending", "-A", *crowded)
    assert [(len(group["pods"]), group["fits"]) for group in found["groups"]] == [
        (3, False),
        (2, False),
        (1, True),
    ]
    assert ["anti-affinity" in found["groups"][0]["cause"], found["groups"][1]["cause"]] == [
        True,
        "fits nowhere: node(s) had insufficient cpu",
    ]
    assert (found["exit"], found["pods"][0]["rejected"]["n1"][0]["pods"]) == (1, ["default/web-5d8-0"])


def test_pending_keeps_to_a_namespace_and_says_that_there_are_others(crowded):
    result = run("explain", "--pending", "-n", "ops", *crowded)
    assert (result.exit_code, result.stdout.splitlines()[0]) == (0, "1 pending pod in ops, for 1 cause.")
    assert "Other namespaces have 5 pending pods" in result.stdout
    assert first_line("explain", "--pending", "-n", "none", *crowded) == (0, "No pod is pending in none.")


def test_replicas_are_judged_once(crowded, monkeypatch):
    judged = []
    monkeypatch.setattr(
        causes, "diagnose", lambda pod, *rest: judged.append(pod.name) or diagnose(pod, *rest)
    )
    run("explain", "--pending", *crowded)
    assert judged == ["big", "bigger", "web-5d8-2"]


def test_the_json_of_many_pods_keeps_the_nearest_misses(crowded, monkeypatch):
    monkeypatch.setattr(causes, "NODES_LISTED", 0)
    monkeypatch.setattr(causes, "FEWEST_LISTED", 2)
    found = answer("explain", "--pending", *crowded)
    assert (found["listsEveryNode"], list(found["pods"][0]["rejected"])) == (False, ["n1", "n2"])
