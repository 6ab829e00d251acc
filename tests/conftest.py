"""What every test shares: no way to a real cluster, and repeatable property tests."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, settings


def _hide_real_clusters():
    """Runs on import, since clients read these variables when imported; child processes inherit them."""
    for name, folder in [
        ("XDG_CACHE_HOME", ".cache"),
        ("XDG_CONFIG_HOME", ".config"),
        ("DOCKER_CONFIG", ".docker"),
    ]:
        os.environ.setdefault(name, str(Path.home() / folder))  # these must not move with HOME
    for name in list(os.environ):
        if name.startswith(("KUBERNETES_", "HELM_KUBE")):
            del os.environ[name]
    home = tempfile.mkdtemp(prefix="kube-extender-home-")
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    os.environ["HOME"] = home  # so that even a test that unsets KUBECONFIG finds no ~/.kube
    os.environ["KUBECONFIG"] = f"{home}/.kube/config"


def pytest_addoption(parser):
    parser.addoption(
        "--kind", action="store_true", help="run the stories and tests/kubelet on a new kind cluster"
    )
    parser.addoption(
        "--throwaway-cluster",
        metavar="KUBECONFIG",
        type=Path,
        help="run tests/kubelet on this kubeadm cluster, whose default scheduler they replace",
    )
    parser.addoption(
        "--on-node",
        metavar="PREFIX",
        help="with --throwaway-cluster: what runs a command as root on a node, as `docker exec -i {node}`",
    )


def pytest_ignore_collect(collection_path, config):
    has_kubelets = config.getoption("kind") or config.getoption("throwaway_cluster")
    return True if collection_path == Path(__file__).with_name("kubelet") and not has_kubelets else None


@pytest.fixture
def kubeconfig(tmp_path):
    """Writes a kubeconfig with this user and cluster, and returns its path."""

    def write(user, cluster=None):
        content = {
            "clusters": [
                {"name": "c", "cluster": {"server": "https://127.0.0.1:1"} if cluster is None else cluster}
            ],
            "users": [{"name": "u", "user": user}],
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
            "current-context": "x",
        }
        (tmp_path / "kubeconfig").write_text(yaml.safe_dump(content))
        return tmp_path / "kubeconfig"

    return write


_hide_real_clusters()
os.environ.setdefault("GOGC", "400")  # the control plane then spends memory, where CPU is what tests lack

_patient = settings(deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow])
settings.register_profile("quick", _patient, derandomize=True, max_examples=100)
settings.register_profile("thorough", _patient, derandomize=False, max_examples=5000)
settings.load_profile("quick")  # pytest --hypothesis-profile=thorough searches for new failures
