"""The time between a preemption and the bind: one set of victims, no stranded nominee, and no stall."""

import os

import pytest

from extender.config import MODES
from extender.model.pod import NOMINATION, UNSCHEDULABLE_SINCE
from extender.model.priority_class import PREEMPT_AFTER
from tests.lab import scheduler_config, volumes
from tests.lab.history import is_victim
from tests.lab.loners import loner
from tests.lab.modes import EVERY_MODE, STOCK, WITH_PLUGINS_OFF
from tests.lab.objects import ZONE, node, pod, priority_class, spread, taint, term
from tests.lab.rest import wait_for_rest
from tests.lab.waiting import wait_for
from tests.lab.webhooks import slow_webhook

FULL_MODE = pytest.mark.parametrize("mode", [*STOCK, "full"])
SLOW = {"terminationGracePeriodSeconds": 600}
QUICK_RETRIES = {"podInitialBackoffSeconds": 1, "podMaxBackoffSeconds": 1}
WEB, NOISY = {"app": "web"}, {"app": "noisy"}
UNREACHABLE = [taint("node.kubernetes.io/unreachable")]


@pytest.fixture(autouse=True)
def classes(api):
    polite = priority_class("polite", 1000, preemptionPolicy="Never")
    api.create_all([priority_class("high", 1000), priority_class("top", 5000), polite])


def start(lab, mode, **settings):
    """The extender, if any, and the scheduler."""
    return (None, lab.scheduler(**settings)) if mode == "stock" else lab.start(mode, **settings)


def urgent(name="urgent", labels=None, *, priority="high", **spec):
    return pod(name, labels, priorityClassName=priority, **spec)


def victims(api):
    """Name to node, for those that are still terminating."""
    return {p["metadata"]["name"]: p["spec"]["nodeName"] for p in api.list("Pod") if is_victim(p)}


def nomination(api, name="urgent"):
    return api.get("Pod", name)["status"].get("nominatedNodeName")


def retry(api, scheduler, on, unless=lambda: False):
    """A pod's departure makes the scheduler try again."""
    before = scheduler.metric("scheduler_schedule_attempts_total")

    def retried():
        api.create(pod("passer-by", NOISY, node=on))
        api.delete("Pod", "passer-by")
        return scheduler.metric("scheduler_schedule_attempts_total") > before or unless()

    wait_for(retried)


def full_nodes_and_one_with_a_sibling(api):
    api.create_all([node(f"n{index}", zone="a" if index else "b") for index in range(9)])
    api.create(urgent("sibling", WEB, node="n0"))
    api.create_all([pod(f"filler-{index}", node=f"n{index}", cpu=4, **SLOW) for index in range(1, 9)])


@pytest.mark.parametrize(
    ("mode", "rule"),
    [
        *((mode, {"apart": [term(WEB)]}) for mode in [*STOCK, "offload"]),
        *((mode, {"topologySpreadConstraints": [spread(WEB)]}) for mode in [*STOCK, "full"]),
    ],
)
def test_a_victims_mark_wakes_the_preemptor_and_costs_nobody_else(lab, api, mode, rule):
    full_nodes_and_one_with_a_sibling(api)
    start(lab, mode)
    for _ in range(4):
        api.create(urgent(labels=WEB, cpu=4, **rule))
        wait_for(lambda: victims(api))
        wait_for_rest(lab)
        assert len(victims(api)) == 1
        ((name, on),) = victims(api).items()
        assert wait_for(lambda: nomination(api)) == on
        api.delete("Pod", name, gracePeriodSeconds=0)
        assert wait_for(lambda: api.node_of("urgent")) == on
        # In this order the node is never empty, even for a scheduler that sees bound pods late.
        api.create(pod(name, node=on, cpu=4, **SLOW))
        api.delete("Pod", "urgent")


@pytest.mark.parametrize("mode", MODES[1:])
def test_a_restart_that_erases_the_nomination_costs_no_second_victim(lab, api, mode):
    full_nodes_and_one_with_a_sibling(api)
    extender, scheduler = start(lab, mode, **QUICK_RETRIES)
    api.create(urgent(labels=WEB, cpu=4, apart=[term(WEB)]))
    first = wait_for(lambda: victims(api))
    for _ in range(2):
        extender.kill()
        retry(api, scheduler, "n0")
        wait_for(lambda: "connection refused" in api.why_pending("urgent") and not nomination(api))
        extender.start()
        wait_for(lambda: "nodes are available" in api.why_pending("urgent") and nomination(api))
        wait_for_rest(lab)
        assert victims(api) == first
    ((name, on),) = first.items()
    api.delete("Pod", name, gracePeriodSeconds=0)
    assert (wait_for(lambda: api.node_of("urgent")), victims(api)) == (on, {})


