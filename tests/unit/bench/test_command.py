import multiprocessing
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import orjson
import pytest
from click.testing import CliRunner

from extender.bench import plot
from extender.bench.client import Connection
from extender.bench.timing import measure
from extender.bench.workload import BenchWorkload, cycles
from extender.cli.main import main
from extender.scheduling.placement import UNKNOWN_NODE
from extender.util.errors import BadInput
from tests.lab.objects import pod


def bench(*arguments):
    return CliRunner().invoke(main, ["bench", *map(str, arguments)])


@pytest.fixture
def stub():
    """A server that answers everything with `stub.status` and `stub.body`, and notes the paths."""
    state = SimpleNamespace(status=200, body=b"{}", paths=set())

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            state.paths.add(self.path)
            self.send_response_only(state.status)
            self.send_header("Content-Length", str(len(state.body)))
            self.end_headers()
            self.wfile.write(state.body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        state.url = f"http://127.0.0.1:{server.server_port}"
        yield state
        server.shutdown()


def test_embedded_reports_and_plots_every_verb(tmp_path):
    picture = tmp_path / "latency.png"
    result = bench("--nodes", 200, "--pods", 200, "--requests", 10, "-o", "json", "--plot", picture)
    assert result.exit_code == 0, result.output
    report = orjson.loads(result.stdout)
    assert (report["nodes"], report["pods"], report["names"]) == (200, 200, 200)
    assert 0.5 < report["passed"] < 1, "the probes that were bound repel the later ones"
    assert list(report["verbs"]) == ["filter", "prioritize", "preempt", "bind"]
    for figures in report["verbs"].values():
        assert figures["requests"] == 10
        assert list(figures["server"]) == list(figures["floor"]) == ["p50", "p90", "p99", "max"]
        assert list(figures["phases"]) == ["decode", "judge", "encode"]
    assert picture.read_bytes().startswith(b"\x89PNG")
    assert not multiprocessing.active_children()


def test_a_running_server_gets_only_filter_and_prioritize(stub):
    stub.body = orjson.dumps({"NodeNames": ["a"], "FailedNodes": {"b": UNKNOWN_NODE.message}})
    result = bench("--url", stub.url, "--nodes", 2, "--requests", 5)
    assert result.exit_code == 0, result.output
    assert stub.paths == {"/filter", "/prioritize"}
    assert [line.split()[0] for line in result.stdout.splitlines()[3:]] == [
        "filter",
        "floor",
        "prioritize",
        "floor",
    ]
    assert "does not know the nodes" in result.stderr


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (200, b'{"Error": "stale\\u001b[2J"}', r"the error 'stale\\x1b\[2J'"),
        (200, b"<html>", "is not JSON"),
        (200, b"[]", "as an extender does"),
        (404, b"nothing here", "404 Not Found.*nothing here"),
    ],
)
def test_failures_are_not_timed_as_answers(stub, status, body, cause):
    stub.status, stub.body = status, body
    with pytest.raises(BadInput, match=cause):
        measure([stub.url], [next(cycles(BenchWorkload(["a"], 0, [pod("p")]), 1))])


def test_a_reply_of_many_packets_is_read_whole(stub):
    stub.body = orjson.dumps(["node"] * 100_000)
    connection = Connection(stub.url)
    assert [connection.post("filter", b"{}").body for _ in range(2)] == [stub.body] * 2
    connection.close()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--url", "127.0.0.1:8888"], "not a plain HTTP address"),
        (["--url", "http://127.0.0.1:port"], "not a URL"),
        (["--snapshot", "any.json", "--nodes", 5], "size the synthetic cluster"),
        (["--snapshot", "-"], "standard input"),
        (["--plot", "latency.txt"], "must end in"),
        (["--plot", "absent/latency.png"], "no directory absent"),
    ],
)
def test_bad_arguments_name_the_cause(arguments, cause):
    result = bench(*arguments)
    assert (result.exit_code, cause in result.stderr) == (2, True), result.output


def test_a_server_that_is_down_is_named():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        result = bench("--url", url)
    assert result.exit_code == 2
    assert f"cannot reach {url}" in result.stderr


def test_the_embedded_server_passes_on_why_it_cannot_load(tmp_path):
    result = bench("--snapshot", tmp_path / "absent.json")
    assert result.exit_code == 2
    assert "absent.json: No such file" in result.stderr
    assert not multiprocessing.active_children()


def test_a_plot_without_matplotlib_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setattr(plot, "find_spec", lambda _: None)
    result = bench("--plot", tmp_path / "latency.png")
    assert result.exit_code == 2
    assert "kube-extender[plot]" in result.stderr
