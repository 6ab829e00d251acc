"""A scheduler that is handed whole bursts, and the checks that every test of batches ends with."""

import contextlib
import re

from tests.lab import report_checks, scheduler_config, story_checks
from tests.lab.fault_proxy import FaultProxy
from tests.lab.history import History
from tests.lab.objects import node, pod
from tests.lab.story_checks import name, node_of
from tests.lab.turnstile import Turnstile
from tests.lab.waiting import wait_for

NODES = [f"n{index:02}" for index in range(12)]
WEB = {"app": "web"}
SLOT = {"cpu": "500m", "memory": "2Gi"}
SLOTS = 8
"""So many pods of that size fill a node."""
GANG = {"scheduling.x-k8s.io/pod-group": "gang"}

_LOG_BINDINGS = "--vmodule=schedule_one=2"
_BOUND = re.compile(r'"Successfully bound pod to node".* pod="default/(\S+)"')


def small_cluster():
    """Three zones. The first six nodes are pool a, and the rest pool b."""
    return [node(each, {"pool": "ab"[i // 6]}, zone="abc"[i % 3]) for i, each in enumerate(NODES)]


def replicas(count, prefix="web", labels=WEB, **spec):
    return [pod(f"{prefix}-{index:03}", labels, **spec) for index in range(count)]


def placed_by_batches(extender):
    return extender.metric("kube_extender_placed_pods_total", by="batch")


class BurstRig(contextlib.ExitStack):
    """Create the nodes, and then call `start`."""

    def __init__(self, lab):
        super().__init__()
        self.lab, self.api = lab, lab.api
        self.extender = self.scheduler = self.history = self.calls = self._turnstile = None
        self._schedulers = []

    def proxy(self, target=None):
        return self.enter_context(FaultProxy(self.lab.plane, target))

    def start(self, mode, config=None, *, binds_through=None, **options):
        """`binds_through` is a proxy for whoever writes the bindings. `options` are for `add_scheduler`."""
        self._turnstile = self.enter_context(Turnstile(self.lab.plane))
        self.history = self.enter_context(History(self.api).recording(self.lab.path("history.log")))
        kubeconfig = binds_through and binds_through.kubeconfig()
        if mode == "stock":
            options.setdefault("kubeconfig", kubeconfig)
        else:
            self.extender = self.lab.extender(config, kubeconfig=kubeconfig, wait=False)
        self.scheduler = self.add_scheduler(mode, self.extender, **options)

    def add_scheduler(self, mode, extender, *, plugin_config=None, calls_proxied=False, **settings):
        """`plugin_config` is by profile. With `calls_proxied`, the extender is behind `self.calls`."""
        if extender and calls_proxied:
            self.calls = self.proxy(extender.url)
        url = extender and (self.calls if calls_proxied else extender).url
        config = scheduler_config.ours(mode, url) if extender else scheduler_config.stock()
        config["extenders"].insert(0, self._turnstile.stanza)
        if plugin_config:
            config["profiles"] = [
                config["profiles"][0] | {"schedulerName": profile, "pluginConfig": arguments}
                for profile, arguments in plugin_config.items()
            ]
        scheduler = self.lab.scheduler(config, flags=[_LOG_BINDINGS], podMaxBackoffSeconds=1, **settings)
        self._schedulers.append(scheduler)
        if extender:
            extender.wait_ready()
        return scheduler

    @contextlib.contextmanager
    def queueing(self, count):
        """No pod is tried until the block has ended and this many are in the scheduler's active queue."""
        with self._turnstile.closed():
            yield
            wait_for(
                lambda: self.scheduler.metric("scheduler_pending_pods", queue="active") >= count, timeout=60
            )
            if self.extender:
                pods = len(self.api.list("Pod"))
                wait_for(lambda: self.count("cache_objects", kind="Pod") == pods)

    def burst(self, pods):
        """They are queued in this order."""
        with self.queueing(len(pods)):
            for each in pods:
                self.api.create(each)

    def warm_up(self):
        """A first burst, since deleted. So every node has been offered, and batches may begin at once."""
        with self.queueing(40):
            self.api.create_all(replicas(40, "first", {"app": "first"}))
        self.settle(40, "app=first")
        self.api.request("DELETE", "/api/v1/namespaces/default/pods", labelSelector="app=first")

    def settle(self, bound, selector="app=web"):
        """Wait until that many are bound and the rest were turned down. Returns the bound pods."""

        def settled():
            pods = self.api.list("Pod", labelSelector=selector)
            placed = list(filter(node_of, pods))
            assert len(placed) >= bound, f"{len(placed)} are bound"
            assert not (waiting := [name(each) for each in pods if not story_checks.was_judged(each)]), (
                waiting
            )
            return placed

        placed = wait_for(settled, f"{bound} pods with {selector} to be bound", timeout=60)
        assert len(placed) == bound, f"{len(placed)} are bound, not {bound}"
        return placed

    def count(self, metric, **labels):
        return self.extender.metric(f"kube_extender_{metric}", **labels)

    def batched(self, selector="app=web"):
        """The names of the bound pods that no scheduler says that it bound."""
        bound = self.api.placements(labelSelector=selector)
        return bound.keys() - {found for each in self._schedulers for found in _BOUND.findall(each.log())}

    @contextlib.contextmanager
    def expecting_batches(self):
        before = self.extender and placed_by_batches(self.extender)
        yield
        if self.extender:
            wait_for(lambda: placed_by_batches(self.extender) > before or self._why_no_batch(), timeout=5)

    def _why_no_batch(self):
        lines = [
            each for each in self.extender.metrics().splitlines() if each.startswith("kube_extender_batch")
        ]
        raise AssertionError(f"no batch placed a pod: {lines}")

    def assert_all_is_well(self, *, may_lack_event=()):
        """No binding broke a rule, and each is reported as it happened."""
        wrong = [
            *story_checks.overcommitted(self.history),
            *story_checks.broken_rules(self.history, self.api),
        ]
        assert not wrong, wrong
        if self.extender:
            wait_for(
                lambda: self.count("scheduled_events_owed") == self.count("reservations") == 0, timeout=60
            )
        report_checks.wait_until_reported(self.api, may_lack_event)