@FULL_MODE
def test_replicas_that_repel_each_other_preempt_on_a_node_each(lab, api, mode):
    api.create_all([node(f"n{index}") for index in range(8)])
    api.create_all([pod(f"filler-{index}", node=f"n{index}", cpu=4, **SLOW) for index in range(8)])
    for index in range(8):  # the latest to start is the best victim for every replica
        started = {"status": {"startTime": f"2026-01-01T00:00:0{index}Z"}}
        api.patch("Pod", f"filler-{index}", started, subresource="status")
    names = [f"web-{index}" for index in range(6)]
    api.create_all([loner(name, cpu="500m", priorityClassName="high") for name in names])
    start(lab, mode)
    nodes = {f"n{index}" for index in range(2, 8)}
    wait_for(lambda: {nomination(api, name) for name in names} == set(victims(api).values()) == nodes)


class TestOnASampledCluster:
    @WITH_PLUGINS_OFF
    def test_a_free_place_goes_to_the_most_important_pod_that_waits(self, lab, api, mode):
        names = [f"n{index:03}" for index in range(400)]
        api.create_all(map(node, names))
        api.create_all([loner(f"web-{name}", node=name, priorityClassName="top") for name in names])
        start(lab, mode, **QUICK_RETRIES)
        low = [f"low-{index}" for index in range(3)]
        api.create_all(map(loner, low))
        for turn, freed in enumerate(names[::67]):
            name = f"important-{turn}"
            api.create(loner(name, priorityClassName="polite" if turn % 2 else "high"))
            wait_for(lambda name=name: all(map(api.why_pending, [name, *low])))
            api.delete("Pod", f"web-{freed}")
            wait_for(lambda name=name: any(map(api.node_of, [name, *low])))
            assert [api.node_of(each) for each in (name, *low)] == [freed, None, None, None]

    @FULL_MODE
    def test_a_preemptor_takes_room_that_comes_free_while_its_victim_terminates(self, lab, api, mode):
        names = [f"n{index:03}" for index in range(400)]
        api.create_all(map(node, names))
        api.create_all([urgent(f"noisy-{name}", NOISY, node=name, priority="top") for name in names[2:]])
        api.create_all([pod("by-us", NOISY, node="n000", **SLOW), pod("big", node="n001", cpu=4, **SLOW)])
        start(lab, mode, percentageOfNodesToScore=1, **QUICK_RETRIES)
        for turn, freed in enumerate(names[50::100]):
            name = f"urgent-{turn}"
            api.create(urgent(name, {"app": "noisy"}, cpu=1, apart=[term(NOISY)]))
            wait_for(lambda name=name: nomination(api, name) in victims(api).values())
            api.delete("Pod", f"noisy-{freed}")
            assert wait_for(lambda name=name: api.node_of(name)) == freed


@EVERY_MODE
def test_a_preemptor_leaves_a_node_that_dies_with_its_victim_on_it(lab, api, mode):
    api.create_all([node("n1"), node("n2"), *(pod(f"on-{n}", NOISY, node=n, **SLOW) for n in ("n1", "n2"))])
    start(lab, mode, **QUICK_RETRIES)
    api.create(urgent(apart=[term(NOISY)]))
    dying = wait_for(lambda: victims(api) and nomination(api))
    (other,) = {"n1", "n2"} - {dying}
    api.patch("Node", dying, {"spec": {"taints": UNREACHABLE}})
    wait_for(lambda: f"on-{other}" in victims(api))
    api.delete("Pod", f"on-{other}", gracePeriodSeconds=0)
    assert wait_for(lambda: api.node_of("urgent")) == other


@FULL_MODE
def test_a_nominee_whose_only_node_is_cordoned_is_visible_to_autoscalers(lab, api, mode):
    api.create_all([node("n1"), pod("noisy", NOISY, node="n1", **SLOW)])
    _, scheduler = start(lab, mode, **QUICK_RETRIES)
    api.create(urgent(apart=[term(NOISY)]))
    wait_for(lambda: victims(api) and nomination(api))
    api.patch("Node", "n1", {"spec": {"unschedulable": True}})
    retry(api, scheduler, "n1", unless=lambda: not nomination(api))
    wait_for(lambda: not nomination(api))
    wait_for_rest(lab)
    assert not nomination(api)
    assert api.condition("urgent")["reason"] == "Unschedulable"


