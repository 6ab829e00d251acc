"""All the informers together: what they cost while idle, and when the verbs may answer."""

import asyncio
import dataclasses
from collections import Counter

import pytest

from extender.cluster.store import Store
from extender.config import Settings, kinds_needed, parse_settings
from extender.controllers.context import Context
from extender.kube import informer
from extender.kube.client import connect
from extender.kube.informers import Informers, watchable
from extender.kube.kubeconfig import Access
from extender.kube.listing import load_once
from extender.model.kinds import (
    BUDGETS,
    CLAIMS,
    KINDS,
    NODES,
    PODS,
    SERVICES,
    TAINT_RULES,
    VOLUMES,
)
from extender.server.app import verbs_app
from extender.server.service import VerbService
from tests.lab.fault_proxy import anything, hold, is_watch, status
from tests.lab.flavors import gated
from tests.lab.objects import pod
from tests.lab.waiting import eventually

BUDGET = {"kind": "PodDisruptionBudget", "metadata": {"name": "web"}, "spec": {"maxUnavailable": 0}}


def about(kind):
    return lambda call: call.path.endswith(f"/{kind.plural}")


def lengths(proxy, kind):
    """Of the kind's watches so far, in seconds."""
    return [int(call.query["timeoutSeconds"]) for call in proxy.seen(about(kind)) if is_watch(call)]


@pytest.fixture
def store():
    return Store()


@pytest.fixture
def idle(client, store, proxy, run):
    async def start(kind):
        informers = run(Informers(client, store, [PODS, kind]))
        await eventually(lambda: lengths(proxy, kind) == [1, 60])
        return informers

    return start


@pytest.fixture
def verbs(store, aiohttp_client):
    async def start(informers):
        context = dataclasses.replace(Context.of_snapshot(store, Settings()), cache=informers)
        return await aiohttp_client(verbs_app(VerbService(context)))

    return start


async def ask(client, verb):
    request = {"Pod": pod("web"), "NodeNames": [], "NodeNameToMetaVictims": {}}
    return await (await client.post(f"/{verb}", json=request)).json()


@pytest.fixture
def grant(api):
    """Lets the user `limited` do these things with those kinds, and no more."""
    binding = {"roleRef": {"kind": "ClusterRole", "name": "limited"}}
    binding["subjects"] = [{"kind": "User", "name": "limited"}]
    api.create({"kind": "ClusterRole", "metadata": {"name": "limited"}})
    api.create({"kind": "ClusterRoleBinding", "metadata": {"name": "limited"}, **binding})

    async def grant(client, **verbs_by_plural):
        rules = [{"apiGroups": ["*"], "resources": [k], "verbs": v} for k, v in verbs_by_plural.items()]
        api.patch("ClusterRole", "limited", {"rules": rules})
        wanted = {"spec": {"resourceAttributes": {"verb": "list", "resource": "pods"}}}
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        while not (await client.send("POST", path, wanted))["status"]["allowed"]:  # noqa: ASYNC110
            await asyncio.sleep(0.01)

    return grant


@pytest.fixture
async def limited(plane):
    async with connect(Access(plane.kubeconfig(user="limited"))) as client:
        yield client


async def test_an_idle_cache_asks_at_most_43_times_a_minute(client, store, proxy, run):
    kinds = kinds_needed(parse_settings({"flavors": [{"name": "a", "nodeLabels": {}}]}))
    run(Informers(client, store, kinds))
    served = [kind for kind in kinds if kind is not TAINT_RULES]  # which the tested releases lack
    await eventually(
        lambda: len(proxy.seen(lambda c: c.query.get("timeoutSeconds") in ("5", "60", "120"))) >= len(served)
    )

    settled = Counter(call.query["timeoutSeconds"] for call in proxy.seen(is_watch))
    assert (lengths(proxy, NODES), settled["5"]) == ([1, 5], 2)
    assert 12 * settled["5"] + settled["60"] + settled["120"] / 2 <= 43


async def test_a_call_shortens_the_watches_for_a_while(idle, verbs, proxy, monkeypatch, caplog):
    monkeypatch.setattr(informer, "IN_USE_SECONDS", 3)
    client = await verbs(await idle(BUDGETS))
    assert not (await ask(client, "filter")).get("Error")
    await eventually(lambda: lengths(proxy, BUDGETS) == [1, 60, 1, 5, 60])
    assert caplog.messages == []


