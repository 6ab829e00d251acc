"""The recipe of docs/install.md, on the cluster's one control-plane node."""

import time

import pytest
import yaml

from tests.lab import chart, scheduler_config
from tests.lab.objects import pod
from tests.lab.real_cluster import container_status, is_ready
from tests.lab.waiting import wait_for

RECIPE = chart.DEPLOY / "kubeadm"
PATCH = "patches/kube-scheduler+strategic.yaml"
FOLDER = "/etc/kube-extender"
MANIFEST = "/etc/kubernetes/manifests/kube-scheduler.yaml"
RESUMES_WITHIN = 30  # there is no standby, so both containers must start again


class ControlPlaneNode:
    def __init__(self, cluster):
        self._cluster = cluster
        pods = cluster.api.list("Pod", "kube-system", labelSelector="component=kube-scheduler")
        (self.name,) = (each["spec"]["nodeName"] for each in pods)

    def scheduler(self, *, extended):
        """The static pod, if it is ready and of that sort."""
        found = self._cluster.api.find("Pod", f"kube-scheduler-{self.name}", "kube-system")
        matches = found and is_ready(found) and bool(container_status(found, "extender")) == extended
        return found if matches else None

    def extend(self):
        self._cluster.kubectl("apply", "--filename", RECIPE / "rbac.yaml")
        configuration = scheduler_config.ours("alongside", "http://127.0.0.1:8888")
        credentials = {"clientConnection": {"kubeconfig": "/etc/kubernetes/scheduler.conf"}}
        files = {
            PATCH: (RECIPE / PATCH).read_text(),
            "extender.yaml": "schedulerNames: [default-scheduler]",
            "scheduler.yaml": yaml.safe_dump(configuration | credentials),
            "kubeadm.yaml": self._kubeadm_configuration(),
        }
        script = [
            f"mkdir -p {FOLDER}/patches",
            *(f"cat > {FOLDER}/{name} <<'END'\n{text}\nEND" for name, text in files.items()),
            f"cp {MANIFEST} {FOLDER}/stock-scheduler.yaml",
            f"kubeadm init phase control-plane scheduler --config {FOLDER}/kubeadm.yaml",
        ]
        self._cluster.on_node(self.name, "\n".join(script))

    def back_out(self):
        self._cluster.on_node(self.name, f"cp {FOLDER}/stock-scheduler.yaml {MANIFEST}")
        wait_for(lambda: self.scheduler(extended=False), timeout=120)
        self._cluster.kubectl("delete", "--ignore-not-found", "--filename", RECIPE / "rbac.yaml")

    def _kubeadm_configuration(self):
        stock = self.scheduler(extended=False)
        init = {
            "kind": "InitConfiguration",
            "localAPIEndpoint": {"advertiseAddress": stock["status"]["hostIP"]},
            "patches": {"directory": f"{FOLDER}/patches"},
        }
        release = stock["spec"]["containers"][0]["image"].rpartition(":")[2]
        documents = (init, {"kind": "ClusterConfiguration", "kubernetesVersion": release})
        return yaml.safe_dump_all({"apiVersion": "kubeadm.k8s.io/v1beta4", **each} for each in documents)


@pytest.fixture
def node(cluster, api):
    wait_for(lambda: api.list("Pod", "kube-system", labelSelector="component=kube-scheduler"), timeout=120)
    node = ControlPlaneNode(cluster)
    wait_for(lambda: node.scheduler(extended=False), timeout=120)
    node.extend()
    yield node
    node.back_out()


def seconds_until_placed(api, name, namespace):
    started = time.monotonic()
    api.create(pod(name, namespace=namespace))
    wait_for(lambda: api.node_of(name, namespace), timeout=90)
    return time.monotonic() - started


@pytest.mark.timeout(600)
def test_the_default_scheduler_gets_the_extender_survives_its_hang_and_goes_back(cluster, api, shop, node):
    extended = wait_for(lambda: node.scheduler(extended=True), timeout=120)
    seconds_until_placed(api, "extended", shop)
    metrics = cluster.on_node(node.name, "curl --silent --noproxy '*' http://127.0.0.1:8888/metrics")
    assert 'kube_extender_binds_total{outcome="bound"} 1.0' in metrics

    cluster.signal(extended, "extender", "STOP")
    seconds = seconds_until_placed(api, "after-a-hang", shop)
    print(f"scheduling resumed {seconds:.1f} s after SIGSTOP")
    assert seconds < RESUMES_WITHIN

    node.back_out()
    seconds_until_placed(api, "stock", shop)
    wait_for(lambda: sum(map(is_ready, api.list("Pod", shop))) == 3, timeout=60)
