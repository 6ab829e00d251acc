"""Offload loses nothing: waking, volumes and bursts, on releases that wake pods differently."""

from collections import Counter

import pytest

from tests.lab import scheduler_config
from tests.lab.fault_proxy import FaultProxy, hold, is_watch
from tests.lab.objects import (
    ZONE,
    expression,
    node,
    node_affinity,
    pod,
    preferred,
    preferred_nodes,
    runtime_class,
    term,
)
from tests.lab.rest import wait_for_rest
from tests.lab.waiting import wait_for

pytestmark = pytest.mark.parametrize("kubernetes_version", ["1.31", "1.34"])

CAP = "kube-extender.dev/max-per-domain"


def test_a_pod_refused_on_a_lagging_cache_is_woken_when_it_catches_up(lab, api, plane):
    api.create(node("n1"))
    with FaultProxy(plane) as proxy:
        extender = lab.extender(kubeconfig=proxy.kubeconfig())
        lab.scheduler(scheduler_config.ours("offload", extender.url))
        with proxy.inject(hold, when=lambda call: is_watch(call) and call.path.endswith("/pods")) as lag:
            proxy.cut_watches()
            wait_for(lambda: lag.hits)
            api.create(pod("db", {"app": "db"}, node="n1"))
            api.create(pod("web", near=[term({"app": "db"})]))
            assert "didn't match pod affinity rules" in wait_for(lambda: api.why_pending("web"))
        assert wait_for(lambda: api.node_of("web")) == "n1"


def test_a_waiting_pod_is_still_woken_after_a_restart(lab, api):
    # The scheduler does not watch RuntimeClasses, so only we can wake this pod.
    api.create_all([node("n1"), runtime_class("kata")])
    api.create(pod("web", runtimeClassName="kata"))
    api.patch("RuntimeClass", "kata", {"scheduling": {"nodeSelector": {"pool": "none"}}})
    extender, scheduler = lab.start()
    wait_for(lambda: "RuntimeClass kata" in api.why_pending("web"))
    wait_for_rest(lab)
    assert scheduler.metric("scheduler_pending_pods", queue="unschedulable")
    assert "RuntimeClass kata" in api.why_pending("web")
    extender.kill()
    api.patch("RuntimeClass", "kata", {"scheduling": None})
    extender.start()
    assert wait_for(lambda: api.node_of("web")) == "n1"


def test_a_nomination_that_fails_for_a_reason_we_cannot_see_is_withdrawn(lab, api):
    taken = [node(f"taken{index}", zone="a") for index in range(100)]  # enough to be a sample
    api.create_all([*taken, node("barred", {"barred": "yes"}), pod("old", {"app": "web"}, node="taken0")])
    extender = lab.extender()
    config = scheduler_config.ours("offload", extender.url)
    unseen = node_affinity([expression("barred", "DoesNotExist")])["nodeAffinity"]
    config["profiles"][0]["pluginConfig"] = [{"name": "NodeAffinity", "args": {"addedAffinity": unseen}}]
    lab.scheduler(config)
    api.create(pod("web", apart=[term({"app": "web"}, ZONE)]))

    def writes():
        return extender.metric("kube_extender_controller_writes_total", controller="waiting", outcome="ok")

    def unmarked():
        web = api.get("Pod", "web")
        return not web["metadata"].get("annotations") and not web["status"].get("nominatedNodeName")

    wait_for(lambda: writes() >= 2 and unmarked())
    settled = writes()
    turns = wait_for_rest(lab)
    assert (unmarked(), writes() - turns) == (True, settled)
    assert settled <= 4


@pytest.mark.parametrize("blocked", [0, 120], ids=["every node offered", "a sample offered"])
def test_woken_pods_get_the_node_that_they_prefer(lab, api, blocked):
    # The scheduler does not watch RuntimeClasses, so only we can wake these pods.
    api.create_all(
        [node(f"n{index}", {"disk": "ssd"} if index == 7 else {}, zone="a") for index in range(12)]
    )
    api.create_all([runtime_class("box"), *(node(f"other{index}", zone="b") for index in range(blocked))])
    wish = preferred_nodes(expression("disk", "In", "ssd"))
    api.create_all([pod(name, affinity=wish, runtimeClassName="box") for name in "abc"])
    api.patch("RuntimeClass", "box", {"scheduling": {"nodeSelector": {ZONE: "none"}}})
    lab.start(percentageOfNodesToScore=1)
    wait_for(lambda: all(map(api.why_pending, "abc")))
    api.patch("RuntimeClass", "box", {"scheduling": {"nodeSelector": {ZONE: "a"}}})
    assert wait_for(lambda: len(api.placements()) == 3 and api.placements()) == dict.fromkeys("abc", "n7")


