"""A throwaway kind cluster that runs our image. It takes no kubeconfig: it can reach only what it created."""

import base64
import contextlib
import secrets
import ssl

import yaml

from tests.lab import chart
from tests.lab.api import Api
from tests.lab.binaries import binary, run
from tests.lab.waiting import wait_for

IMAGE = {"repository": "kube-extender", "tag": "kind", "pullPolicy": "Never"}


@contextlib.contextmanager
def kind_cluster(directory):
    """Yields the path of its kubeconfig."""
    image = "{repository}:{tag}".format(**IMAGE)
    kind, name, kubeconfig = (
        binary("kind"),
        f"--name=kube-extender-{secrets.token_hex(4)}",
        directory / "config",
    )
    run("docker", "build", "--tag", image, chart.ROOT)
    try:
        nodes = f"--config={chart.DEPLOY / 'kind' / 'cluster.yaml'}"
        run(kind, "create", "cluster", name, nodes, f"--kubeconfig={kubeconfig}", "--wait=5m")
        run(kind, "load", "docker-image", image, name)
        yield kubeconfig
    finally:
        run(kind, "delete", "cluster", name, f"--kubeconfig={kubeconfig}")


def deploy(kubeconfig, api, mode):
    """Install or upgrade the chart, and wait until the last mode's pods are gone."""
    chart.install(kubeconfig, {"mode": mode, "extender": {"image": IMAGE}}, "--wait", "--timeout=5m")
    replicas = api.get("Deployment", chart.NAME, chart.NAME)["spec"]["replicas"]
    wait_for(lambda: len(api.list("Pod", chart.NAME)) == replicas, timeout=120)
    wait_for(lambda: _leader(api) in api.placements(chart.NAME), timeout=120)


def workers(api):
    nodes = api.list("Node", labelSelector="!node-role.kubernetes.io/control-plane")
    return [node["metadata"]["name"] for node in nodes]


def client(kubeconfig):
    """For a kubeconfig with embedded certificates, as kind writes it."""
    content = yaml.safe_load(kubeconfig.read_text())
    cluster, user = content["clusters"][0]["cluster"], content["users"][0]["user"]
    identity = kubeconfig.with_suffix(".pem")
    identity.write_bytes(
        b"".join(base64.b64decode(user[f"client-{part}-data"]) for part in ("certificate", "key"))
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.load_verify_locations(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
    tls.load_cert_chain(identity)
    return Api(cluster["server"], ssl_context=tls)


def _leader(api):
    lease = api.find("Lease", chart.NAME, chart.NAME)
    return lease and lease["spec"].get("holderIdentity", "").rpartition("_")[0]
