"""A scheduler's profile is obeyed, whether or not we were told of it."""

from collections import Counter

import pytest

from tests.lab.burst_rig import NODES, SLOT, SLOTS, placed_by_batches, replicas, small_cluster
from tests.lab.modes import WITH_BATCHES, WITH_PLUGINS_ON
from tests.lab.objects import expression, node_affinity, pod, preferred_nodes
from tests.lab.report_checks import events_by_uid
from tests.lab.story_checks import node_of
from tests.lab.waiting import wait_for

DEFAULT = "default-scheduler"
POOL_A, IN_POOL_A = NODES[:6], expression("pool", "In", "a")
PACKING = [{"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}]


@pytest.fixture(autouse=True)
def cluster(api):
    api.create_all(small_cluster())


def added(affinity):
    return [{"name": "NodeAffinity", "args": {"addedAffinity": affinity["nodeAffinity"]}}]


def loads(pods):
    return sorted(Counter(map(node_of, pods)).values())


def assert_stopped(bursts, *profiles):
    """It is said once for each of these, and for no other."""
    if not bursts.extender:
        return

    def said():
        messages = events_by_uid(bursts.api, "BatchesStopped").values()
        return sorted(message.partition(": ")[0] for each in messages for message in each)

    wait_for(lambda: len(said()) >= len(profiles))
    assert said() == [f"Profile {each}" for each in profiles]
    assert bursts.count("batches_stopped") == len(profiles)
    assert bursts.extender.log().count("Profile ") == len(profiles)


@WITH_PLUGINS_ON
def test_an_untold_required_affinity_holds(bursts, mode):
    bursts.start(mode, plugin_config={DEFAULT: added(node_affinity([IN_POOL_A]))})

    with bursts.expecting_batches():
        bursts.burst(replicas(60, **SLOT))
        placed = bursts.settle(SLOTS * len(POOL_A))

    assert set(map(node_of, placed)) == set(POOL_A)
    bursts.assert_all_is_well()
    assert_stopped(bursts)


@WITH_PLUGINS_ON
def test_an_untold_preferred_affinity_is_followed(bursts, mode):
    bursts.start(mode, plugin_config={DEFAULT: added(preferred_nodes(IN_POOL_A))})

    bursts.burst(replicas(42, **SLOT))

    assert Counter(map(node_of, bursts.settle(42))) == dict.fromkeys(POOL_A, 7)
    bursts.assert_all_is_well()
    assert_stopped(bursts, DEFAULT)


@pytest.mark.parametrize(
    "residents", [[0] * 12, [2] * 12, [6, 5, 4, 3, 2, 1] + [0] * 6], ids=["empty", "even", "uneven"]
)
@WITH_PLUGINS_ON
def test_an_untold_most_allocated_still_packs(api, bursts, mode, residents):
    on = Counter(dict(zip(NODES, residents, strict=True))).elements()
    api.create_all(pod(f"resident-{index}", node=name, **SLOT) for index, name in enumerate(on))
    bursts.start(mode, plugin_config={DEFAULT: PACKING})
    expected, left = [], 50
    for load in residents:  # the fullest first
        taken = min(left, SLOTS - load)
        expected, left = [*expected, load + taken], left - taken

    bursts.burst(replicas(40, **SLOT))
    bursts.settle(40)
    bursts.burst(replicas(10, "more", **SLOT))
    bursts.settle(50)

    assert loads(api.list("Pod")) == sorted(filter(None, expected))
    bursts.assert_all_is_well()
    assert_stopped(bursts, DEFAULT)
    assert not bursts.extender or placed_by_batches(bursts.extender) == 0


def test_a_restarted_scheduler_must_vouch_again(bursts):
    bursts.start("alongside")
    with bursts.expecting_batches():
        bursts.burst(replicas(40, "first", {"app": "first"}))
        bursts.settle(40, "app=first")
    bursts.scheduler.terminate()
    only_pool_a = {DEFAULT: added(node_affinity([IN_POOL_A]))}
    bursts.scheduler = bursts.add_scheduler("alongside", bursts.extender, plugin_config=only_pool_a)

    bursts.burst(replicas(40, cpu="100m"))

    assert set(map(node_of, bursts.settle(40))) == set(POOL_A)


@WITH_BATCHES
def test_a_told_most_allocated_packs_in_batches(bursts, mode):
    bursts.start(mode, {"profiles": [{"pluginConfig": PACKING}]}, plugin_config={DEFAULT: PACKING})

    with bursts.expecting_batches():
        bursts.burst(replicas(60, **SLOT))
        placed = bursts.settle(60)

    assert loads(placed) == [4] + [SLOTS] * 7
    bursts.assert_all_is_well()
    assert_stopped(bursts)


@pytest.mark.parametrize("told", [True, False], ids=["told", "untold"])
@WITH_PLUGINS_ON
def test_two_profiles_are_judged_apart(bursts, mode, told):
    config = {"schedulerNames": [DEFAULT, "packer"]}
    config["profiles"] = [{"schedulerName": "packer", "pluginConfig": PACKING}] if told else []
    bursts.start(mode, config, plugin_config={DEFAULT: [], "packer": PACKING})
    small = {"cpu": "250m", "memory": "1Gi"}
    spreading = replicas(60, nodeSelector={"pool": "a"}, **small)
    packing = replicas(
        60, "packed", {"app": "packed"}, nodeSelector={"pool": "b"}, schedulerName="packer", **small
    )

    with bursts.expecting_batches():
        bursts.burst([*packing[:40], *spreading[:40], *packing[40:], *spreading[40:]])
        assert loads(bursts.settle(60)) == [10] * 6
        assert loads(bursts.settle(60, "app=packed")) == [12, 16, 16, 16]

    bursts.assert_all_is_well()
    assert_stopped(bursts, *([] if told else ["packer"]))
    if bursts.extender:
        assert (bool(bursts.batched()), bool(bursts.batched("app=packed"))) == (True, told)
