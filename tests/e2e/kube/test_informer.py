import asyncio
import dataclasses
import itertools

import pytest

from extender.cluster.store import Store
from extender.kube import informer, listing
from extender.kube.informer import Informer
from extender.kube.informers import Informers
from extender.kube.writes import LiveWrites
from extender.model.kinds import FLAVORS, NODES, PODS
from extender.util import pacing
from extender.util.clock import Clock
from extender.util.metrics import REGISTRY
from tests.lab.fault_proxy import expired_in_stream, hold, is_list, is_watch, status, watch_sends
from tests.lab.objects import pod, term
from tests.lab.waiting import eventually


@pytest.fixture
def cluster():
    return Store()


@pytest.fixture
def watch_pods(client, cluster, proxy, run):
    async def start(kind=PODS):
        started = run(Informer(client, kind, cluster))
        await eventually(lambda: proxy.seen(is_watch))
        return started

    return start


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(listing, "PAGE_SIZE", 2)


def names(cluster):
    return "".join(sorted(each.name for each in cluster.pods.values()))


def count(metric):
    return REGISTRY.get_sample_value(f"kube_extender_{metric}_total", {"kind": "Pod"}) or 0


def is_later_page(call):
    return "continue" in call.query


def gaps(calls):
    return [later.at - earlier.at for earlier, later in itertools.pairwise(calls)]


async def test_lists_in_pages(api, cluster, proxy, watch_pods, small_pages):
    api.create_all(map(pod, "abcde"))
    await watch_pods()
    assert names(cluster) == "abcde"
    assert len(proxy.seen(is_list)) == 3


async def test_an_expired_continue_token_starts_the_list_again(api, cluster, proxy, watch_pods, small_pages):
    api.create_all(map(pod, "abc"))
    proxy.inject(status(410), when=is_later_page, times=1)
    await watch_pods()
    assert names(cluster) == "abc"
    assert list(map(is_later_page, proxy.seen(is_list))) == [False, True, False, True]


async def test_not_ready_until_every_kind_is_whole(api, client, cluster, proxy, run, small_pages):
    api.create_all(map(pod, "abc"))
    proxy.inject(status(500), when=lambda call: "kueue" in call.path)  # optional, so it does not count
    with proxy.inject(hold, when=is_later_page) as fault:
        informers = run(Informers(client, cluster, [NODES, FLAVORS, PODS]))
        await eventually(lambda: fault.hits and informers.problem() == "the cache of pods is not synced yet")
        assert names(cluster) == ""
    await eventually(lambda: informers.problem() is None)
    assert names(cluster) == "abc"
    assert not informers.is_fresh(FLAVORS)


async def test_an_absent_custom_resource_is_fresh_and_empty(client, cluster, run):
    started = run(Informer(client, FLAVORS, cluster))
    await eventually(lambda: not started.freshness.in_doubt)
    assert cluster.table(FLAVORS) == {}


async def test_resumes_without_listing_or_replaying(api, cluster, proxy, watch_pods):
    heard = []
    cluster.subscribe(PODS, lambda before, after: heard.append((after or before).name))
    await watch_pods()
    api.create(pod("a"))
    await eventually(lambda: heard)
    with proxy.silence():
        api.create(pod("b"))
    await eventually(lambda: "b" in heard)
    assert heard == ["a", "b"]
    assert len(proxy.seen(is_list)) == 1


async def test_a_bookmark_moves_the_position_only(api, cluster, proxy, watch_pods):
    with proxy.inject(hold, when=is_watch):
        await watch_pods()
        version = api.create(pod("a"))["metadata"]["resourceVersion"]
        bookmark = {"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": version}}}
        error = {"type": "ERROR", "object": {"code": 500}}
        proxy.inject(watch_sends(bookmark, error), when=is_watch, times=1)
        proxy.cut_watches()
    await eventually(lambda: proxy.seen(is_watch)[-1].query["resourceVersion"] == version)
    assert names(cluster) == ""


@pytest.mark.parametrize("expired", [status(410), expired_in_stream], ids=["status", "inside-200"])
async def test_relists_on_410_and_reports_only_changes(api, cluster, proxy, watch_pods, expired):
    api.create_all(map(pod, "abcd"))
    await watch_pods()
    before, relists = dict(cluster.pods), count("relists")
    with proxy.silence():
        api.delete("Pod", "a")
        api.patch("Pod", "b", {"metadata": {"labels": {"new": "yes"}}})
        api.delete("Pod", "c")
        reborn = api.create(pod("c"))
        api.create(pod("e"))
        proxy.inject(expired, when=is_watch, times=1)
    await eventually(lambda: names(cluster) == "bcde")
    assert cluster.pods["default/b"].labels == {"new": "yes"}
    assert cluster.pods["default/c"].uid == reborn["metadata"]["uid"]
    assert cluster.pods["default/d"] is before["default/d"]
    assert len(cluster.pending()) == 4
    assert count("relists") == relists + 1


