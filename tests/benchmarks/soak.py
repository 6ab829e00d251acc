"""Churn under random faults in offload mode: python -m tests.benchmarks.soak

Exits 1 if a rule was ever seen broken, `audit` objects, a pod that fits is pending, no batch ran,
or memory grew.
"""

import collections
import contextlib
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import psutil
import urllib3

from tests.benchmarks.soak_workload import Churn, Survey
from tests.lab import fault_proxy, scheduler_config
from tests.lab.api import ApiError
from tests.lab.burst_rig import placed_by_batches
from tests.lab.control_plane import ControlPlane
from tests.lab.fault_proxy import FaultProxy, is_bind, is_watch
from tests.lab.lab import Lab
from tests.lab.waiting import wait_for

KILLS_UNTIL, JUDGED_FROM = 0.2, 0.4
"""Shares of the run. Memory is judged over one process, once its bounded caches have filled."""
FLAT_MIB = 4.0
CHECK_SECONDS = 2.0
BURST_SECONDS = 12.0
FAULT_SECONDS, CALM_SECONDS = (1, 12), (5, 15)
_DRAINING = ("reservations", "scheduled_events_owed")
_API_IS_DOWN = (ApiError, urllib3.exceptions.HTTPError)


class Faults:
    """Each kind is a context manager, in force for the length of its block."""

    def __init__(self, plane, proxy, extender):
        self._proxy = proxy
        self.kill = lambda: _down(extender)
        self.others = {
            "silent watch": proxy.silence,
            "410": lambda: self._on_new_watches(fault_proxy.expired_in_stream, is_watch),
            "429": lambda: self._on_new_watches(fault_proxy.status(429, retry_after=1), fault_proxy.anything),
            "lost bind reply": lambda: proxy.inject(fault_proxy.lose_reply, when=is_bind),
            "lost bind": lambda: proxy.inject(fault_proxy.lose_request, when=is_bind),
            "API server restart": lambda: _down(plane.apiserver),
            "extender paused": extender.suspended,
        }

    def _on_new_watches(self, action, when):
        fault = self._proxy.inject(action, when=when)
        self._proxy.cut_watches()
        return fault


@contextlib.contextmanager
def _down(process):
    process.kill()
    yield
    process.start()


