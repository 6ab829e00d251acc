"""A batch keeps the order of the queue, and leaves to the scheduler the pods that we cannot judge."""

import random

import pytest

from tests.lab import volumes
from tests.lab.burst_rig import GANG, NODES, SLOT, SLOTS, WEB, placed_by_batches, replicas, small_cluster
from tests.lab.devices import device_claim, using
from tests.lab.fault_proxy import delay
from tests.lab.history import is_victim
from tests.lab.modes import WITH_BATCHES, WITH_PLUGINS_ON
from tests.lab.objects import ZONE, pod, priority_class, term
from tests.lab.story_checks import name, was_judged
from tests.lab.story_player import make_pods_retry
from tests.lab.waiting import wait_for

ROOM = SLOTS * len(NODES)
PRIORITIES = {"polite": 1000, "modest": 500, None: 0}


@pytest.fixture(autouse=True)
def cluster(api):
    waiting = [priority_class(c, value, preemptionPolicy="Never") for c, value in PRIORITIES.items() if c]
    api.create_all([*small_cluster(), *waiting, priority_class("high", 2000), priority_class("top", 5000)])


@WITH_BATCHES
def test_no_pod_loses_its_place_to_one_behind_it(api, bursts, mode):
    dice = random.Random(1)
    sizes = {f"web-{index:03}": dice.choice([250, 250, 250, 500, 500, 2000]) for index in range(130)}
    classes = {each: dice.choice(list(PRIORITIES)) for each in sizes}
    arrivals = dice.sample(list(sizes), len(sizes))  # so that the names do not give the order
    bursts.start(mode)

    with bursts.expecting_batches():
        bursts.burst([pod(n, WEB, cpu=f"{sizes[n]}m", priorityClassName=classes[n]) for n in arrivals])
        wait_for(lambda: all(map(was_judged, api.list("Pod"))))
    bursts.assert_all_is_well()

    placed, free = api.placements(), dict.fromkeys(NODES, 4000)
    assert len(placed) < len(sizes)
    for each in sorted(arrivals, key=lambda each: -PRIORITIES[classes[each]]):
        if each in placed:
            free[placed[each]] -= sizes[each]
        else:
            assert sizes[each] > max(free.values()), f"{each} fitted at its turn"


@WITH_BATCHES
def test_a_preemptor_in_the_middle_of_the_queue_needs_one_victim(api, bursts, mode):
    """At its turn each node has two CPUs free. Any pod that passed it would be one more to evict."""
    slow = {"terminationGracePeriodSeconds": 600}
    api.create_all(pod(f"filler-{each}", node=each, cpu=1, **slow) for each in NODES)
    bursts.start(mode)
    ahead = replicas(4 * len(NODES), "ahead", {"app": "ahead"}, cpu="250m", priorityClassName="top")

    with bursts.expecting_batches():
        bursts.burst([*replicas(60, cpu="500m"), pod("urgent", cpu=3, priorityClassName="high"), *ahead])
        taken = wait_for(lambda: api.node_of("urgent"))
        bursts.settle(4 * (len(NODES) - 1))

    assert {name(each) for each, _, _ in bursts.history.replay() if is_victim(each)} == {f"filler-{taken}"}
    bursts.assert_all_is_well()


@WITH_BATCHES
def test_room_that_comes_free_goes_to_the_important_pods_that_waited(api, bursts, mode):
    freed, others = NODES[:3], NODES[3:]
    api.create_all(pod(f"filler-{each}", node=each, cpu=4 if each in freed else 1) for each in NODES)
    bursts.start(mode)
    bursts.warm_up()
    api.create_all(replicas(len(freed), "waiting", {"app": "waiting"}, cpu=4, priorityClassName="polite"))
    wait_for(lambda: all(map(was_judged, api.list("Pod"))))
    # Their cycles come first, and so give a batch its cue while the important pods still wait.
    ahead = replicas(10, "ahead", {"app": "ahead"}, priorityClassName="top")

    with bursts.expecting_batches():
        with bursts.queueing(len(ahead) + len(freed) + 70):
            api.create_all([*ahead, *replicas(70, cpu="500m")])
            for each in freed:
                api.delete("Pod", f"filler-{each}")
        bursts.settle(6 * len(others))

    assert sorted(api.placements(labelSelector="app=waiting").values()) == freed
    bursts.assert_all_is_well()


