import asyncio
import shutil
import socket
import ssl

import pytest
from aiohttp import web

from extender.server.listener import Address, listening
from extender.server.tls import RotatingTls
from extender.util.errors import BadInput
from tests.lab.certificates import Authority


class Client:
    """Offers its last session on each new connection, as browsers and proxies do."""

    def __init__(self, address, trusts, identity, version):
        self._address, self._session = address, None
        self._context = ssl.create_default_context(cafile=trusts.ca)
        self._context.maximum_version = version
        if identity:
            self._context.load_cert_chain(identity.cert, identity.key)

    async def gets_in(self):
        return await asyncio.to_thread(self._gets_in)

    def _gets_in(self):
        options = {"server_hostname": self._address.host, "session": self._session}
        try:
            with (
                socket.create_connection(self._address, timeout=30) as plain,
                self._context.wrap_socket(plain, **options) as secure,
            ):
                secure.sendall(b"HEAD / HTTP/1.1\r\nHost: lab\r\n\r\n")
                answered = secure.recv(4096).startswith(b"HTTP/1.1 404")
                self._session = secure.session
                secure.unwrap()  # a clean close keeps the session in the server's cache
        except (ssl.SSLError, ConnectionError):
            return False
        return answered


@pytest.fixture
def server(tmp_path):
    return Authority(tmp_path / "server")


@pytest.fixture
def clients(tmp_path):
    return Authority(tmp_path / "clients")


@pytest.fixture
async def client_with(server, clients):
    tls = RotatingTls(server.cert, server.key, clients.ca)
    async with listening(web.Application(), Address("127.0.0.1", 0), tls.context) as address:
        yield lambda identity, version=ssl.TLSVersion.TLSv1_3: Client(address, server, identity, version)


async def test_admits_only_certificates_from_the_client_ca(client_with, clients, server):
    assert await client_with(clients).gets_in()
    assert not await client_with(None).gets_in()
    assert not await client_with(server).gets_in()


async def test_refuses_tls_1_2_whose_sessions_would_outlive_a_rotation(client_with, clients):
    assert not await client_with(clients, ssl.TLSVersion.TLSv1_2).gets_in()


async def test_follows_a_rotated_client_ca(client_with, clients):
    old = client_with(clients)
    assert await old.gets_in()
    clients.rotate()
    assert not await old.gets_in()
    assert await client_with(clients).gets_in()


async def test_follows_a_rotated_certificate_once_it_is_whole(client_with, clients, server, tmp_path):
    old, coming = client_with(clients), Authority(tmp_path / "coming")
    shutil.copy(coming.cert, server.cert)
    assert await client_with(clients).gets_in()  # the key does not match yet
    server.key.unlink()
    assert await client_with(clients).gets_in()

    shutil.copy(coming.key, server.key)
    shutil.copy(coming.ca, server.ca)
    assert await client_with(clients).gets_in()
    assert not await old.gets_in()


def test_will_not_start_with_a_key_that_does_not_match(server, clients):
    with pytest.raises(BadInput, match="cannot load TLS files"):
        RotatingTls(server.cert, clients.key, clients.ca)
