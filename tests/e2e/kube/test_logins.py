"""A server gets no credential from us that it would not get from kubectl, and an issuer gets none at all."""

import asyncio
import json
import ssl
import subprocess
import tempfile
import time
from base64 import b64encode, urlsafe_b64encode
from types import SimpleNamespace

import pytest
import trustme
import uvloop
from aiohttp import web

from extender.kube import client as client_module
from extender.kube.client import connect
from extender.kube.errors import KubeError, Unreachable
from extender.kube.kubeconfig import Access
from tests.lab.kubectl import kubectl
from tests.lab.scheduler_config import KUBE_EXTENDER
from tests.lab.tunnels import PASSWORD, Tunnel

SECRET = "hunter2"
AUTHORITY = trustme.CA()
SERVER, CLIENT = AUTHORITY.issue_cert("127.0.0.1", "api.invalid"), AUTHORITY.issue_cert("me.invalid")


def embedded(pem):
    return b64encode(pem.bytes()).decode()


TRUSTED = {"certificate-authority-data": embedded(AUTHORITY.cert_pem)}
CERTIFIED = {
    "client-certificate-data": embedded(CLIENT.cert_chain_pems[0]),
    "client-key-data": embedded(CLIENT.private_key_pem),
}
FAILING_PLUGIN = {
    "apiVersion": "client.authentication.k8s.io/v1",
    "command": "false",
    "interactiveMode": "Never",
}


@pytest.fixture
def mock(aiohttp_raw_server):
    """Starts a server that notes the login of each request, and is an OIDC issuer too."""

    async def start(scheme="https"):
        logins, tls = [], None

        async def answer(request):
            certificate = request.get_extra_info("peercert")
            headers = (request.headers.get(name) for name in ("Authorization", "Impersonate-User"))
            logins.append((*headers, bool(certificate)))
            renewed = {"id_token": id_token(3600), "access_token": "a", "refresh_token": "rotated"}
            return web.json_response({"issuer": url, "token_endpoint": f"{url}/token", **renewed})

        if scheme == "https":
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.verify_mode = ssl.CERT_OPTIONAL
            SERVER.configure_cert(tls)
            AUTHORITY.configure_trust(tls)
        port = (await aiohttp_raw_server(answer, ssl=tls)).port
        url = f"{scheme}://127.0.0.1:{port}"
        return SimpleNamespace(url=url, port=port, logins=logins)

    return start


def id_token(seconds_left):
    claims = json.dumps({"name": "???>>>", "exp": int(time.time() + seconds_left)})  # encodes to - and _
    return f"e30.{urlsafe_b64encode(claims.encode()).decode().rstrip('=')}.{SECRET}"


def oidc(issuer, token):
    config = {
        "idp-issuer-url": issuer.url,
        "idp-certificate-authority-data": embedded(AUTHORITY.cert_pem),
        "client-id": "us",
        "client-secret": SECRET,
        "refresh-token": SECRET,
    }
    return {"auth-provider": {"name": "oidc", "config": config | ({"id-token": token} if token else {})}}


async def by_kubectl(path):
    return await asyncio.to_thread(kubectl, f"--kubeconfig={path}", "get", "--raw", "/version")


async def by_us(path):
    async with connect(Access(path)) as client:
        await client.get("/version")


async def login_of_both(server, path):
    done = await by_kubectl(path)
    assert done.returncode == 0, done.stderr
    await by_us(path)
    theirs, ours = server.logins[-2:]
    assert ours == theirs
    return ours


@pytest.mark.parametrize(
    ("user", "login"),
    [
        ({"token": SECRET}, (f"Bearer {SECRET}", None, False)),
        ({"username": "me", "password": "pö"}, ("Basic bWU6cMO2", None, False)),
        ({"username": "me"}, ("Basic bWU6", None, False)),
        (CERTIFIED, (None, None, True)),
    ],
    ids=["token", "password", "username", "certificate"],
)
async def test_a_verified_server_gets_the_login(mock, kubeconfig, user, login):
    server = await mock()
    assert await login_of_both(server, kubeconfig(user, {"server": server.url, **TRUSTED})) == login


@pytest.mark.parametrize("scheme", ["http://", "HTTP://", ""])
@pytest.mark.parametrize(
    "user",
    [{"token": SECRET, **CERTIFIED}, {"username": "me", "password": SECRET}, {"exec": FAILING_PLUGIN}],
    ids=["token", "password", "plugin"],
)
async def test_plain_http_gets_no_login(mock, kubeconfig, scheme, user):
    server = await mock("http")
    path = kubeconfig({**user, "as": "bob"}, {"server": f"{scheme}127.0.0.1:{server.port}", **TRUSTED})
    assert await login_of_both(server, path) == (None, "bob", False)


