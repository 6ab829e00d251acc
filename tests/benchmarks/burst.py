"""Times bursts of pods through running schedulers, which take turns."""

import contextlib
import sys
import time
from statistics import median

import psutil

from extender.bench import synthetic
from extender.config import MODES
from tests.lab import scheduler_config
from tests.lab.api import concurrently
from tests.lab.process import Process, free_port
from tests.lab.waiting import wait_for

IDLE_SHARE = 0.2
"""Of one core: below this, the last run's events and garbage have been dealt with."""
TUNED = [
    {"name": "InterPodAffinity", "args": {"ignorePreferredTermsOfExistingPods": True}},
    {"name": "PodTopologySpread", "args": {"defaultingType": "List"}},
]
"""Stock as quick as its settings can make it. It then loses default spread and others' preferences."""


class Contestant:
    """A scheduler under a name of its own, and its extender. Both are suspended outside their turns."""

    def __init__(self, lab, kind):
        """`kind` is a mode, stock, tuned or do-nothing; `full@2` scores 2% of the nodes."""
        self.kind, self.name, self._lab = kind, kind.replace("@", "-"), lab
        base, _, percent = kind.partition("@")
        self.extender, config = None, scheduler_config.stock()
        if base == "tuned":
            config["profiles"][0]["pluginConfig"] = TUNED
        elif base == "do-nothing":
            address = f"127.0.0.1:{free_port()}"
            command = [sys.executable, "-m", "extender.bench.floor", address]
            self.extender = lab.run(Process(command, lab.path("floor.log"), f"http://{address}"))
            config = scheduler_config.ours("full", self.extender.url)
            config["extenders"][0] |= {
                "filterVerb": "filter",
                "prioritizeVerb": "prioritize",
                "bindVerb": "",
                "preemptVerb": "",
            }
        elif base in MODES:
            self.extender = lab.extender({"schedulerNames": [self.name]}, wait=False)
            config = scheduler_config.ours(base, self.extender.url)
        config["profiles"][0]["schedulerName"] = self.name
        self.scheduler = lab.scheduler(config, wait=False, percentageOfNodesToScore=int(percent or 0))
        self._servers = list(filter(None, [self.extender, self.scheduler]))
        self._wait_ready()
        self.suspend()

    def suspend(self):
        for server in self._servers:
            psutil.Process(server.pid).suspend()

    @contextlib.contextmanager
    def turn(self):
        """It first catches up with the others' turns."""
        for server in self._servers:
            psutil.Process(server.pid).resume()
        self._wait_ready()
        yield
        self.suspend()

    def time_burst(self, pods, seconds, meanwhile=contextlib.nullcontext):
        """Pods bound a second, and the node of each. Stops early after `seconds`, and deletes the pods.

        The scheduler is suspended while the burst is created, so that creating it is not what is timed.
        """
        api, paused = self._lab.api, psutil.Process(self.scheduler.pid)
        for pod in pods:
            pod["metadata"]["labels"]["burst"] = "yes"
            pod["spec"]["schedulerName"] = self.name
        self._wait_ready()
        paused.suspend()
        version = max(int(pod["metadata"]["resourceVersion"]) for pod in api.create_all(pods))
        api.collect_garbage()  # or what creating the pods left behind slows one turn in three
        placed = {}
        with contextlib.closing(_bound_pods(api, version)) as bound, meanwhile():
            started, spent = time.monotonic(), self._cpu_seconds()
            paused.resume()
            for pod in bound:
                placed[pod["metadata"]["name"]], elapsed = pod["spec"]["nodeName"], time.monotonic() - started
                if len(placed) == len(pods) or elapsed > seconds:
                    break
            else:
                raise AssertionError(f"{self.kind} placed {len(placed)} of {len(pods)} pods and stopped")
            self.cpu_ms = [
                round(1e3 * (b - a) / len(placed), 1) for a, b in zip(spent, self._cpu_seconds(), strict=True)
            ]
            """For each pod: the API server's, etcd's, any extender's and the scheduler's."""
        concurrently(
            lambda pod: api.delete("Pod", pod["metadata"]["name"], pod["metadata"]["namespace"]), pods[::-1]
        )
        return len(placed) / elapsed, placed

    def resident_mib(self):
        return psutil.Process(self.extender.pid).memory_info().rss / 2**20

    def _cpu_seconds(self):
        servers = [self._lab.plane.apiserver, self._lab.plane.etcd, *self._servers]
        return [sum(psutil.Process(server.pid).cpu_times()[:2]) for server in servers]

    def _wait_ready(self):
        def idle():
            before = sum(self._cpu_seconds())
            time.sleep(0.5)
            return sum(self._cpu_seconds()) - before < IDLE_SHARE * 0.5

        wait_for(lambda: idle() and all(server.ready() for server in self._servers), "quiet", timeout=900)


def _bound_pods(api, version):
    """Until a whole watch brings nothing. The API server ends one that falls a little behind."""
    since = None
    while version != since:
        since = version
        with api.watch("Pod", labelSelector="burst", resourceVersion=since, timeoutSeconds=120) as events:
            for _, pod in events:
                version = pod["metadata"]["resourceVersion"]
                if "nodeName" in pod["spec"]:
                    yield pod


def take_turns(contestants, runs, play):
    """By kind, the median of what `play` returns for the contestant, and every run."""
    results = {each.kind: [] for each in contestants}
    for run in range(runs):
        for each in contestants[run % len(contestants) :] + contestants[: run % len(contestants)]:
            with each.turn():
                results[each.kind].append(play(each))
    return {kind: (median(rates), [round(rate, 1) for rate in rates]) for kind, rates in results.items()}


def grow(api, old, new):
    """From one size of the synthetic cluster to the next. New pods go to the new nodes, if there are any."""
    (old_nodes, old_pods), (nodes, pods) = old, new
    api.create_all([] if old_nodes else synthetic.namespace_manifests())
    api.create_all(map(synthetic.node_manifest, range(old_nodes, nodes)))
    first = old_nodes if nodes > old_nodes else 0

    def create(index):
        pod = synthetic.running_manifest(index, nodes - first)
        offset = int(pod["spec"]["nodeName"].rpartition("-")[2])
        pod["spec"]["nodeName"] = synthetic.node_name(first + offset)
        for each in [pod] if index % synthetic.APP_REPLICAS else [pod, *synthetic.app_manifests(pod)]:
            api.create(each)

    for batch in range(old_pods, pods, 5000):
        concurrently(create, range(batch, min(batch + 5000, pods)))


def parse_sizes(text):
    return [tuple(map(int, size.split(":"))) for size in text.split(",") if size]
