"""Who gets in, and what gets into the log."""

import json
import socket

import pytest
import urllib3

from tests.lab import scheduler_config
from tests.lab.certificates import Authority
from tests.lab.fault_proxy import FaultProxy, is_bind, is_watch, status, watch_sends
from tests.lab.loners import assert_one_on_each, loner, loners
from tests.lab.objects import node
from tests.lab.process import free_port
from tests.lab.waiting import wait_for

SECRET = "hunter2"


def test_the_scheduler_calls_over_tls_and_nobody_else_can(lab, api):
    server, clients = Authority(lab.path("server")), Authority(lab.path("clients"))
    verbs, probes = (f"127.0.0.1:{free_port()}" for _ in range(2))
    flags = ["--tls-cert", server.cert, "--tls-key", server.key, "--tls-client-ca", clients.ca]
    extender = lab.extender(flags=[*flags, "--probe-listen", probes], address=verbs, wait=False)
    extender.url = f"http://{probes}"
    flags = ["--tls-ca", server.ca, "--tls-cert", clients.cert, "--tls-key", clients.key]
    printed = scheduler_config.ours("offload", f"https://{verbs}", *flags)
    api.create_all([node("n1"), node("n2")])
    lab.scheduler(printed)
    extender.wait_ready()
    api.create_all(loners(3))
    assert_one_on_each(api, ["n1", "n2"])

    target = api.create(loner("target", "other", schedulerName="nobody"))
    bind = {"PodName": "target", "PodNamespace": "default", "PodUID": target["metadata"]["uid"], "Node": "n1"}

    def post(url, identity=None):
        files = {"cert_file": identity.cert, "key_file": identity.key} if identity else {}
        with urllib3.PoolManager(ca_certs=server.ca, retries=False, timeout=30, **files) as http:
            return http.request("POST", url, json=bind)

    for scheme, identity in [("http", None), ("https", None), ("https", server)]:
        with pytest.raises(urllib3.exceptions.HTTPError):
            post(f"{scheme}://{verbs}/bind", identity)
    for verb in ("filter", "prioritize", "preempt", "bind"):
        assert post(f"http://{probes}/{verb}").status == 404
    assert api.node_of("target") is None

    server.rotate()
    clients.rotate()
    assert post(f"https://{verbs}/bind", clients).json() == {"Error": ""}
    assert api.node_of("target") == "n1"


def secretive(name, **spec):
    built = loner(name, **spec)
    built["spec"]["containers"][0]["env"] = [{"name": "PASSWORD", "value": SECRET}]
    return built


def test_json_logs_hold_no_environment_or_token_even_at_debug_level(lab, api, plane):
    api.create(node("n1"))
    stored = api.create(secretive("web"))
    unreadable = secretive("odd\nname", priority="high")
    cut_short = json.dumps({"type": "ADDED", "object": stored}).encode()[:-1]
    with FaultProxy(plane) as proxy:
        odd_events = watch_sends({"type": "ADDED", "object": unreadable}, cut_short)
        proxy.inject(odd_events, when=lambda call: is_watch(call) and call.path.endswith("pods"), times=1)
        flags = ["--log-level", "debug", "--log-format", "json"]
        extender = lab.extender(flags=flags, kubeconfig=proxy.kubeconfig())

        assert extender.post("/filter", {"Pod": unreadable, "NodeNames": ["n1"]})["Error"]
        assert extender.post("/filter", {"Pod": stored, "NodeNames": ["n1"]})["NodeNames"] == ["n1"]
        bind = {"PodName": "web", "PodNamespace": "default", "Node": "n1"}
        for code in (401, 500):
            with proxy.inject(status(code), when=is_bind):
                assert extender.post("/bind", {**bind, "PodUID": stored["metadata"]["uid"]})["Error"]
        with socket.create_connection(("127.0.0.1", int(extender.url.rpartition(":")[2])), 30) as raw:
            raw.sendall(f"POST /bind HTTP/1.1\r\nAuthorization Bearer {SECRET}\r\n\r\n".encode())
            assert b" 400 " in raw.recv(100)
        wait_for(lambda: extender.log().count("cannot read Pod") == 2)
        assert extender.terminate() == 0

    log = extender.log()
    assert SECRET not in log
    assert plane.token not in log
    records = list(map(json.loads, log.splitlines()))
    assert {tuple(record) for record in records} == {("time", "level", "logger", "message")}
    assert {"debug", "info", "warning"} <= {record["level"] for record in records}


def test_a_missing_permission_and_an_unreachable_server_are_each_named_in_one_line(lab, api, plane):
    kinds = ["pods", "namespaces", "runtimeclasses", "priorityclasses", "poddisruptionbudgets"]
    rules = [{"apiGroups": ["*"], "resources": kinds, "verbs": ["list", "watch"]}]
    api.create({"kind": "ClusterRole", "metadata": {"name": "no-nodes"}, "rules": rules})
    grant = {"roleRef": {"kind": "ClusterRole", "name": "no-nodes"}}
    grant["subjects"] = [{"kind": "User", "name": "limited"}]
    api.create({"kind": "ClusterRoleBinding", "metadata": {"name": "no-nodes"}, **grant})
    nowhere = f"https://127.0.0.1:{free_port()}"
    limited = lab.extender(kubeconfig=plane.kubeconfig(user="limited"), wait=False)
    cut_off = lab.extender(kubeconfig=plane.kubeconfig(server=nowhere), wait=False)

    for extender, cause in [
        (limited, "listing nodes: lacks permission to GET /api/v1/nodes"),
        (cut_off, f"listing nodes: cannot reach the API server at {nowhere}"),
    ]:
        wait_for(lambda each=extender: each.status("/healthz") == 200, timeout=90)
        wait_for(lambda each=extender: each.metric("kube_extender_watch_errors_total", kind="Node") >= 3)
        assert extender.status("/readyz") == 503
        assert extender.log().count(cause) == 1
        assert "Traceback" not in extender.log()
