"""KubeSchedulerConfigurations as dicts, to be adjusted and given to `Lab.scheduler`."""

import functools
import sys
from pathlib import Path

import yaml

from tests.lab.binaries import run

KUBE_EXTENDER = Path(sys.executable).with_name("kube-extender")

_printed = functools.cache(run)  # starting Python for every test adds up
_ANY_ADDRESS = "127.0.0.1:8888"


def ours(mode, url, *flags):
    """What `kube-extender scheduler-config` prints."""
    any_url = f"{url.partition(':')[0]}://{_ANY_ADDRESS}"
    printed = _printed(KUBE_EXTENDER, "scheduler-config", "--mode", mode, "--url", any_url, *flags)
    return yaml.safe_load(printed.replace(any_url, url))


def stock(*extenders, scheduler_name="default-scheduler", disabled=()):
    """The default plugins less those `disabled`, and any extender stanzas."""
    plugins = {"multiPoint": {"disabled": [{"name": name} for name in disabled]}}
    return {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "profiles": [{"schedulerName": scheduler_name, "plugins": plugins}],
        "extenders": list(extenders),
    }
