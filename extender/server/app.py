"""The routes, and the one place where failures become replies."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import lru_cache, partial
from time import perf_counter
from typing import TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler

from extender import __version__
from extender.config import FULL_ROUTES
from extender.server import wire
from extender.server.probes import probe_routes
from extender.server.service import VerbError, VerbService
from extender.server.verbs.bind import bind
from extender.server.verbs.filter import filter_nodes
from extender.server.verbs.preempt import preempt
from extender.server.verbs.prioritize import prioritize
from extender.util import metrics
from extender.util.codec import dump_structs, dumps
from extender.util.errors import BadInput
from extender.util.text import printable, quoted

log = logging.getLogger(__name__)

R = TypeVar("R")

_TOO_LARGE = f"body: is larger than the limit of {wire.MAX_BODY_BYTES >> 20} MiB"
_UNKNOWN_ROUTES = metrics.REQUESTS.labels("unknown", "error")


class _Stale(Exception):
    pass


def verbs_app(service: VerbService) -> web.Application:
    app = web.Application(client_max_size=wire.MAX_BODY_BYTES)
    app.on_response_prepare.append(_count_unknown_route)
    for prefix, in_mode in (("", service), (f"/{FULL_ROUTES}", service.in_full_mode())):
        handlers = {
            "filter": partial(_handler, wire.read_nodes_request, filter_nodes, dumps),
            "prioritize": partial(_handler, wire.read_nodes_request, prioritize, dump_structs),
            "preempt": partial(_handler, wire.read_preempt_request, preempt, dumps),
            "bind": partial(_handler, wire.read_bind_request, bind, dumps),
        }
        for verb, handler in handlers.items():
            app.router.add_post(f"{prefix}/{verb}", handler(in_mode, verb))
    app.add_routes(probe_routes(service))
    return app


def probes_app(service: VerbService) -> web.Application:
    app = web.Application()
    app.on_response_prepare.append(_count_unknown_route)
    app.add_routes(probe_routes(service))
    return app


async def _count_unknown_route(http: web.Request, _: web.StreamResponse) -> None:
    """Only a POST can be a scheduler's call, and a browser or a scanner should raise no alert."""
    if http.method == "POST" and http.match_info.http_exception:
        _UNKNOWN_ROUTES.inc()
        _warn_of_route(http.path[:100])


@lru_cache(maxsize=16)
def _warn_of_route(path: str) -> None:
    """The cache keeps a scheduler's retries out of the log."""
    log.warning("release %s has no verb at %s: see the scheduler's settings", __version__, quoted(path))


def _handler(
    read: Callable[[bytes], Awaitable[R]],
    judge: Callable[[VerbService, R], Awaitable[object]],
    encode: Callable[[object], bytes],
    service: VerbService,
    verb: str,
) -> Handler:
    duration = metrics.REQUEST_DURATION.labels(verb)
    counters = {name: metrics.REQUESTS.labels(verb, name) for name in ("ok", "error", "bad_request", "stale")}
    # The scheduler drops the body of any other status, and shows the Error of these two to the user.
    bad_request_status = 200 if verb in ("filter", "bind") else 400

    def record(outcome: str, seconds: float) -> None:
        duration.observe(seconds)
        counters[outcome].inc()

    async def handle(http: web.Request) -> web.Response:
        started = decoded = perf_counter()
        outcome, status = "ok", 200
        try:
            request = await read(await _body(http))
            decoded = perf_counter()
            if service.handover:
                service.handover.scheduler_called()
            service.context.cache.note_use()
            if verb == "filter" and isinstance(request, wire.NodesRequest):
                service.batches.called_over(http.transport, request.pod)
            if verb == "preempt":  # an eviction cannot be undone, so it must not rest on an idle watch
                await service.context.cache.confirm()
            _require_fresh(service)
            answer = await judge(service, request)
            if verb != "bind":  # which checks for itself, just before it reserves
                _require_fresh(service)  # a large relist may have begun while the verb waited
        except BadInput as error:
            outcome, status, answer = "bad_request", bad_request_status, {"Error": printable(str(error))}
        except _Stale as error:
            outcome, answer = "stale", {"Error": str(error)}
        except VerbError as error:
            log.debug("%s: %s", verb, error)
            outcome, answer = "error", {"Error": str(error)}
        except Exception:
            log.exception("%s failed", verb)
            outcome, answer = "error", {"Error": f"kube-extender failed in {verb}; its log says how"}
        judged = perf_counter()
        body = encode(answer)
        done = perf_counter()
        asyncio.get_running_loop().call_soon(record, outcome, done - started)  # once the reply is sent
        timing = (
            f"decode;dur={(decoded - started) * 1e3:.3f}, judge;dur={(judged - decoded) * 1e3:.3f}, "
            f"encode;dur={(done - judged) * 1e3:.3f}"
        )
        headers = {"Content-Type": "application/json", "Server-Timing": timing}
        return web.Response(body=body, status=status, headers=headers)

    return handle


def _require_fresh(service: VerbService) -> None:
    if problem := service.problem():
        raise _Stale(f"kube-extender cannot answer: {problem}")


async def _body(http: web.Request) -> bytes:
    if (http.content_length or 0) > wire.MAX_BODY_BYTES:
        raise BadInput(_TOO_LARGE)
    try:
        return await http.read()
    except web.HTTPRequestEntityTooLarge as error:
        raise BadInput(_TOO_LARGE) from error
    except (web.RequestPayloadError, ConnectionError) as error:
        raise BadInput(f"body: is cut short: {error}") from error
