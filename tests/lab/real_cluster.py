"""A throwaway cluster with kubelets: its API, its nodes, and the chart's release on it."""

import base64
import shlex
import ssl
import tempfile

import yaml

from tests.lab import chart
from tests.lab.api import Api
from tests.lab.binaries import binary, run
from tests.lab.chart import NAME
from tests.lab.waiting import wait_for

CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
# So that a rollout's third replica fits on a node with two cores.
_SMALL = {part: {"resources": {"requests": {"cpu": "100m"}}} for part in ("extender", "scheduler")}


class RealCluster:
    """`on_node` is the start of a command line that runs the rest as root on `{node}`."""

    def __init__(self, kubeconfig, on_node):
        self.kubeconfig = kubeconfig
        self.api = _client(kubeconfig)
        self._on_node = on_node

    def workers(self):
        nodes = self.api.list("Node", labelSelector=f"!{CONTROL_PLANE}")
        return [node["metadata"]["name"] for node in nodes]

    def on_node(self, node, script):
        return run(*shlex.split(self._on_node.format(node=node)), "sh", "-eu", stdin=script)

    def kubectl(self, *arguments):
        return run(binary("kubectl"), f"--kubeconfig={self.kubeconfig}", *arguments)

    def helm(self, verb, *flags):
        """For the verbs that take no chart."""
        return run(
            binary("helm"), verb, NAME, f"--namespace={NAME}", f"--kubeconfig={self.kubeconfig}", *flags
        )

    def deploy(self, values, *flags, checkout=chart.ROOT):
        """Install or upgrade the chart."""
        chart.install(self.kubeconfig, _SMALL | values, *flags, checkout=checkout)
        self.wait_for_replicas()

    def wait_for_replicas(self):
        """Until the release has only current, ready pods, one of which leads."""

        def settled():
            wanted = self.api.get("Deployment", NAME, NAME)["spec"]["replicas"]
            pods = self.api.list("Pod", NAME)
            return len(pods) == wanted and all(map(is_ready, pods)) and self.leader()

        self.kubectl("rollout", "status", f"deployment/{NAME}", f"--namespace={NAME}", "--timeout=4m")
        wait_for(settled, timeout=120)

    def leader(self):
        """The release's pod that holds the Lease, if one does."""
        lease = self.api.find("Lease", NAME, NAME)
        name = lease and lease["spec"].get("holderIdentity", "").rpartition("_")[0]
        return self.api.find("Pod", name, NAME) if name else None

    def signal(self, pod, container, signal):
        """From the node, since a container's first process ignores what is sent from inside."""
        identifier = container_status(pod, container)["containerID"].partition("://")[2]
        found = f"grep -ls {identifier} /proc/[0-9]*/cgroup | cut -d/ -f3"
        self.on_node(pod["spec"]["nodeName"], f"kill -{signal} $({found})")


def is_ready(pod):
    conditions = {each["type"]: each["status"] for each in pod["status"].get("conditions", [])}
    return conditions.get("Ready") == "True" and "deletionTimestamp" not in pod["metadata"]


def container_status(pod, name):
    statuses = pod["status"].get("initContainerStatuses", []) + pod["status"].get("containerStatuses", [])
    return next((each for each in statuses if each["name"] == name), {})


def _client(kubeconfig):
    """For a kubeconfig with one user and embedded certificates, as kind and kubeadm write it."""
    content = yaml.safe_load(kubeconfig.read_text())
    ((cluster,), (user,)) = content["clusters"], content["users"]
    cluster, user = cluster["cluster"], user["user"]
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.load_verify_locations(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
    with tempfile.NamedTemporaryFile(buffering=0) as identity:
        identity.writelines(base64.b64decode(user[f"client-{part}-data"]) for part in ("certificate", "key"))
        tls.load_cert_chain(identity.name)
    return Api(cluster["server"], ssl_context=tls)
