"""What `serve` decides before it listens. Serving is replaced, so that no test opens a public address."""

import pytest
from click.testing import CliRunner

from extender.cli import serve
from extender.cli.main import main
from tests.lab.certificates import Authority


@pytest.fixture(autouse=True)
def keep_the_test_logging(monkeypatch):
    monkeypatch.setattr(serve, "configure_logs", lambda *_, **__: None)


@pytest.fixture
def served(monkeypatch):
    served = []

    async def record(_access, _settings, listeners, _lease):
        served.append(listeners)

    monkeypatch.setattr(serve, "serve_live", record)
    return served


def run(*flags):
    return CliRunner().invoke(main, ["serve", *map(str, flags)])


@pytest.mark.parametrize("host", ["0.0.0.0", "", "[::]", "192.0.2.1", "0", "localhost.invalid"])
def test_refuses_an_address_that_is_not_loopback(served, host):
    result = run("--listen", f"{host}:8888")
    assert (result.exit_code, served) == (2, [])
    assert "--insecure-listen" in result.stderr


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.2", "[::1]", "localhost"])
def test_loopback_needs_nothing(served, host):
    assert run("--listen", f"{host}:8888").exit_code == 0
    assert str(served[0].verbs) == f"{host}:8888"


def test_listens_on_loopback_only_by_default(served):
    run()
    assert (str(served[0].verbs), served[0].probes) == ("127.0.0.1:8888", None)


def test_insecure_is_allowed_with_a_warning(served, caplog):
    assert run("--listen", "0.0.0.0:8888", "--insecure-listen").exit_code == 0
    assert "whoever reaches 0.0.0.0:8888 can place pods" in caplog.text


def test_tls_counts_only_with_a_client_ca(served, tmp_path):
    files = Authority(tmp_path / "tls")
    flags = ["--listen", "0.0.0.0:8888", "--tls-cert", files.cert, "--tls-key", files.key]
    assert (run(*flags).exit_code, served) == (2, [])
    assert run(*flags, "--tls-client-ca", files.ca).exit_code == 0
    assert served[0].tls


@pytest.mark.parametrize("flags", [["--listen", "8888"], ["--listen", ":99999"], ["--leader-lease", "name"]])
def test_names_a_malformed_flag(served, flags):
    result = run(*flags)
    assert (result.exit_code, served) == (2, [])
    assert flags[0] in result.stderr


def test_without_a_kubeconfig_it_exits_2():
    result = run("--listen", "127.0.0.1:0")
    assert result.exit_code == 2
    assert result.stderr.startswith("error: no cluster")
    assert result.stderr.count("\n") == 1
