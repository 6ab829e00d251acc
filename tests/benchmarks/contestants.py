"""Schedulers that take turns on one cluster, each under a name of its own."""

import contextlib
import time

import psutil

from extender.config import MODES
from tests.lab import scheduler_config
from tests.lab.waiting import wait_for

UNBATCHED = "-unbatched"
KINDS = ("stock", "tuned", *MODES, *(mode + UNBATCHED for mode in MODES))
IDLE_SHARE, IDLE_SECONDS = 0.25, 0.15
"""Below this share of one core for this long, a process has dealt with the last turn's events."""
TUNED = [
    {"name": "InterPodAffinity", "args": {"ignorePreferredTermsOfExistingPods": True}},
    {"name": "PodTopologySpread", "args": {"defaultingType": "List"}},
]
"""Stock as quick as its settings can make it. It then loses default spread and others' preferences."""


class Contestant:
    """A scheduler, and its extender if it has one."""

    def __init__(self, lab, kind, name=None):
        assert kind in KINDS, f"{kind} is not one of {', '.join(KINDS)}"
        self.kind, self.name, self.plane = kind, name or kind, lab.plane
        self.batches = kind in MODES
        self.extender, config = None, scheduler_config.stock()
        if kind == "tuned":
            config["profiles"][0]["pluginConfig"] = TUNED
        elif kind != "stock":
            settings = {"schedulerNames": [self.name], "batching": self.batches}
            self.extender = lab.extender(settings, wait=False)
            config = scheduler_config.ours(kind.removesuffix(UNBATCHED), self.extender.url)
            wait_until_ready(self.extender)
        config["profiles"][0]["schedulerName"] = self.name
        self.scheduler = lab.scheduler(config, wait=False)
        wait_until_ready(self.scheduler)
        self.servers = list(filter(None, [self.extender, self.scheduler]))
        self.others = []
        """The contestants to suspend during its turns."""

    @contextlib.contextmanager
    def alone(self):
        """Suspends the others for no longer than the timing, or they would have to list every pod again."""
        with suspended(server for other in self.others for server in other.servers):
            if self.extender:
                wait_until_ready(self.extender)
            wait_until_idle(self.plane.apiserver, self.plane.etcd, *self.servers)
            yield

    def cpu_seconds(self):
        servers = {
            "apiserver": self.plane.apiserver,
            "etcd": self.plane.etcd,
            "scheduler": self.scheduler,
            "extender": self.extender,
        }
        spent = {name: _cpu_seconds(server) for name, server in servers.items() if server}
        return spent | {"client": time.process_time()}

    def placed_by_batches(self):
        return self.extender.metric("kube_extender_placed_pods_total", by="batch") if self.batches else 0


class Contestants:
    """Those that are running, by kind."""

    def __init__(self, lab):
        self._lab, self.running = lab, {}

    def keep_only(self, kinds):
        """Each one costs memory, and time to follow the others' turns."""
        for kind in self.running.keys() - set(kinds):
            for server in self.running.pop(kind).servers:
                server.kill()

    def turns(self, lineup):
        """`lineup` gives each kind's number of turns. Every round starts with another."""
        for kind in lineup:
            if kind not in self.running:
                self.running[kind] = Contestant(self._lab, kind)
        kinds = list(lineup)
        for run in range(max(lineup.values())):
            first = run % len(kinds)
            for kind in kinds[first:] + kinds[:first]:
                if run < lineup[kind]:
                    contestant = self.running[kind]
                    contestant.others = [each for each in self.running.values() if each is not contestant]
                    yield contestant


@contextlib.contextmanager
def suspended(servers):
    with contextlib.ExitStack() as stack:
        for server in servers:
            process = psutil.Process(server.pid)
            process.suspend()
            stack.callback(process.resume)
        yield


def wait_until_ready(server):
    """With patience for a list of 150,000 pods."""
    wait_for(lambda: server.ready() or not server.running, f"{server.log_path.stem} to be ready", timeout=900)
    assert server.running, server.tail()


def wait_until_idle(*servers):
    def idle():
        before = sum(map(_cpu_seconds, servers))
        time.sleep(IDLE_SECONDS)
        return sum(map(_cpu_seconds, servers)) - before < IDLE_SHARE * IDLE_SECONDS

    wait_for(idle, "quiet", timeout=900)


def _cpu_seconds(server):
    return sum(psutil.Process(server.pid).cpu_times()[:2])
