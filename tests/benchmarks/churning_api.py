"""An API server that only lists and watches, and turns its pods over faster than a real one can.

Its history is a formula. Step `s` creates pod `s + pods`, binds it, and terminates and deletes pod `s`.
"""

import asyncio
import time
from functools import lru_cache

import orjson
import uvloop
from aiohttp import web

from extender.bench.child import ANY_PORT
from extender.bench.synthetic import namespace_manifests, node_manifest, running_manifest, stored
from extender.server.listener import listening
from tests.benchmarks.shapes import with_unique_labels

EVENTS_PER_STEP = 4
POLL_SECONDS = 0.002
STEPS_AT_ONCE = 25


def serve(nodes, pods, announce):
    async def run():
        async with listening(ChurningApi(nodes, pods).app(), ANY_PORT) as address:
            announce(f"http://{address}")
            await asyncio.Event().wait()

    uvloop.run(run())


class ChurningApi:
    """A resource version is a number of steps."""

    def __init__(self, nodes, pods):
        self._nodes, self._pods = nodes, pods
        self._fixed = {
            "namespaces": [orjson.dumps(stored(each)) for each in namespace_manifests()],
            "nodes": [orjson.dumps(stored(node_manifest(index))) for index in range(nodes)],
        }
        # Encoded ahead, so that a list goes as fast as it is read.
        self._listed = lru_cache(maxsize=2 * pods)(lambda index: orjson.dumps(self._running(index)))
        for index in range(pods):
            self._listed(index)
        self._steps_then, self._then, self._rate = 0, time.monotonic(), 0
        self._expire = self._relisting = False

    def app(self):
        app = web.Application()
        app.router.add_post("/control", self._control)
        app.router.add_get("/{group:.+}/{plural}", self._get)
        return app

    async def _control(self, request):
        """`rate` is in events a second, `steps` happen at once, and `expire` ends the watch with a 410."""
        order = await request.json()
        self._steps_then += order.get("steps", 0)
        if "rate" in order:
            self._steps_then, self._then, self._rate = self._steps(), time.monotonic(), order["rate"]
        self._expire |= order.get("expire", False)
        return web.json_response({"steps": self._steps(), "relisting": self._expire or self._relisting})

    def _steps(self):
        return self._steps_then + int((time.monotonic() - self._then) * self._rate / EVENTS_PER_STEP)

    async def _get(self, request):
        plural = request.match_info["plural"]
        if "watch" in request.query:
            return await self._watch(request, plural)
        version, start = map(int, request.query.get("continue", f"{self._steps()}:0").split(":"))
        total = self._pods if plural == "pods" else len(self._fixed.get(plural, ()))
        end = min(total, start + int(request.query["limit"]))
        if plural == "pods":
            items = map(self._listed, range(version + start, version + end))
        else:
            items = self._fixed.get(plural, [])[start:end]
        metadata = {"resourceVersion": str(version), "continue": f"{version}:{end}" if end < total else ""}
        body = b'{"metadata":%b,"items":[%b]}' % (orjson.dumps(metadata), b",".join(items))
        return web.Response(body=body, content_type="application/json")

    async def _watch(self, request, plural):
        response, seconds = web.StreamResponse(), int(request.query["timeoutSeconds"])
        await response.prepare(request)
        if plural != "pods":
            await asyncio.sleep(seconds)
            return response
        self._relisting = False
        step, ends = int(request.query["resourceVersion"]), time.monotonic() + seconds
        while time.monotonic() < ends:
            if self._expire:
                self._expire, self._relisting = False, True
                await response.write(_event("ERROR", {"code": 410, "message": "too old resource version"}))
                break
            due = range(step, min(self._steps(), step + STEPS_AT_ONCE))
            if due:
                await response.write(b"".join(map(self._events, due)))
                step = due.stop
            await asyncio.sleep(0 if len(due) == STEPS_AT_ONCE else POLL_SECONDS)
        return response

    def _running(self, index):
        manifest = with_unique_labels(running_manifest(index, self._nodes))
        return stored(manifest, version=max(0, index - self._pods + 1))

    def _events(self, step):
        new, old = (orjson.loads(self._listed(index)) for index in (step + self._pods, step))
        pending = new | {"spec": new["spec"] | {"nodeName": None}, "status": {"phase": "Pending"}}
        old["metadata"] |= {"resourceVersion": str(step + 1), "deletionTimestamp": "2025-01-02T00:00:00Z"}
        return b"".join(map(_event, ("ADDED", "MODIFIED", "MODIFIED", "DELETED"), (pending, new, old, old)))


def _event(action, document):
    return orjson.dumps({"type": action, "object": document}, option=orjson.OPT_APPEND_NEWLINE)
