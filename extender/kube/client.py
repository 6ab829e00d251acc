"""Requests to the API server as plain JSON. The client library's models take 80 times as long to build."""

import asyncio
import logging
import ssl
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import quote

import aiohttp
from aiohttp_socks import ProxyConnectionError, ProxyConnector, ProxyError, ProxyTimeoutError
from yarl import URL

from extender.kube.credentials import Credentials, load_credentials
from extender.kube.errors import KubeError, NotSent, Unreachable, api_error
from extender.kube.kubeconfig import Access
from extender.kube.proxy import SOCKS
from extender.model.pod import Pod
from extender.model.quantity import parse_integer
from extender.util.codec import NotJson, dumps, loads

log = logging.getLogger(__name__)

Params = Mapping[str, str | int]

REQUEST_TIMEOUT = 30.0
CONNECT_TIMEOUT = 5.0
RELOAD_EVERY = 60.0
"""A rotated token or certificate is picked up this soon, or as soon as either side rejects the other."""
RELOAD_AT_MOST_EVERY = 1.0
"""An exec plugin is not run once for each of many rejected requests."""

MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"

# Compressing a list costs both ends more than it saves next to a control plane.
_HEADERS = {"Accept": "application/json", "Accept-Encoding": "identity", "User-Agent": "kube-extender"}
_NO_ANSWER = (aiohttp.ClientError, OSError, ProxyConnectionError, ProxyError, ProxyTimeoutError)
_NO_CONNECTION = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)


def pod_path(pod: Pod, subresource: str = "") -> str:
    return namespaced_path(pod.namespace, "pods", pod.name) + (f"/{subresource}" if subresource else "")


def namespaced_path(namespace: str, *parts: str, root: str = "/api/v1") -> str:
    return f"{root}/namespaces/" + "/".join(quote(part, safe="") for part in (namespace, *parts))


class Api:
    def __init__(self, access: Access, credentials: Credentials) -> None:
        # A `kubectl config use-context` in another terminal must not make us somebody else.
        self._access = replace(access, context=credentials.context)
        self._credentials = credentials
        self._session = _session_through(credentials.proxy)
        self._loaded_at = time.monotonic()
        self._reloading = asyncio.Lock()
        self.namespace = credentials.namespace
        self.host = credentials.host

    async def close(self) -> None:
        await self._session.close()

    async def get(self, path: str, params: Params | None = None) -> Any:
        return await self.send("GET", path, params=params)

    async def send(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        content_type: str = "application/json",
        params: Params | None = None,
        timeout: float = REQUEST_TIMEOUT,
    ) -> Any:
        limits = aiohttp.ClientTimeout(total=timeout, sock_connect=CONNECT_TIMEOUT)
        data = None if body is None else dumps(body)
        async with self._open(method, path, params, limits, data, content_type) as response:
            try:
                return loads(await response.read())
            except NotJson as error:
                raise Unreachable(f"{self.host} did not answer {method} {path} with JSON") from error

    @asynccontextmanager
    async def stream(
        self, path: str, params: Params, *, silence: float
    ) -> AsyncIterator[aiohttp.StreamReader]:
        """The body of a GET, which fails once nothing has arrived for `silence` seconds."""
        limits = aiohttp.ClientTimeout(connect=silence, sock_connect=CONNECT_TIMEOUT, sock_read=silence)
        async with self._open("GET", path, params, limits, None, "") as response:
            yield response.content

    @asynccontextmanager
    async def _open(
        self,
        method: str,
        path: str,
        params: Params | None,
        limits: aiohttp.ClientTimeout,
        data: bytes | None,
        content_type: str,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        async def request() -> aiohttp.ClientResponse:
            headers = [*_HEADERS.items(), *self._credentials.headers]
            if data is not None:
                headers.append(("Content-Type", content_type))
            return await self._session.request(
                method,
                self.host + path,
                params=params,
                data=data,
                headers=headers,
                timeout=limits,
                ssl=self._credentials.tls,
                allow_redirects=False,
                read_bufsize=2**16,
            )

        try:
            response = await request()
            if response.status == 401:
                response.release()
                await self.reload_credentials(rejected=True)
                response = await request()
            async with response:
                if response.status >= 300:
                    raise await _failure(f"{method} {path}", response)
                yield response
        except _NO_ANSWER as error:
            if isinstance(error.__cause__ or error, ssl.SSLCertVerificationError):
                await self.reload_credentials()
            kind = NotSent if isinstance(error, _NO_CONNECTION) else Unreachable
            raise kind(f"cannot reach the API server at {self.host}: {_cause(error)}") from error

    async def reload_credentials(self, *, rejected: bool = False) -> None:
        async with self._reloading:
            if time.monotonic() - self._loaded_at < RELOAD_AT_MOST_EVERY:
                return
            try:
                fresh = await load_credentials(self._access, None if rejected else self._credentials.issued)
                if fresh.host != self.host:
                    raise KubeError(f"the kubeconfig now names another cluster, {fresh.host}")
                if fresh.proxy != self._credentials.proxy:
                    raise KubeError("the kubeconfig now names another proxy, which takes a restart")
                self._credentials = fresh
            except KubeError as error:
                # A file that is half rotated must not end us: the old credentials may still work.
                log.warning("keeping the earlier credentials: %s", error)
            self._loaded_at = time.monotonic()

    async def keep_credentials_fresh(self) -> None:
        while True:
            await asyncio.sleep(RELOAD_EVERY)
            await self.reload_credentials()


def _session_through(proxy: URL | None) -> aiohttp.ClientSession:
    """It has no limit on connections, so that a bind never queues behind other requests."""
    session = partial(aiohttp.ClientSession, cookie_jar=aiohttp.DummyCookieJar())
    if proxy and proxy.scheme == SOCKS:
        return session(connector=ProxyConnector.from_url(str(proxy), rdns=True, limit=0))
    return session(connector=aiohttp.TCPConnector(limit=0), proxy=proxy)


def _cause(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientHttpProxyError):  # its own text has the proxy's password
        return f"the proxy answered {error.status} {error.message}"
    if isinstance(error, aiohttp.ClientResponseError):  # so may this one's
        return f"the answer is not HTTP: {error.message}"
    return str(error) or "timed out"


async def _failure(action: str, response: aiohttp.ClientResponse) -> KubeError:
    body = None
    with suppress(NotJson):
        body = loads(await response.read())
    retry_after = parse_integer(response.headers.get("Retry-After", "")) or 0
    return api_error(action, response.status, body, retry_after)


@asynccontextmanager
async def connect(access: Access) -> AsyncIterator[Api]:
    api = Api(access, await load_credentials(access))
    try:
        yield api
    finally:
        await api.close()
