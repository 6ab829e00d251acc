"""Rendering and installing the Helm chart. As a module, it writes the plain manifests and its role."""

from pathlib import Path

import yaml

from tests.lab.binaries import binary, run

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
CHART = DEPLOY / "chart"
PLAIN_MANIFESTS = DEPLOY / "manifests" / "kube-extender.yaml"
REBALANCE_JOB = DEPLOY / "rebalance-cronjob.yaml"
READ_ONLY_ROLE, ROLE_IN_CHART = (folder / "read-only-role.yaml" for folder in (DEPLOY, CHART / "files"))
NAME = "kube-extender"  # of the release, its namespace and its scheduler


def helm(verb, values, *flags, release=NAME, namespace=NAME, checkout=ROOT):
    source = checkout / CHART.relative_to(ROOT)
    command = [binary("helm"), verb, release, source, f"--namespace={namespace}", "--values=-", *flags]
    return run(*command, stdin=yaml.safe_dump(values or {}))


def render(values=None, *, cluster_version="v1.34.3", **names):
    return documents(helm("template", values, f"--kube-version={cluster_version}", **names))


def shipped():
    """The plain manifests: the chart with its default values, read without Helm."""
    return documents(PLAIN_MANIFESTS.read_text())


def install(kubeconfig, values=None, *flags, checkout=ROOT):
    flags = ["--install", "--create-namespace", f"--kubeconfig={kubeconfig}", *flags]
    helm("upgrade", values, *flags, checkout=checkout)


def image(checkout=ROOT):
    """The extender's image, as the chart of that checkout names it by default."""
    described = yaml.safe_load((checkout / CHART.relative_to(ROOT) / "Chart.yaml").read_text())
    return f"{NAME}:{described['appVersion']}"


def documents(text):
    return [document for document in yaml.safe_load_all(text) if document]


def one(manifests, kind):
    (found,) = (manifest for manifest in manifests if manifest["kind"] == kind)
    return found


def containers(pod):
    """Sidecars first."""
    return {each["name"]: each for each in pod["spec"]["initContainers"] + pod["spec"]["containers"]}


if __name__ == "__main__":
    header = "# The chart with its default values. Written by `make manifests`.\n"
    ROLE_IN_CHART.write_text(READ_ONLY_ROLE.read_text())
    PLAIN_MANIFESTS.write_text(header + helm("template", {}, "--kube-version=v1.34.3"))