@WITH_BATCHES
def test_pods_that_stay_with_the_scheduler_keep_their_places(api, bursts, mode):
    api.create(device_claim("device") | {"spec": {}})  # it asks for nothing, so it needs no driver
    api.create_all([volumes.storage_class("late"), volumes.claim("data", "late")])
    bursts.start(mode)
    own = {"app": "special"}
    special = [
        pod("in-gang", own | GANG, **SLOT),
        pod("with-device", own, **using("device"), **SLOT),
        pod("with-claim", own, claims=["data"], **SLOT),
    ]
    queue = replicas(ROOM + 10, **SLOT)
    for place, each in zip((40, 55, 70), special, strict=True):
        queue.insert(place, each)

    with bursts.expecting_batches():
        bursts.burst(queue)
        # The scheduler counts the last of them on a node all this while, and has not called `bind`.
        placed = bursts.settle(ROOM - len(special))
    chosen = api.get("Node", wait_for(lambda: volumes.selected_node(api, "data")))
    volumes.provision(api, "data", ZONE, chosen["metadata"]["labels"][ZONE])

    bursts.settle(len(special), "app=special")
    bursts.assert_all_is_well()
    assert bursts.batched("app=special") == set()
    assert sorted(map(name, placed)) == [f"web-{index:03}" for index in range(len(placed))]


@WITH_PLUGINS_ON
def test_pods_that_are_not_in_the_queue_are_left_alone(api, bursts, mode):
    bursts.start(mode, {"schedulerNames": ["default-scheduler", "absent"]})
    own = {"app": "other"}
    others = [
        *replicas(3, "gated", own, gates=["example.com/wait"]),
        *replicas(3, "foreign", own, schedulerName="foreign"),
        *replicas(3, "absent", own, schedulerName="absent"),
    ]

    with bursts.expecting_batches():
        with bursts.queueing(60):
            api.create_all([*replicas(30), *others, *replicas(30, "more")])
        bursts.settle(60)

    bursts.assert_all_is_well()
    assert api.placements(labelSelector="app=other") == {}


@pytest.mark.parametrize(("mode", "ordinary"), [("offload", 40), ("full", 40), ("full", 1)])
def test_important_pods_that_fit_nowhere_do_not_starve_the_rest(api, bursts, mode, ordinary):
    """A round of their retries outlasts their backoff, so the scheduler's queue always has one in front."""
    hopeless = replicas(200, "hopeless", {"app": "x"}, near=[term({"app": "y"})], priorityClassName="polite")
    bursts.start(mode, calls_proxied=True)

    def retries():
        return bursts.scheduler.metric("scheduler_schedule_attempts_total", result="unschedulable")

    def with_retries(condition):
        wait_for(lambda: make_pods_retry(api) or condition(), timeout=90)

    api.create_all(hopeless)
    wait_for(lambda: all(map(was_judged, api.list("Pod"))))
    first_round = retries()
    bursts.calls.inject(delay(0.015), when=lambda call: b"hopeless" in call.body)
    with_retries(lambda: retries() > first_round + 20)

    api.create_all(replicas(ordinary))
    limit = retries() + 2 * len(hopeless)
    with_retries(lambda: len(api.placements(labelSelector="app=web")) == ordinary or retries() > limit)

    assert len(api.placements(labelSelector="app=web")) == ordinary
    assert wait_for(lambda: placed_by_batches(bursts.extender), timeout=5)
    bursts.assert_all_is_well()
