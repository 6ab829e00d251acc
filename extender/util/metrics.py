"""Every metric. Label values are from fixed sets, never from a name, but for a namespace's in `report`."""

import asyncio
import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, metrics

from extender import __version__

metrics.disable_created_metrics()  # type: ignore[no-untyped-call]
REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)

_PREFIX = "kube_extender_"
_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5)


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(_PREFIX + name, meaning, labels, registry=REGISTRY)


def _gauge(name: str, meaning: str, *labels: str) -> Gauge:
    return Gauge(_PREFIX + name, meaning, labels, registry=REGISTRY)


def _histogram(name: str, meaning: str, *labels: str) -> Histogram:
    return Histogram(_PREFIX + name, meaning, labels, registry=REGISTRY, buckets=_SECONDS)


BUILD_INFO = _gauge("build_info", "Always 1. The label is the release that runs.", "version")
BUILD_INFO.labels(__version__).set(1)
REQUEST_DURATION = _histogram("request_duration_seconds", "Time to answer a verb.", "verb")
REQUESTS = _counter("requests_total", "Verb calls.", "verb", "outcome")
REFUSALS = _counter(
    "refusals_total",
    "Nodes that filter refused. In alongside mode, an affinity refusal is a disagreement with stock.",
    "rule",
)
BINDS = _counter("binds_total", "Bind calls.", "outcome")
PLACED_PODS = _counter("placed_pods_total", "Pods bound, by whether a batch or a cycle chose the node.", "by")
BATCHES = _counter("batches_total", "Batches that placed a pod, by why they ended.", "ended")
BATCHES_NOT_BEGUN = _counter("batches_not_begun_total", "Looks at the queue that placed no pod.", "cause")
BATCHES_STOPPED = _gauge("batches_stopped", "Profiles whose scheduler chooses other nodes than we would.")
BATCH_OVERTAKEN = _counter("batch_overtaken_total", "Cycles for a pod that a batch had already placed.")
EVENTS_OWED = _gauge("scheduled_events_owed", "Pods that a batch bound, and whose Event is not written yet.")
PREEMPTIONS = _counter("preemptions_total", "Decisions about victims, one per attempt.", "outcome")
CACHE_OBJECTS = _gauge("cache_objects", "Objects in the cache.", "kind")
CACHE_AGE = _gauge("cache_age_seconds", "Time since the API server last confirmed the cache.", "kind")
CACHE_READY = _gauge("cache_ready", "1 while the cache is synced and fresh.")
RELISTS = _counter("relists_total", "Full lists after the first.", "kind")
WATCH_ERRORS = _counter("watch_errors_total", "Failed lists and watches.", "kind")
UNREADABLE_OBJECTS = _counter("unreadable_objects_total", "Objects that could not be parsed.", "kind")
RESERVATIONS = _gauge("reservations", "Pods counted as placed before the watch shows it.")
WAITING_PODS = _gauge("waiting_pods", "Pending pods that filter refused, or that wait to preempt.")
GATED_PODS = _gauge("gated_pods", "Pods that wait for a flavor.")
CONTROLLER_WRITES = _counter("controller_writes_total", "Writes other than binds.", "controller", "outcome")
LEADER = _gauge("leader", "1 while this replica's controllers may write.")
SHADOW_DECISIONS = _counter("shadow_decisions_total", "Decisions that `shadow` saw.", "decision", "outcome")
SHADOW_FINDINGS = _counter("shadow_findings_total", "Those that it disagreed with.", "finding", "rule")
REPORT_FINDINGS = _gauge("report_findings", "Findings of the last sweep.", "check", "namespace", "answer")
REPORT_AGE = _gauge("report_age_seconds", "Time since the cluster was as the last sweep saw it.")
REPORT_DURATION = _gauge("report_duration_seconds", "How long the last sweep took.")
EVENT_LOOP_LAG = _histogram("event_loop_lag_seconds", "How late a timer fires.")

LAG_SAMPLE_SECONDS = 0.1


async def measure_lag() -> None:
    while True:
        due = time.perf_counter() + LAG_SAMPLE_SECONDS
        await asyncio.sleep(LAG_SAMPLE_SECONDS)
        EVENT_LOOP_LAG.observe(max(0, time.perf_counter() - due))