class Soak:
    def __init__(self, lab, proxy, seconds, seed):
        self._lab, self._seconds = lab, seconds
        self.churn = Churn(lab.api, random.Random(seed))
        self._random = random.Random(seed)
        self.extender = lab.extender(kubeconfig=proxy.kubeconfig())
        self._scheduler = lab.scheduler(scheduler_config.ours("offload", self.extender.url))
        self._faults = Faults(lab.plane, proxy, self.extender)
        self._over = threading.Event()
        self._started = self._burst_at = time.monotonic()
        self.injected = collections.Counter()
        self.broken = set()
        self.checks = 0
        self.memory = []

    @property
    def _progress(self):
        return (time.monotonic() - self._started) / self._seconds

    def run(self, rate):
        with ThreadPoolExecutor() as pool:
            jobs = [
                pool.submit(self._repeat, self._step, 1 / rate),
                pool.submit(self._repeat, self._check, CHECK_SECONDS),
            ]
            try:
                self._inject_faults()
            finally:
                self._over.set()
            for job in jobs:
                job.result()

    def _repeat(self, step, every):
        spent = 0.0
        while not self._over.wait(max(0, every - spent)):
            started = time.monotonic()
            with contextlib.suppress(*_API_IS_DOWN):
                step()
            spent = time.monotonic() - started

    def _step(self):
        if time.monotonic() - self._burst_at > BURST_SECONDS:
            self._burst_at = time.monotonic()
            with self._scheduler.suspended():  # so that the pods queue
                self.churn.burst()
        self.churn.step()

    def _check(self):
        if self._progress > JUDGED_FROM:
            self.memory.append(psutil.Process(self.extender.pid).memory_info().rss / 2**20)
        self.broken |= Survey(self._lab.api).broken_rules()
        self.checks += 1

    def _inject_faults(self):
        deck = []
        while time.sleep(self._random.uniform(*CALM_SECONDS)) or self._progress < 1:
            if self._progress < KILLS_UNTIL and self.injected.total() % 2 == 0:
                name, fault = "kill -9", self._faults.kill
            else:
                deck = deck or self._random.sample([*self._faults.others.items()], len(self._faults.others))
                name, fault = deck.pop()
            seconds = self._random.uniform(*FAULT_SECONDS)
            click.echo(f"{self._progress:4.0%} {name} for {seconds:.0f} s", err=True)
            self.injected[name] += 1
            with fault():
                time.sleep(seconds)

    def report(self):
        """Prints the figures and returns whether all is well."""
        api, ended = self._lab.api, time.monotonic()
        with contextlib.suppress(AssertionError):
            wait_for(lambda: not (Survey(api).stranded() or any(map(self._count, _DRAINING))), timeout=120)
        settled_in, survey = time.monotonic() - ended, Survey(api)
        command = [scheduler_config.KUBE_EXTENDER, "audit", "--kubeconfig", self._lab.plane.kubeconfig()]
        audit = subprocess.run(command, capture_output=True, text=True)
        quarter = max(1, len(self.memory) // 4)
        early, late = statistics.median(self.memory[:quarter]), statistics.median(self.memory[-quarter:])
        broken, stranded = sorted(self.broken | survey.broken_rules()), survey.stranded()
        crashes, reserved = self.extender.log().count("Traceback"), self._count("reservations")
        binds = {o: self._count("binds_total", outcome=o) for o in ("bound", "refused", "failed", "unknown")}
        batched, owed = int(placed_by_batches(self.extender)), self._count("scheduled_events_owed")
        click.echo(f"pods created: {self.churn.created}\nfaults: {dict(self.injected)}")
        click.echo(f"MiB over time: {' '.join(f'{size:.1f}' for size in self.memory[::15])}")
        click.echo(f"binds of the last process: {binds}\nsettled in: {settled_in:.1f} s")
        verdicts = {
            f"rules broken in {self.checks} checks: {broken}": not broken,
            f"audit: {(audit.stdout + audit.stderr).strip()}": audit.returncode == 0,
            f"of {len(survey.pending)} pending pods, these fit: {stranded}": not stranded,
            f"pods that the last process placed in batches: {batched}": batched > 0,
            f"Events still owed: {owed}": not owed,
            f"reservations left: {reserved}": not reserved,
            f"tracebacks in the log: {crashes}": not crashes,
            f"resident memory: {early:.1f} MiB, then {late:.1f} MiB": late - early < FLAT_MIB,
        }
        for line, fine in verdicts.items():
            click.echo(f"{'ok  ' if fine else 'FAIL'} {line}")
        return all(verdicts.values())

    def _count(self, name, **labels):
        return int(self.extender.metric(f"kube_extender_{name}", **labels))


@click.command(help=__doc__)
@click.option("--minutes", type=click.FloatRange(0.5, 1440), default=10.0, show_default=True)
@click.option(
    "--rate", type=click.FloatRange(1, 200), default=8.0, show_default=True, help="New pods a second."
)
@click.option("--seed", default=1, show_default=True)
@click.option("--logs", type=click.Path(file_okay=False, path_type=Path), help="Keep the logs here.")
def main(minutes, rate, seed, logs):
    with (
        tempfile.TemporaryDirectory() as scratch,
        ControlPlane(Path(scratch)) as plane,
        FaultProxy(plane) as proxy,
        Lab(plane, logs or Path(scratch) / "lab") as lab,
    ):
        soak = Soak(lab, proxy, minutes * 60, seed)
        soak.run(rate)
        sys.exit(0 if soak.report() else 1)


if __name__ == "__main__":
    main()