@pytest.mark.parametrize("at_once", [2, 500], ids=["in-turns", "at-once"])
async def test_readers_never_see_half_a_list(
    api, cluster, proxy, watch_pods, small_pages, monkeypatch, at_once
):
    monkeypatch.setattr(informer, "APPLY_AT_ONCE", at_once)
    monkeypatch.setattr(pacing, "TURN_SECONDS", 0)
    api.create_all(map(pod, "ab"))
    started = await watch_pods()
    with proxy.silence():
        api.delete("Pod", "a")
        api.create_all(map(pod, "cde"))
        proxy.inject(status(410), when=is_watch, times=1)
    trusted = set()
    async with asyncio.timeout(30):
        while "bcde" not in trusted:
            trusted.add(names(cluster) if started.freshness.synced else "not ready")
            await asyncio.sleep(0)
    assert trusted == {"ab", "bcde"} | ({"not ready"} if at_once == 2 else set())


async def test_a_name_comes_back_and_a_finished_pod_goes(api, cluster, watch_pods):
    api.create(pod("a", node="n1"))
    await watch_pods()
    api.delete("Pod", "a")
    uid = api.create(pod("a", node="n2"))["metadata"]["uid"]
    await eventually(lambda: uid in cluster.residents("n2"))
    assert not cluster.residents("n1")

    api.patch("Pod", "a", {"status": {"phase": "Succeeded"}}, subresource="status")
    await eventually(lambda: not cluster.pods)


async def test_an_event_of_a_megabyte(api, cluster, watch_pods):
    await watch_pods()
    errors = count("unreadable_objects")
    big = pod("a")
    big["spec"]["containers"][0]["args"] = ["x" * 2**20]
    api.create(big)
    await eventually(lambda: names(cluster) == "a")
    assert count("unreadable_objects") == errors


async def test_an_unreadable_pod_is_counted_and_keeps_its_place(api, cluster, proxy, watch_pods, caplog):
    odd = pod("a", {"app": "db"}, node="n1", apart=[term({}, topology="")])
    proxy.inject(watch_sends({"type": "ADDED", "object": odd}), when=is_watch, times=1)
    unreadable = count("unreadable_objects")
    await watch_pods()
    api.create(pod("b"))
    await eventually(lambda: names(cluster) == "ab")
    assert (cluster.pods["default/a"].labels, cluster.pods["default/a"].node) == ({"app": "db"}, "n1")
    assert count("unreadable_objects") == unreadable + 1
    assert "cannot read Pod default/a" in caplog.text


async def test_a_fault_in_our_parser_does_not_stop_the_informer(api, cluster, watch_pods):
    def parse(document):
        parsed = PODS.parse(document)
        return 1 / 0 if parsed.labels else parsed

    await watch_pods(dataclasses.replace(PODS, parse=parse))
    api.create(pod("a", {"app": "web"}))
    api.create(pod("b"))
    await eventually(lambda: names(cluster) == "ab")  # the first without its labels


async def test_a_garbled_event_is_made_good_by_a_list(proxy, watch_pods):
    proxy.inject(watch_sends(b'{"type": "DELE'), when=is_watch, times=1)
    unreadable = count("unreadable_objects")
    await watch_pods()
    await eventually(lambda: len(proxy.seen(is_list)) == 2)
    assert count("unreadable_objects") == unreadable + 1


async def test_obeys_retry_after(proxy, watch_pods):
    proxy.inject(status(429, retry_after=1), when=is_list, times=1)
    await watch_pods()
    assert gaps(proxy.seen(is_list))[0] >= 0.99


@pytest.mark.parametrize("throttled", [status(429), status(503, retry_after=1)])
async def test_a_throttled_page_is_asked_for_again_and_the_list_goes_on(
    api, cluster, proxy, watch_pods, small_pages, throttled
):
    api.create_all(map(pod, "abcde"))
    proxy.inject(throttled, when=is_later_page, times=2)
    await watch_pods()
    assert names(cluster) == "abcde"
    assert list(map(is_later_page, proxy.seen(is_list))) == [False, True, True, True, True]


async def test_backs_off_and_complains_once(proxy, watch_pods, caplog):
    proxy.inject(status(500), when=is_list, times=4)
    await watch_pods()
    waits = gaps(proxy.seen(is_list))
    assert all(wait >= least for wait, least in zip(waits, [0.049, 0.099, 0.199, 0.399], strict=True))
    assert caplog.messages == ["listing pods: could not GET /api/v1/pods: 500 injected"]


async def test_a_watch_that_ends_at_once_proves_nothing(proxy, watch_pods):
    proxy.inject(status(200), when=is_watch)
    started = await watch_pods()
    await eventually(lambda: len(proxy.seen(is_watch)) >= 4)
    assert started.freshness.broken
    assert gaps(proxy.seen(is_watch))[2] >= 0.199


async def test_the_store_does_not_go_back_when_the_watch_lags_behind_a_patch(
    api, client, cluster, proxy, watch_pods
):
    api.create(pod("a"))
    await watch_pods()
    heard = []
    cluster.subscribe(PODS, lambda _before, after: heard.append(after.nominated_node))
    with proxy.silence():
        edited = PODS.parse(api.patch("Pod", "a", {"metadata": {"labels": {"edited": "yes"}}}))
        version = await LiveWrites(client, cluster, Clock()).nominate(edited, "n1/token", "n1")
        assert cluster.observed(PODS) < version
    await eventually(lambda: cluster.observed(PODS) >= version)
    assert heard == ["n1"]
