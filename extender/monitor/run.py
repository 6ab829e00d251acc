"""Watches a cluster and sweeps it again and again, until a signal comes."""

import asyncio
import logging
import signal
import time
from collections import Counter
from collections.abc import Callable
from functools import partial

from aiohttp import web

from extender.cluster.store import Store
from extender.cluster.view import View
from extender.config import Settings, kinds_needed
from extender.explain.answer import Answer
from extender.explain.report.finding import Check
from extender.explain.report.sweep import Report
from extender.kube.kubeconfig import Access
from extender.kube.watching import watching
from extender.model.kinds import WHAT_IF_KINDS, lacking_permission
from extender.monitor.child import ChildFailed, in_child
from extender.server.listener import Address, listening
from extender.server.probes import metrics_page
from extender.util import metrics

log = logging.getLogger(__name__)


Gauges = Counter[tuple[str, str, str]]
"""By check, namespace and answer."""


async def monitor(
    access: Access, settings: Settings, sweep: Callable[[View], Report], address: Address, interval: float
) -> None:
    store, stop, seen_at = Store(), asyncio.Event(), time.monotonic()
    metrics.REPORT_AGE.set_function(lambda: time.monotonic() - seen_at)
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)

    async def repeat() -> None:
        nonlocal seen_at
        while True:
            await cache.fresh()
            began = time.monotonic()
            try:
                _export(await in_child(partial(_gauges, sweep, store)))
            except ChildFailed as error:
                log.error("the sweep failed, so the gauges keep their values: %s", error)
            else:
                seen_at = began
                metrics.REPORT_DURATION.set(time.monotonic() - began)
            await asyncio.sleep(interval)

    async def scrape(_: web.Request) -> web.Response:
        metrics.CACHE_READY.set(cache.problem() is None)
        return metrics_page()

    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    app = web.Application()
    app.add_routes([web.get("/metrics", scrape), web.get("/healthz", healthz)])
    async with (
        watching(access, store, [*kinds_needed(settings), *WHAT_IF_KINDS]) as cache,
        listening(app, address),
    ):
        log.info("serving metrics on %s", address)
        await cache.until(stop.wait(), repeat())


def _gauges(sweep: Callable[[View], Report], store: Store) -> Gauges:
    report = sweep(store)
    gauges = Counter((each.check.value, each.namespace, each.answer.value) for each in report.new)
    if lacking := report.depends_on.intersection(store.unread):
        log.warning("%s", lacking_permission(lacking, "list and watch"))
        gauges.update((check.value, "", Answer.UNKNOWN.value) for check in Check)
    return gauges


def _export(gauges: Gauges) -> None:
    metrics.REPORT_FINDINGS.clear()
    for check in Check:  # so that a sound cluster shows zeros, and not nothing
        metrics.REPORT_FINDINGS.labels(check.value, "", Answer.NO.value).set(0)
    for labels, count in gauges.items():
        metrics.REPORT_FINDINGS.labels(*labels).set(count)
