"""A throwaway kind cluster that runs our image. It takes no kubeconfig: it can reach only what it created."""

import contextlib
import secrets

from tests.lab import chart
from tests.lab.binaries import binary, run

ON_NODE = "docker exec --interactive {node}"


@contextlib.contextmanager
def kind_cluster(directory, images):
    """Yields the path of its kubeconfig. `images` maps each image's name to the checkout to build."""
    kind, kubeconfig = binary("kind"), directory / "config"
    name = f"--name=kube-extender-{secrets.token_hex(4)}"
    for image, checkout in images.items():
        run("docker", "build", "--tag", image, checkout)
    try:
        nodes = f"--config={chart.DEPLOY / 'kind' / 'cluster.yaml'}"
        run(kind, "create", "cluster", name, nodes, f"--kubeconfig={kubeconfig}", "--wait=5m")
        run(kind, "load", "docker-image", *images, name)
        yield kubeconfig
    finally:
        run(kind, "delete", "cluster", name, f"--kubeconfig={kubeconfig}")
