"""Addresses to listen on."""

import ipaddress
import logging
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from aiohttp import web
from aiohttp.http import HttpProcessingError

from extender.util.errors import BadInput
from extender.util.text import quoted

log = logging.getLogger(__name__)

KEEPALIVE_SECONDS = 3600
"""Longer than Go keeps an idle connection, because Go does not resend a POST on one that we closed."""
DRAIN_SECONDS = 8.0
"""Enough for a bind's write and the read that may follow it, unless a webhook is slow."""


def _without_request_text(record: logging.LogRecord) -> bool:
    """aiohttp quotes what it could not parse, which may be a token or part of a pod."""
    if record.exc_info and isinstance(record.exc_info[1], HttpProcessingError):
        record.msg, record.args, record.exc_info = "refused a request that is not valid HTTP", None, None
    return True


log.addFilter(_without_request_text)


class Address(NamedTuple):
    host: str
    """Empty for every interface."""
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        host, colon, port = text.rpartition(":")
        if not colon or not port.isascii() or not port.isdecimal() or len(port) > 5 or int(port) > 65535:
            raise BadInput(f"{quoted(text)} is not HOST:PORT, such as 127.0.0.1:8888")
        return cls(host.strip("[]"), int(port))

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@asynccontextmanager
async def listening(
    app: web.Application, address: Address, tls: ssl.SSLContext | None = None
) -> AsyncIterator[Address]:
    """Yields the address with its real port. Leaving waits for the requests in flight."""
    runner = web.AppRunner(
        app,
        logger=log,
        access_log=None,
        keepalive_timeout=KEEPALIVE_SECONDS,
        shutdown_timeout=DRAIN_SECONDS,
        auto_decompress=False,
    )
    await runner.setup()
    try:
        try:
            await web.TCPSite(
                runner, address.host or None, address.port, ssl_context=tls, backlog=1024
            ).start()
        except OSError as error:
            raise BadInput(f"cannot listen on {address}: {error.strerror or error}") from error
        yield Address(address.host, runner.addresses[0][1])
    finally:
        await runner.cleanup()