async def test_preempt_waits_for_what_a_silent_idle_watch_has_missed(api, idle, verbs, store, proxy):
    with proxy.inject(hold, when=lambda call: call.query.get("timeoutSeconds") == "60", times=1):
        client = await verbs(await idle(BUDGETS))
        api.create(BUDGET)
        with proxy.inject(hold, when=about(BUDGETS)) as probe:
            asking = asyncio.create_task(ask(client, "preempt"))
            await eventually(lambda: probe.hits)
            assert (asking.done(), store.table(BUDGETS)) == (False, {})
        assert not (await asking).get("Error")
        assert list(store.table(BUDGETS)) == ["default/web"]


async def test_the_evictor_waits_for_an_idle_watch_too(idle):
    informers = await idle(BUDGETS)
    assert not informers.unbroken
    await eventually(lambda: informers.unbroken)


@pytest.mark.parametrize("cause", ["a gated pod", "a broken watch of pods"])
async def test_an_idle_watch_is_also_replaced_after(api, idle, proxy, cause):
    if cause == "a gated pod":
        await idle(BUDGETS)
        api.create(gated("job"))
    else:
        proxy.inject(
            status(500), when=lambda call: about(PODS)(call) and 60 in lengths(proxy, BUDGETS), times=1
        )
        await idle(BUDGETS)
    await eventually(lambda: lengths(proxy, BUDGETS)[:3] == [1, 60, 1])


async def test_a_load_balancer_may_cut_an_idle_watch(client, store, proxy, run, caplog):
    informers = run(Informers(client, store, [BUDGETS]))
    await eventually(lambda: informers.age > 5.5)
    proxy.cut_watches()
    await eventually(lambda: informers.problem() or lengths(proxy, BUDGETS) == [1, 60, 1, 60])
    assert (informers.problem(), caplog.messages) == (None, [])


async def test_stale_claims_or_volumes_stop_the_verbs_and_stale_services_do_not(client, store, proxy, run):
    caches = [run(Informers(client, store, [kind])) for kind in (CLAIMS, VOLUMES, SERVICES)]
    await eventually(lambda: not any(each.problem() for each in caches))
    with proxy.inject(status(500), when=anything):
        proxy.cut_watches()
        await eventually(lambda: store.unread == {SERVICES} and caches[0].problem() and caches[1].problem())
        assert [each.problem() for each in caches] == [
            "the cache of persistentvolumeclaims is stale",
            "the cache of persistentvolumes is stale",
            None,
        ]


async def test_a_missing_permission_is_named_until_it_is_granted(limited, grant, store, verbs, run, caplog):
    both = ["list", "watch"]
    await grant(limited, pods=both, services=["list"])
    informers = run(Informers(limited, store, [PODS, CLAIMS, SERVICES]))
    client = await verbs(informers)
    lacking = "the role lacks permission to list and watch persistentvolumeclaims, services"

    await eventually(lambda: informers.problem() in (None, lacking))
    ready = await client.get("/readyz")
    assert (ready.status, await ready.text()) == (503, f"{lacking}\n")
    assert lacking in (await ask(client, "filter"))["Error"]
    assert "lacks permission to GET /api/v1/persistentvolumeclaims" in caplog.text

    await grant(limited, pods=both, services=both, persistentvolumeclaims=both)
    await eventually(lambda: informers.problem() is None)
    assert store.unread == set()


@pytest.mark.parametrize("version", ["absent.example.com/v1", "storage.k8s.io/v1"], ids=["group", "kind"])
@pytest.mark.parametrize("user", ["client", "limited"])
async def test_a_kind_that_is_not_served_is_no_error(client, limited, store, run, caplog, user, version):
    api, absent = (
        {"client": client, "limited": limited}[user],
        dataclasses.replace(SERVICES, api_versions=(version,)),
    )
    await load_once(api, store, [absent])
    informers = run(Informers(api, store, [absent]))
    await eventually(lambda: informers.problem() is None)
    assert (store.unread, caplog.messages) == (set(), [])


async def test_a_read_only_command_watches_what_it_may(limited, grant, store, caplog):
    essential = [kind for kind in KINDS if kind.essential]
    await grant(limited, services=["list"], **{kind.plural: ["list", "watch"] for kind in essential})
    assert await watchable(limited, store, [*essential, CLAIMS, SERVICES]) == essential
    assert store.unread == {CLAIMS, SERVICES}
    assert caplog.messages == [
        "unchecked: volumes, default spread. "
        "To the role, add list and watch on persistentvolumeclaims, services"
    ]
