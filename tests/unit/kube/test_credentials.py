import json
import sys

import pytest
import trustme
from kubernetes_asyncio.config import incluster_config
from yarl import URL

from extender.kube import client as client_module
from extender.kube import credentials
from extender.kube.client import MERGE_PATCH, connect
from extender.kube.credentials import load_credentials
from extender.kube.errors import ApiError, KubeError, Unreachable
from extender.kube.kubeconfig import Access
from tests.lab.objects import pod

SECRET = "hunter2"
EXEC_VERSION = "client.authentication.k8s.io/v1"


@pytest.fixture(autouse=True)
def reload_at_will(monkeypatch):
    monkeypatch.setattr(client_module, "RELOAD_AT_MOST_EVERY", 0)


def plugin(code):
    return {"exec": {"apiVersion": EXEC_VERSION, "command": sys.executable, "args": ["-S", "-c", code]}}


async def whoami(client):
    review = await client.send("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
    return review["status"]["userInfo"]["username"].rpartition(":")[2]


@pytest.mark.parametrize("source", ["tokenFile", "exec", "in-cluster"])
async def test_follows_a_rotated_token(api, plane, kubeconfig, tmp_path, monkeypatch, source):
    token, path = tmp_path / "token", None
    cluster = {"server": plane.url, "certificate-authority": str(plane.ca)}
    if source == "tokenFile":
        path = kubeconfig({"tokenFile": str(token)}, cluster)
    elif source == "exec":
        status = {"token": "%s", "expirationTimestamp": "2000-01-01T00:00:00Z"}
        reply = json.dumps({"apiVersion": EXEC_VERSION, "kind": "ExecCredential", "status": status})
        path = kubeconfig(plugin(f"print({reply!r} % open({str(token)!r}).read().strip())"), cluster)
    else:
        monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(token))
        monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(plane.ca))
        monkeypatch.setattr(credentials, "_OWN_NAMESPACE", tmp_path / "namespace")
        monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        monkeypatch.setenv("KUBERNETES_SERVICE_PORT", plane.url.rpartition(":")[2])
    api.create({"kind": "ServiceAccount", "metadata": {"name": "next"}})
    token.write_text("expired")

    async with connect(Access(path)) as client:
        with pytest.raises(ApiError, match="401"):
            await whoami(client)
        token.write_text(plane.token + "\n")
        assert await whoami(client) == "admin"  # at the first 401

        token.unlink()  # half rotated
        await client.reload_credentials()
        assert await whoami(client) == "admin"

        token.write_text(api.token("next"))
        await client.reload_credentials()  # ahead of any 401
        assert await whoami(client) == "next"


async def test_follows_a_rotated_client_certificate(plane):
    path = plane.kubeconfig(user="first")
    async with connect(Access(path)) as client:
        assert await whoami(client) == "first"
        plane.kubeconfig(user="second").replace(path)
        await client.reload_credentials()
        assert await whoami(client) == "second"


async def test_verifies_the_server_and_follows_a_rotated_ca(plane, kubeconfig, tmp_path):
    ca = tmp_path / "ca.crt"
    trustme.CA().cert_pem.write_to_path(ca)
    path = kubeconfig({"token": plane.token}, {"server": plane.url, "certificate-authority": str(ca)})
    async with connect(Access(path)) as client:
        ca.write_bytes(plane.ca.read_bytes())
        with pytest.raises(Unreachable, match="certificate verify failed"):
            await whoami(client)
        assert await whoami(client) == "admin"


async def test_stays_with_its_cluster(plane, proxy, caplog):
    path = plane.kubeconfig()
    async with connect(Access(path)) as client:
        proxy.kubeconfig(token="other").replace(path)
        await client.reload_credentials()
        assert await whoami(client) == "admin"
    assert "another cluster" in caplog.text


@pytest.mark.parametrize(
    ("user", "cluster", "cause"),
    [
        ({"token": f"{SECRET}\nmore"}, None, "not one line"),
        ({"token": SECRET}, {"insecure-skip-tls-verify": True}, "server must be"),
        ({"token": "t"}, {"server": f"https://me:{SECRET}@127.0.0.1:1"}, "server must be"),
        ({"auth-provider": {"name": "oidc", "config": {"id-token": f"a.{SECRET}.c"}}}, None, "not a JWT"),
        ({"auth-provider": {"name": "oidc"}, **plugin("")}, None, "both exec and an auth-provider"),
        (
            {"client-certificate-data": "Zm9v", "client-key-data": SECRET},
            None,
            "client-key-data is not base64",
        ),
        ({"client-certificate-data": "Zm9v" * 2**15}, None, "too large"),
        ({"token": SECRET}, {"server": "127.0.0.1:1/path"}, "server must be"),
        ({"token": SECRET, "exec": {"apiVersion": EXEC_VERSION, "command": None}}, None, "exec.command"),
        (plugin(f"print('{SECRET}')"), None, "did not print an ExecCredential"),
        (plugin("raise SystemExit('please log in')"), None, "exited with 1"),
    ],
)
async def test_a_bad_kubeconfig_is_named_without_its_secrets(kubeconfig, caplog, user, cluster, cause):
    with pytest.raises(KubeError, match=cause) as raised:
        await load_credentials(Access(kubeconfig(user, cluster)))
    assert SECRET not in str(raised.value)
    assert caplog.text == ""


@pytest.mark.parametrize(
    ("host", "proxied"),
    [("api.invalid", True), ("192.0.2.200", True)]
    + [(host, False) for host in ("127.0.0.1", "localhost", "api.exempt.invalid", "192.0.2.1")],
)
async def test_chooses_a_proxy_as_kubectl_does(kubeconfig, monkeypatch, host, proxied):
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:1")
    monkeypatch.setenv("no_proxy", ".exempt.invalid, 192.0.2.0/25")
    loaded = await load_credentials(Access(kubeconfig({"token": "t"}, {"server": f"https://{host}:6443"})))
    assert loaded.proxy == (URL("http://127.0.0.1:1") if proxied else None)


@pytest.mark.parametrize(
    ("variable", "proxy"),
    [("127.0.0.1:1", "http://127.0.0.1:1"), ("socks5h://127.0.0.1", "socks5://127.0.0.1:1080")],
)
async def test_completes_a_proxy_from_the_environment(kubeconfig, monkeypatch, variable, proxy):
    monkeypatch.setenv("https_proxy", variable)
    loaded = await load_credentials(Access(kubeconfig({"token": "t"}, {"server": "https://api.invalid"})))
    assert loaded.proxy == URL(proxy)


@pytest.mark.parametrize(
    ("patch", "content_type"),
    [
        (
            [{"op": "add", "path": "/spec/containers/0/env/0/name", "value": "OTHER"}],
            "application/json-patch+json",
        ),
        ({"spec": {"priority": "high"}}, MERGE_PATCH),
    ],
    ids=["quoted as a diff", "quoted as JSON"],
)
async def test_an_error_never_quotes_the_pod(api, client, patch, content_type):
    secretive = pod("web")
    secretive["spec"]["containers"][0]["env"] = [{"name": "PASSWORD", "value": SECRET}]
    api.create(secretive)
    with pytest.raises(ApiError, match="422") as raised:
        await client.send("PATCH", "/api/v1/namespaces/default/pods/web", patch, content_type=content_type)
    assert not {"\n", "{"} & set(str(raised.value))
    assert SECRET not in str(raised.value)
