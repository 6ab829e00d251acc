"""Whole random stories, played on stock and in each mode. STORY_SEEDS=0-99 plays more."""

import pytest

from extender.config import MODES
from tests.lab import eviction_checks, report_checks, story_checks
from tests.lab.burst_rig import placed_by_batches
from tests.lab.history import History, is_victim, version_of
from tests.lab.random_story import CROWD, Story
from tests.lab.rest import wait_for_rest
from tests.lab.seeds import seeds
from tests.lab.story_checks import name, node_of
from tests.lab.story_player import Player
from tests.lab.volumes import provisioning
from tests.lab.waiting import wait_for

SCHEDULER = {"percentageOfNodesToScore": 1, "podMaxBackoffSeconds": 2}


@pytest.mark.parametrize("mode", ["stock", *MODES])
@pytest.mark.parametrize("seed", seeds("STORY_SEEDS", "4"))
def test_no_pod_is_worse_off(lab, api, seed, mode, record_property):
    """Stock plays too, to show that the checks ask nothing that it does not give but one set of victims."""
    story, judged = Story(seed), 0
    for batch in story.cluster:
        api.create_all(batch)
    controllers = lab.controller_manager("deployment", "replicaset", "statefulset", "job", wait=False)
    servers = [lab.scheduler(**SCHEDULER)] if mode == "stock" else lab.start(mode, **SCHEDULER)
    controllers.wait_ready()
    with History(api).recording(lab.path("history.log")) as history, provisioning(api):
        player = Player(lab, history, servers, has_affinity_plugin=mode in ("stock", "alongside"))
        player.create_as_a_burst([story.opening])
        wait_for(lambda: len(api.placements(labelSelector="app=crowd")) == CROWD)
        if mode != "stock":
            record_property("batched", wait_for(lambda: placed_by_batches(servers[0]), timeout=5))
        for play in story.rounds:
            since = version_of(history.events[-1][1])
            play(player)
            player.come_to_rest()
            evictions = player.evictions_since(since)
            assert (
                list(eviction_checks.faults(history, api, since, evictions, may_repeat=mode == "stock")) == []
            )
            assert list(story_checks.skewed(history, since)) == []
            judged += len(evictions)
        record_property("evictions", judged)
        assert judged
        controllers.kill()
        player.come_to_rest()
        assert list(story_checks.broken_rules(history, api)) == []
        assert list(story_checks.overcommitted(history)) == []
        report_checks.wait_until_reported(api, player.lost_events)
        for server in reversed(servers):
            server.kill()
        assert_stock_finds_nothing_to_do(lab, api)


def assert_stock_finds_nothing_to_do(lab, api):
    def outcome():
        return {name(pod): (node_of(pod), is_victim(pod)) for pod in api.list("Pod")}

    before = outcome()
    pending = [each for each, (node, _) in before.items() if not node]
    if pending:
        stock = lab.scheduler()
        turns = wait_for_rest(lab)
        assert stock.metric("scheduler_schedule_attempts_total") - turns >= len(pending)
        assert outcome() == before, f"stock did not leave {pending} alone"