def test_the_node_that_we_choose_is_the_one_that_the_profile_would(lab, api):
    """Only we see that these few nodes fit, so we nominate, and a nominated node is not scored."""
    api.create_all(
        [node(f"n{index}", {"barred": "yes"} if index == 0 else {}, zone="a") for index in range(4)]
    )
    api.create_all([pod("full", node="n0", cpu=3), pod("half", node="n2", cpu=2), runtime_class("box")])
    api.create_all([node(f"other{index}", zone="b") for index in range(400)])
    api.create(pod("web", cpu="500m", runtimeClassName="box"))
    api.patch("RuntimeClass", "box", {"scheduling": {"nodeSelector": {ZONE: "none"}}})
    added = node_affinity([expression("barred", "DoesNotExist")])["nodeAffinity"]
    plugins = [
        {"name": "NodeAffinity", "args": {"addedAffinity": added}},
        {
            "name": "NodeResourcesFit",
            "args": {"scoringStrategy": {"type": "MostAllocated", "resources": [{"name": "cpu"}]}},
        },
    ]
    lab.start(config={"profiles": [{"pluginConfig": plugins}]}, percentageOfNodesToScore=1)
    wait_for(lambda: api.why_pending("web"))
    api.patch("RuntimeClass", "box", {"scheduling": {"nodeSelector": {ZONE: "a"}}})
    assert wait_for(lambda: api.node_of("web")) == "n2"


def test_pods_whose_blocker_goes_get_the_node_that_they_prefer(lab, api):
    api.create_all(
        [node(f"n{index}", {"disk": "ssd"} if index == 7 else {}, zone="a") for index in range(12)]
    )
    api.create(pod("blocker", {"app": "blocker"}, node="n0"))
    wish = preferred_nodes(expression("disk", "In", "ssd"))
    api.create_all([pod(name, affinity=wish, apart=[term({"app": "blocker"}, ZONE)]) for name in "abc"])
    lab.start()
    wait_for(lambda: all(map(api.why_pending, "abc")))
    api.delete("Pod", "blocker")
    assert wait_for(lambda: len(api.placements()) == 3 and api.placements()) == dict.fromkeys("abc", "n7")


def test_a_burst_of_replicas_wastes_few_binds(lab, api):
    # The larger a node, the more the scheduler wants it, so each pod is drawn to its predecessor's.
    api.create_all([node(f"n{index}", cpu=2 + index) for index in range(200)])
    apart = [term({"app": "web"})]
    api.create_all([pod(f"web-{index}", {"app": "web"}, cpu="500m", apart=apart) for index in range(200)])
    extender, _ = lab.start()
    wait_for(lambda: len(api.placements()) == 200, timeout=90)
    assert len(set(api.placements().values())) == 200
    refused = extender.metric("kube_extender_binds_total", outcome="refused")
    assert refused < 0.02 * extender.metric("kube_extender_binds_total")


def test_fourteen_pods_capped_at_three_a_zone_place_nine_and_a_freed_place_is_taken(lab, api):
    api.create_all([node(f"{zone}{index}", zone=zone) for zone in "abc" for index in range(2)])
    capped = {"annotations": {CAP: "3"}, "apart": [preferred(term({"app": "web"}, ZONE))]}
    api.create_all([pod(f"web-{index}", {"app": "web"}, **capped) for index in range(14)])
    lab.start()

    def settled(waiting):
        nodes = {each["metadata"]["name"]: each["spec"].get("nodeName") for each in api.list("Pod")}
        by_zone = Counter(name[0] for name in nodes.values() if name)
        pending = [name for name, on in nodes.items() if not on]
        assert max(by_zone.values(), default=0) <= 3
        return len(pending) == waiting and all(CAP in api.why_pending(name) for name in pending) and by_zone

    assert wait_for(lambda: settled(5)) == {"a": 3, "b": 3, "c": 3}
    api.delete("Pod", next(iter(api.placements())))
    assert wait_for(lambda: settled(4)) == {"a": 3, "b": 3, "c": 3}
