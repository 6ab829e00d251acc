"""Whole random stories, played on stock and in each mode. STORY_SEEDS=0-99 plays more."""

import contextlib
import re
import time

import pytest

from extender.config import MODES
from tests.lab import story_checks
from tests.lab.history import History, is_leaving, is_victim
from tests.lab.random_story import Story
from tests.lab.seeds import seeds
from tests.lab.story_checks import name, node_of
from tests.lab.volumes import provisioning
from tests.lab.waiting import stays, wait_for

QUIET_SECONDS = 1.2
SCHEDULER = {"percentageOfNodesToScore": 1, "podMaxBackoffSeconds": 2}


@pytest.mark.parametrize("mode", ["stock", *MODES])
@pytest.mark.parametrize("seed", seeds("STORY_SEEDS", "0-1"))
def test_no_pod_is_worse_off(lab, api, seed, mode):
    """Stock plays too, to show that the checks ask nothing that it does not give."""
    story = Story(seed)
    for batch in story.cluster:
        api.create_all(batch)
    controllers = lab.controller_manager("deployment", "replicaset", "statefulset", "job", wait=False)
    servers = [lab.scheduler(**SCHEDULER)] if mode == "stock" else lab.start(mode, **SCHEDULER)
    forgetful = servers[-1] if mode in ("stock", "alongside") else None
    controllers.wait_ready()
    with History(api).recording() as history, provisioning(api):
        for play in story.rounds:
            since = len(history.events)
            play(api)
            come_to_rest(api, history, forgetful)
            assert list(story_checks.needless_evictions(history, api, since)) == []
        controllers.kill()
        come_to_rest(api, history, forgetful)
        assert [*story_checks.broken_rules(history, api), *story_checks.skewed(history, api)] == []
        assert list(story_checks.hidden(api)) == []
        for server in reversed(servers):
            server.kill()
        assert_stock_finds_nothing_to_do(lab, api)


def come_to_rest(api, history, forgetful):
    """Stock's plugin can sleep through the departure of a pod in the way, as in kubernetes#134393.

    No write of ours wakes such a pod, so a `forgetful` scheduler that has the plugin is restarted instead.
    """
    history.changed_at = time.monotonic()

    def at_rest():
        assert time.monotonic() - history.changed_at > QUIET_SECONDS, "pods keep changing"
        assert not any(map(is_leaving, api.list("Pod")))
        stranded = {each: api.why_pending(each) for each in story_checks.placeable(api)}
        if forgetful and any(re.search("anti-affinity rules[,.]", why) for why in stranded.values()):
            forgetful.restart()
            history.changed_at = time.monotonic()
        assert not stranded, str(stranded)
        return time.monotonic() - history.changed_at > QUIET_SECONDS

    wait_for(at_rest, timeout=45)


def assert_stock_finds_nothing_to_do(lab, api):
    def outcome():
        return {name(pod): (node_of(pod), is_victim(pod)) for pod in api.list("Pod")}

    before = outcome()
    if pending := [each for each, (node, _) in before.items() if not node]:
        stock = lab.scheduler()
        with contextlib.suppress(AssertionError):  # a pod that it placed is reported below
            wait_for(
                lambda: stock.metric("scheduler_pending_pods", queue="unschedulable") == len(pending),
                timeout=15,
            )
        assert stock.metric("scheduler_schedule_attempts_total") >= len(pending)
        stays(lambda: outcome() == before, f"{pending} are left alone", seconds=0.5)
