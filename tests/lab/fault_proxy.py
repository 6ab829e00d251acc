"""A proxy on loopback that makes chosen requests go wrong.

with FaultProxy(plane) as proxy:
    extender = lab.extender(kubeconfig=proxy.kubeconfig())
    with proxy.inject(status(429), when=is_bind) as fault:
        wait_for(lambda: fault.hits)
"""

import asyncio
import collections
import contextlib
import math
import ssl
import threading
import time
from dataclasses import dataclass, field

import aiohttp
import orjson
from aiohttp import web

from tests.lab.process import free_port

REMEMBERED_CALLS = 10_000
_FORWARDED = ("Authorization", "Content-Type", "Accept", "Retry-After")


@dataclass(eq=False)
class Call:
    request: web.Request
    body: bytes
    at: float = field(default_factory=time.monotonic)
    ended: bool = False

    def __post_init__(self):
        self.method, self.path, self.query = self.request.method, self.request.path, self.request.query

    @property
    def json(self):
        return orjson.loads(self.body)


@dataclass(eq=False)
class Fault:
    """As a context manager, it is lifted at the end of the block."""

    action: object
    when: object
    times: float
    hits: list = field(default_factory=list)
    lifted: bool = False

    def lift(self):
        self.lifted = True

    def applies_to(self, call):
        return not self.lifted and len(self.hits) < self.times and self.when(call)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.lift()


def is_watch(call):
    return call.query.get("watch") == "true"


def is_list(call):
    return "limit" in call.query


def is_bind(call):
    """The API server's, or the extender's verb."""
    return call.path.endswith(("/binding", "/bind"))


def anything(_call):
    return True


def status(code, *, retry_after=None):
    async def answer(_proxy, _call, _fault):
        headers = {"Retry-After": str(retry_after)} if retry_after else {}
        return web.json_response(_status(code), status=code, headers=headers)

    return answer


def watch_sends(*events):
    """Before the real events. Each is a document, or bytes to send as they are."""

    async def answer(proxy, call, _fault):
        lines = [event if isinstance(event, bytes) else orjson.dumps(event) for event in events]
        return await proxy.forward(call, first=b"\n".join([*lines, b""]))

    return answer


def _status(code):
    return {"kind": "Status", "status": "Failure", "code": code, "message": "injected"}


expired_in_stream = watch_sends({"type": "ERROR", "object": _status(410)})


async def lose_request(_proxy, call, _fault):
    return _hang_up(call)


async def lose_reply(proxy, call, _fault):
    async with proxy.upstream(call) as reply:
        await reply.read()
    return _hang_up(call)


async def hold(proxy, call, fault):
    """Pass the request on only when the fault is lifted."""
    await until_lifted(fault)
    return await proxy.forward(call)


def delay(seconds):
    async def answer(proxy, call, _fault):
        await asyncio.sleep(seconds)
        return await proxy.forward(call)

    return answer


async def until_lifted(fault):
    while not fault.lifted:  # noqa: ASYNC110 - another thread lifts it
        await asyncio.sleep(0.01)


def _hang_up(call):
    if call.request.transport:
        call.request.transport.abort()
    return web.Response()


class FaultProxy:
    """A context manager, in front of the plane's API server or else of `target`."""

    def __init__(self, plane, target=None):
        self._plane = plane
        self._target = target or plane.url
        self._port = free_port()
        self.url = f"{self._target.partition(':')[0]}://127.0.0.1:{self._port}"
        self.calls = collections.deque(maxlen=REMEMBERED_CALLS)
        self._faults = []
        self._watches = set()
        self._silent = False
        self.watch_lag = 0
        """Watches deliver between this many seconds late and twice as many."""
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        self._await(self._start())
        return self

    def __exit__(self, *_):
        self._await(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def kubeconfig(self, **credentials):
        return self._plane.kubeconfig(server=self.url, **credentials)

    def seen(self, when):
        return list(filter(when, self.calls.copy()))

    def inject(self, action, *, when=anything, times=math.inf):
        fault = Fault(action, when, times)
        self._faults = [*(each for each in self._faults if not each.lifted), fault]
        return fault

    def cut_watches(self):
        self._await(self._cut_watches())

    @contextlib.contextmanager
    def silence(self):
        """Watches stay open but deliver nothing, not even their end. Afterwards they are cut."""
        self._silent = True
        try:
            yield
        finally:
            self._await(self._cut_watches(end_silence=True))

    def upstream(self, call):
        url = self._target + call.request.raw_path
        return self._session.request(call.method, url, data=call.body or None, headers=_kept(call.request))

    async def forward(self, call, first=b""):
        async with self.upstream(call) as reply:
            response = web.StreamResponse(status=reply.status, headers=_kept(reply))
            await response.prepare(call.request)
            await response.write(first)
            async for chunk in reply.content.iter_any():
                await self._stall_if_silent(call)
                if self.watch_lag and is_watch(call):
                    await asyncio.sleep(self.watch_lag)
                await response.write(chunk)
        await self._stall_if_silent(call)
        return response

    async def _stall_if_silent(self, call):
        if self._silent and is_watch(call):
            await asyncio.Future()  # cancelled when the connection closes

    async def _handle(self, request):
        call = Call(request, await request.read())
        self.calls.append(call)
        if is_watch(call):
            self._watches.add(call)
        try:
            if fault := next((each for each in self._faults if each.applies_to(call)), None):
                fault.hits.append(call)
                return await fault.action(self, call, fault)
            return await self.forward(call)
        except (aiohttp.ClientError, OSError):
            return _hang_up(call)
        finally:
            call.ended = True
            self._watches.discard(call)

    async def _cut_watches(self, *, end_silence=False):
        for call in self._watches:
            _hang_up(call)
        self._silent &= not end_silence

    async def _start(self):
        connector = aiohttp.TCPConnector(limit=0, ssl=ssl.create_default_context(cafile=self._plane.ca))
        self._session = aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout())
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await self._runner.setup()
        tls = None
        if self.url.startswith("https"):
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(self._plane.cert, self._plane.key)
        await web.TCPSite(self._runner, "127.0.0.1", self._port, ssl_context=tls).start()

    async def _stop(self):
        await self._cut_watches()
        await self._runner.cleanup()
        await self._session.close()

    def _await(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)


def _kept(message):
    return {name: message.headers[name] for name in _FORWARDED if name in message.headers}
