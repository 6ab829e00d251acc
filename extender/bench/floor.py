"""An extender that judges nothing: what any extender on aiohttp pays for HTTP and JSON."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import uvloop
from aiohttp import web
from aiohttp.typedefs import Handler

from extender.bench.child import ANY_PORT, Announce, child
from extender.server.listener import listening
from extender.server.wire import MAX_BODY_BYTES
from extender.util.codec import dumps, loads


def _filter(request: Any) -> object:
    return {"Nodes": None, "NodeNames": request["NodeNames"], "FailedNodes": {}, "Error": ""}


def _prioritize(request: Any) -> object:
    return [{"Host": name, "Score": 0} for name in request["NodeNames"]]


def _preempt(request: Any) -> object:
    return {"NodeNameToMetaVictims": request["NodeNameToMetaVictims"]}


def _bind(_: Any) -> object:
    return {"Error": ""}


def _handler(answer: Callable[[Any], object]) -> Handler:
    async def handle(http: web.Request) -> web.Response:
        body = dumps(answer(loads(await http.read())))
        return web.Response(body=body, headers={"Content-Type": "application/json"})

    return handle


async def _ready(_: web.Request) -> web.Response:
    return web.Response(text="ok\n")


def floor_app() -> web.Application:
    """For `nodeCacheCapable: true`. Its `bind` binds nothing, so leave that to the scheduler."""
    app = web.Application(client_max_size=MAX_BODY_BYTES)
    answers = {"filter": _filter, "prioritize": _prioritize, "preempt": _preempt, "bind": _bind}
    for verb, answer in answers.items():
        app.router.add_post(f"/{verb}", _handler(answer))
    app.router.add_get("/readyz", _ready)
    return app


def floor_server() -> AbstractContextManager[str]:
    """In a process of its own. Yields its URL."""
    return child(_serve_as_child)


def _serve_as_child(announce: Announce) -> None:
    async def serve() -> None:
        async with listening(floor_app(), ANY_PORT) as bound:
            announce(f"http://{bound}")
            await asyncio.Event().wait()

    uvloop.run(serve())
