"""Proxies on loopback that lead to one port on loopback, whatever address they are asked for."""

import asyncio
import contextlib
from base64 import b64encode

USER, PASSWORD = "me", "hunter2"


class Tunnel:
    """An async context manager. It speaks SOCKS5 or HTTP CONNECT, and wants the user and password above."""

    def __init__(self, scheme, port):
        self._scheme, self._port = scheme, port
        self.asked_for = []

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        return self

    async def __aexit__(self, *_):
        self._server.close()

    def url(self, password=PASSWORD):
        return f"{self._scheme}://{USER}:{password}@127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    async def _serve(self, reader, writer):
        with contextlib.closing(writer):
            if host := await (_socks if self._scheme == "socks5" else _connect)(reader, writer):
                self.asked_for.append(host)
                from_server, to_server = await asyncio.open_connection("127.0.0.1", self._port)
                await asyncio.gather(_copy(reader, to_server), _copy(from_server, writer))


async def _socks(reader, writer):
    async def counted(skipped=0):
        return await reader.readexactly((await reader.readexactly(skipped + 1))[-1])

    await counted(skipped=1)  # the methods on offer
    writer.write(b"\x05\x02")
    admitted = (await counted(skipped=1), await counted()) == (USER.encode(), PASSWORD.encode())
    writer.write(b"\x01\x00" if admitted else b"\x01\x01")
    if not admitted:
        return None
    host = await counted(skipped=4)  # always a name: the tests give no address
    await reader.readexactly(2)
    writer.write(b"\x05\x00\x00\x01" + bytes(6))
    return host.decode()


async def _connect(reader, writer):
    head = await reader.readuntil(b"\r\n\r\n")
    admitted = b64encode(f"{USER}:{PASSWORD}".encode()) in head
    writer.write(b"HTTP/1.1 200 OK\r\n\r\n" if admitted else b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n")
    return head.split()[1].decode().rpartition(":")[0] if admitted else None


async def _copy(reader, writer):
    with contextlib.closing(writer), contextlib.suppress(ConnectionError):
        while data := await reader.read(1 << 16):
            writer.write(data)