@pytest.mark.parametrize("cpu", [1, 4], ids=["evicted by us", "evicted by the scheduler"])
@FULL_MODE
def test_a_displaced_nominee_is_no_longer_nominated(lab, api, mode, cpu):
    api.create_all([node("n1"), pod("noisy", NOISY, node="n1", cpu=cpu, **SLOW)])
    start(lab, mode, **QUICK_RETRIES)
    api.create(urgent(cpu=2, apart=[term(NOISY)]))
    wait_for(lambda: victims(api) and nomination(api))
    api.create(urgent("top", priority="top", cpu=3, apart=[term(NOISY)]))
    wait_for(lambda: nomination(api, "top") == "n1" and not nomination(api))
    wait_for_rest(lab)
    assert not nomination(api)
    api.delete("Pod", "noisy", gracePeriodSeconds=0)
    assert wait_for(lambda: api.node_of("top")) == "n1"


@pytest.mark.parametrize("mode", [*STOCK, "alongside", "full"])
def test_a_claims_selected_node_places_nobody_on_a_cordoned_node(lab, api, mode):
    nodes = [node("cordoned", zone="a", unschedulable=True), node("open", zone="a")]
    api.create_all(
        [*nodes, volumes.storage_class("late"), volumes.claim("data", "late", selected="cordoned")]
    )
    api.create(loner("db-0", "db", topology=ZONE, claims=["data"]))
    start(lab, mode)
    api.create(pod("friend", near=[term({"app": "db"}, ZONE)]))
    wait_for(lambda: api.why_pending("db-0") and api.why_pending("friend"))
    wait_for_rest(lab)
    assert not api.node_of("friend")
    api.create(loner("db-1", "db", topology=ZONE))
    assert wait_for(lambda: api.node_of("db-1"), timeout=15) == "open"


@pytest.mark.parametrize(
    ("mode", "http_timeout"), [*((mode, None) for mode in [*STOCK, "alongside"]), ("full", "5s")]
)
def test_a_slow_webhook_on_bindings_only_delays_them(lab, api, plane, mode, http_timeout):
    """Even if the scheduler gives up on our call, as it does by its default timeout."""
    seconds = int(os.environ.get("WEBHOOK_SECONDS", 7))
    api.create_all([node("n1"), node("n2")])
    if http_timeout:
        config = scheduler_config.ours(mode, lab.extender().url)
        config["extenders"][0]["httpTimeout"] = http_timeout
        lab.scheduler(config)
    else:
        start(lab, mode)
    with slow_webhook(plane, seconds) as calls:
        api.create_all([loner("a"), loner("b")])
        wait_for(lambda: len(api.placements()) == 2, timeout=seconds + 20)
        assert (len(calls()), set(api.placements().values())) == (2, {"n1", "n2"})


def test_a_pod_of_a_second_profile_preempts_for_anti_affinity(lab, api):
    api.create_all([node("n1"), pod("noisy", NOISY, node="n1")])
    config = scheduler_config.ours("offload", lab.extender().url)
    config["profiles"].append(config["profiles"][0] | {"schedulerName": "second"})
    lab.scheduler(config)
    api.create(urgent(apart=[term(NOISY)], schedulerName="second"))
    assert wait_for(lambda: api.node_of("urgent")) == "n1"


def test_our_annotations_give_nothing_to_a_pod_that_copies_them(lab, api):
    api.create(priority_class("patient", 2000, annotations={PREEMPT_AFTER: "3600"}))
    api.create_all([node("n1"), node("n2"), pod("noisy", NOISY, node="n1", **SLOW)])
    api.create(pod("filler", node="n2", cpu=4))
    lab.start(**QUICK_RETRIES)
    api.create(urgent(cpu=1, apart=[term(NOISY)], nodeSelector={"kubernetes.io/hostname": "n1"}))
    wait_for(lambda: victims(api) and nomination(api))
    copied = {NOMINATION: api.get("Pod", "urgent")["metadata"]["annotations"][NOMINATION]}
    api.create(urgent("copy", priority="polite", cpu=4, apart=[term(NOISY)], annotations=copied))
    forged = {"annotations": {UNSCHEDULABLE_SINCE: "0"}, "nodeSelector": {"kubernetes.io/hostname": "n2"}}
    api.create(urgent("forger", priority="patient", cpu=4, **forged))
    wait_for(lambda: api.why_pending("copy") and api.why_pending("forger"))
    wait_for_rest(lab)
    assert not nomination(api, "copy")
    assert api.find("Pod", "filler")
    assert nomination(api) == "n1"
