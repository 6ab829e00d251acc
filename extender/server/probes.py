"""Health, readiness and metrics."""

from aiohttp import web
from prometheus_client import generate_latest

from extender.config import kinds_needed
from extender.controllers.pending.state import State
from extender.scheduling.batches.stops import Stop
from extender.scheduling.placement import FILTER_RULE_NAMES
from extender.server.service import VerbService
from extender.util import metrics

_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def probe_routes(service: VerbService) -> list[web.RouteDef]:
    async def healthz(http: web.Request) -> web.Response:
        handover = service.handover if http.query.get("of") == "scheduler" else None
        return _probe(handover.reason() if handover else None)

    async def readyz(_: web.Request) -> web.Response:
        return _probe(service.problem() or (service.handover.lease_problem if service.handover else None))

    async def scrape(_: web.Request) -> web.Response:
        _refresh_gauges(service)
        return metrics_page()

    # From zero, or `increase()` would miss the first of each.
    for rule in FILTER_RULE_NAMES:
        metrics.REFUSALS.labels(rule)
    for outcome in ("bound", "refused", "failed", "unknown"):
        metrics.BINDS.labels(outcome)
    for stop in Stop:
        metrics.BATCHES.labels(stop)
        metrics.BATCHES_NOT_BEGUN.labels(stop)
    return [web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", scrape)]


def metrics_page() -> web.Response:
    return web.Response(body=generate_latest(metrics.REGISTRY), headers={"Content-Type": _METRICS_TYPE})


def _probe(problem: str | None) -> web.Response:
    return web.Response(text=f"{problem or 'ok'}\n", status=503 if problem else 200)


def _refresh_gauges(service: VerbService) -> None:
    for kind in kinds_needed(service.settings):
        metrics.CACHE_OBJECTS.labels(kind.name).set(len(service.store.table(kind)))
    metrics.CACHE_READY.set(service.problem() is None)
    metrics.RESERVATIONS.set(len(service.store.reservations))
    metrics.WAITING_PODS.set(sum(e.state is not State.PASSED for e in service.pending.entries.values()))
    metrics.LEADER.set(service.context.leads())