@pytest.mark.parametrize(
    ("user", "cluster", "cause"),
    [
        ({"token": SECRET}, {}, "certificate verify failed"),
        ({"token": SECRET}, {**TRUSTED, "tls-server-name": "other.invalid"}, "certificate verify failed"),
        ({"token": SECRET}, {**TRUSTED, "insecure-skip-tls-verify": True}, "both a CA and insecure"),
        ({"token": SECRET}, {"certificate-authority-data": "Zm9v"}, "no certificate in PEM"),
        ({"token": SECRET}, {**TRUSTED, "proxy-url": f"ftp://me:{SECRET}@127.0.0.1:1"}, "proxy-url must be"),
        ({"token": SECRET, "username": "me"}, TRUSTED, "both a token and a username"),
        ({"tokenFile": "absent"}, TRUSTED, "No such file"),
        ({**CERTIFIED, "client-key-data": embedded(SERVER.private_key_pem)}, TRUSTED, "not a matching pair"),
        ({**CERTIFIED, "client-key-data": None}, TRUSTED, "not a matching pair"),
        ({"auth-provider": {"name": "other", "config": {"access-token": SECRET}}}, TRUSTED, "is unknown"),
    ],
)
async def test_what_kubectl_refuses_sends_nothing(mock, kubeconfig, user, cluster, cause):
    server = await mock()
    path = kubeconfig(user, {"server": server.url, **cluster})
    assert (await by_kubectl(path)).returncode == 1
    with pytest.raises(KubeError, match=cause) as raised:
        await by_us(path)
    assert SECRET not in str(raised.value)
    assert server.logins == []


@pytest.mark.parametrize(("name", "successor"), [("gcp", "gke-gcloud-auth-plugin"), ("azure", "kubelogin")])
async def test_a_provider_that_kubectl_has_dropped_names_its_successor(mock, kubeconfig, name, successor):
    server = await mock()
    user = {"auth-provider": {"name": name, "config": {"access-token": SECRET}}}
    with pytest.raises(KubeError, match=successor):
        await by_us(kubeconfig(user, {"server": server.url, **TRUSTED}))
    assert server.logins == []


async def test_an_id_token_serves_until_kubectl_would_renew_it(mock, kubeconfig):
    server, issuer, token = await mock(), await mock(), id_token(60)
    path = kubeconfig(oidc(issuer, token), {"server": server.url, **TRUSTED})
    assert await login_of_both(server, path) == (f"Bearer {token}", None, False)
    assert issuer.logins == []


@pytest.mark.parametrize("seconds_left", [5, None], ids=["expiring", "missing"])
async def test_only_kubectl_renews_an_id_token(mock, kubeconfig, seconds_left):
    server, issuer = await mock(), await mock()
    path = kubeconfig(
        oidc(issuer, seconds_left and id_token(seconds_left)), {"server": server.url, **TRUSTED}
    )
    before, command = path.read_bytes(), [KUBE_EXTENDER, "audit", "--kubeconfig", path]

    done = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)

    assert (done.returncode, "any kubectl command" in done.stderr, SECRET in done.stderr) == (2, True, False)
    assert (issuer.logins, server.logins, path.read_bytes()) == ([], [], before)
    await login_of_both(server, path)
    assert "refresh-token: rotated" in path.read_text()


async def test_a_running_command_takes_up_a_renewed_id_token(mock, kubeconfig, monkeypatch):
    monkeypatch.setattr(client_module, "RELOAD_AT_MOST_EVERY", 0)
    server, renewed = await mock(), id_token(3600)
    cluster = {"server": server.url, **TRUSTED}
    async with connect(Access(kubeconfig(oidc(server, id_token(60)), cluster))) as client:
        kubeconfig(oidc(server, renewed), cluster)
        await client.reload_credentials()
        await client.get("/version")
    assert server.logins == [(f"Bearer {renewed}", None, False)]


async def test_an_embedded_key_needs_no_temporary_file(mock, kubeconfig, monkeypatch, tmp_path):
    server, own = await mock(), AUTHORITY.issue_cert("unseen.invalid")
    user = {"client-certificate-data": own.cert_chain_pems[0], "client-key-data": own.private_key_pem}
    path = kubeconfig({key: embedded(pem) for key, pem in user.items()}, {"server": server.url, **TRUSTED})
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    await by_us(path)
    assert server.logins == [(None, None, True)]


@pytest.mark.parametrize("scheme", ["socks5", "http"])
@pytest.mark.parametrize(("host", "name"), [("api.invalid", None), ("alias.invalid", "api.invalid")])
async def test_a_proxy_resolves_the_name_and_the_server_is_verified(mock, kubeconfig, scheme, host, name):
    server = await mock()
    async with Tunnel(scheme, server.port) as tunnel:
        cluster = {"server": f"https://{host}", "tls-server-name": name, "proxy-url": tunnel.url()}
        path = kubeconfig({"token": SECRET}, cluster | TRUSTED)
        assert await login_of_both(server, path) == (f"Bearer {SECRET}", None, False)
        await asyncio.to_thread(uvloop.run, by_us(path))  # the loop of `serve`, which has its own TLS
        assert tunnel.asked_for == [host] * 3

        with pytest.raises(Unreachable, match="certificate verify failed"):
            await by_us(kubeconfig({"token": SECRET}, cluster))
    assert len(server.logins) == 3


@pytest.mark.parametrize("scheme", ["socks5", "http"])
async def test_a_proxy_that_refuses_or_is_down_is_named_without_its_password(kubeconfig, scheme):
    async with Tunnel(scheme, 1) as tunnel:
        path = kubeconfig({}, {"server": "https://api.invalid", "proxy-url": tunnel.url(f"{PASSWORD}x")})
        with pytest.raises(Unreachable, match=r"407|authentication failure") as refused:
            await by_us(path)
    with pytest.raises(Unreachable, match=r"connect to .*127\.0\.0\.1") as down:
        await by_us(path)
    assert PASSWORD not in f"{refused.value}{down.value}"
