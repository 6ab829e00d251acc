"""No informer runs here, so the store lags the API server for as long as a test likes."""

import asyncio

import pytest

from extender.kube.gone_namespaces import GoneNamespaces
from extender.kube.informers import CacheHealth
from extender.model.kinds import PODS
from extender.model.node import Namespace
from extender.util.clock import Clock
from tests.lab.fault_proxy import hold, status
from tests.lab.objects import namespace, pod
from tests.lab.records import cluster_of, put
from tests.lab.waiting import eventually


def is_look_up(call):
    return call.path.endswith("/namespaces")


@pytest.fixture
async def cluster(client, run):
    cluster = cluster_of()
    run(GoneNamespaces(client, cluster, CacheHealth(), Clock()))
    return cluster


async def test_a_namespace_is_gone_until_its_last_pod_has_left_despite_a_failed_look_up(cluster, proxy):
    proxy.inject(status(500), when=is_look_up, times=1)
    put(cluster, pod("left", namespace="doomed"))
    await eventually(lambda: cluster.namespaces == {"doomed": Namespace.gone("doomed")})
    cluster.delete(PODS, "doomed/left")
    await eventually(lambda: not cluster.namespaces)


async def test_a_new_pod_makes_it_unknown_again_while_the_cache_lags(api, cluster, proxy):
    put(cluster, pod("left", namespace="doomed"))
    await eventually(lambda: cluster.namespaces)
    await asyncio.to_thread(api.create, namespace("doomed"))
    put(cluster, pod("new", namespace="doomed"))
    await eventually(lambda: len(proxy.seen(is_look_up)) >= 3)
    assert not cluster.namespaces


async def test_an_answer_does_not_hold_for_a_pod_that_came_after_the_question(cluster, proxy):
    with proxy.inject(hold, when=is_look_up, times=1):
        put(cluster, pod("left", namespace="doomed"))
        await eventually(lambda: proxy.seen(is_look_up))
        put(cluster, pod("new", namespace="doomed"))
    await eventually(lambda: cluster.namespaces)
    assert len(proxy.seen(is_look_up)) == 2
