"""In full mode a waiting pod is looked after alike, whoever else calls and even if we restart."""

import pytest

from tests.lab.objects import HOSTNAME, node, pod, priority_class, runtime_class, spread, term
from tests.lab.volumes import claim, storage_class
from tests.lab.waiting import wait_for

WEB = {"app": "web"}
NAMES = [f"n{index:03}" for index in range(300)]


def ask(extender, stray, names):
    """On the route of the other modes."""
    return extender.post("/filter", {"Pod": stray, "NodeNames": names})["NodeNames"]


@pytest.mark.parametrize("restart", [False, True], ids=["running", "restarted"])
def test_a_pod_that_waits_for_spread_gets_its_one_victim_among_stray_calls(lab, api, restart):
    """Only on n217 can an eviction cure the skew, and the scheduler's sample of the nodes misses it."""
    api.create_all([priority_class("high", 1000), *map(node, NAMES), node("empty", unschedulable=True)])
    api.create_all([pod(f"web-{name}", WEB, node=name, priorityClassName="high") for name in NAMES])
    api.create(pod("bystander", node="n000"))
    extender, _ = lab.start("full", percentageOfNodesToScore=1)
    evenly = {"topologySpreadConstraints": [spread(WEB, HOSTNAME)]}
    api.create(pod("urgent", WEB, priorityClassName="high", **evenly))
    wait_for(lambda: "300 node(s) didn't match pod topology spread constraints" in api.why_pending("urgent"))

    if restart:
        extender.restart()
    assert ask(extender, pod("stray", WEB, **evenly), ["n000"]) == ["n000"]
    api.create(pod("lowly", WEB, node="n217"))
    api.delete("Pod", "web-n217")

    def node_of_urgent():
        ask(extender, pod("stray"), ["n000"])
        return api.node_of("urgent")

    assert wait_for(node_of_urgent) == "n217"
    assert len(placed := api.placements()) == 301
    assert "lowly" not in placed


def test_a_pod_that_waited_through_a_restart_is_woken_for_the_zone_that_keeps_its_spread(lab, api):
    # The scheduler does not watch RuntimeClasses, so it makes no call until we wake the pod.
    api.create_all([node("a", zone="a", cpu=64), node("b", zone="b"), runtime_class("box")])
    api.create(pod("old", WEB, node="a"))
    api.create(pod("web", WEB, cpu=2, runtimeClassName="box", topologySpreadConstraints=[spread(WEB)]))
    api.patch("RuntimeClass", "box", {"scheduling": {"nodeSelector": {"pool": "none"}}})
    extender, scheduler = lab.start("full")
    wait_for(lambda: "RuntimeClass box" in api.why_pending("web"))
    wait_for(lambda: scheduler.metric("scheduler_pending_pods", queue="unschedulable"))
    extender.kill()
    api.patch("RuntimeClass", "box", {"scheduling": None})
    extender.start()
    assert wait_for(lambda: api.node_of("web")) == "b"


def test_a_made_up_pod_with_a_claim_keeps_nobody_off_a_node(lab, api):
    api.create_all([node("only"), storage_class("late"), claim("data", "late")])
    extender, _ = lab.start("full")
    assert ask(extender, pod("stray", WEB, claims=["data"]), ["only"]) == ["only"]
    api.create(pod("web", WEB, apart=[term(WEB)]))
    assert wait_for(lambda: api.node_of("web")) == "only"
