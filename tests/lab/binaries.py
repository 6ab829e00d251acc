"""Programs from conda-forge, fetched on first use and kept in the user's cache folder."""

import asyncio
import fcntl
import os
import subprocess
from pathlib import Path

DEFAULT_VERSION = os.environ.get("LAB_KUBERNETES_VERSION", "1.34")

_PACKAGES = {
    "actionlint": "actionlint",
    "bwrap": "bubblewrap",
    "etcd": "etcd",
    "kube-apiserver": "kubernetes-server={version}",
    "kube-controller-manager": "kubernetes-server={version}",
    "kube-scheduler": "kubernetes-server={version}",
    "kubectl": "kubernetes-client={version}",
    "helm": "kubernetes-helm",
    "kind": "kubernetes-kind",
    "kustomize": "kustomize",
    "prometheus": "prometheus",
    "shellcheck": "shellcheck",
}


def binary(name, version=DEFAULT_VERSION):
    """The path of a program. `version` is the Kubernetes release, for the programs that have one."""
    return installed(_PACKAGES[name].format(version=version)) / "bin" / name


def installed(spec):
    """The folder that a conda package is installed in."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kube-extender-lab"
    prefix = cache / spec.replace("=", "-")
    complete = prefix / ".complete"
    if not complete.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with open(f"{prefix}.lock", "w") as lock:  # test workers start together
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                asyncio.run(_install(spec, prefix, cache / "packages"))
                complete.touch()
    return prefix


def run(*command, stdin=None, **options):
    """Run a command to its end and return what it printed. A failure carries its error output."""
    done = subprocess.run(list(map(str, command)), input=stdin, capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"{' '.join(done.args)} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


async def _install(spec, prefix, downloads):
    import rattler  # slow to import, and needed only on a cold cache

    records = await rattler.solve(["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, cache_dir=downloads, show_progress=False)
