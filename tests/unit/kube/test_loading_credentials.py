"""What is read from a kubeconfig before any server is asked."""

import pytest
from yarl import URL

from extender.kube.credentials import load_credentials
from extender.kube.errors import KubeError
from extender.kube.kubeconfig import Access
from tests.lab.exec_plugin import EXEC_VERSION, plugin

SECRET = "hunter2"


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
