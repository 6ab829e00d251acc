import json

import pytest
import trustme
from kubernetes_asyncio.config import incluster_config

from extender.kube import client as client_module
from extender.kube import credentials
from extender.kube.client import MERGE_PATCH, connect
from extender.kube.errors import ApiError, Unreachable
from extender.kube.kubeconfig import Access
from tests.lab.exec_plugin import EXEC_VERSION, plugin
from tests.lab.objects import pod

SECRET = "hunter2"


@pytest.fixture(autouse=True)
def reload_at_will(monkeypatch):
    monkeypatch.setattr(client_module, "RELOAD_AT_MOST_EVERY", 0)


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
