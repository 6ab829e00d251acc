"""`kube-extender scheduler-config`"""

from typing import Any
from urllib.parse import urlsplit

import click
import yaml

from extender.cli.options import config_option
from extender.config import FULL_ROUTES, MODES, REPLACED, WEIGHTS, Settings, TopologySpreadSettings
from extender.util.codec import dump_structs, loads


def _url(_context: click.Context, _parameter: click.Parameter, url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url.rstrip("/")
    except ValueError:
        pass
    raise click.BadParameter("must be like http://127.0.0.1:8888")


@click.command("scheduler-config")
@config_option
@click.option(
    "--mode",
    type=click.Choice(MODES),
    required=True,
    help="Keep the scheduler's plugins, replace InterPodAffinity, or replace PodTopologySpread too.",
)
@click.option("--url", required=True, callback=_url, help="Where the scheduler reaches the extender.")
@click.option("--scheduler-name", default="default-scheduler", show_default=True)
@click.option("--lease-namespace", default="kube-system", show_default=True, help="For leader election.")
@click.option(
    "--tls-ca", metavar="FILE", help="For https: the extender's CA, as the scheduler sees the path."
)
@click.option("--tls-cert", metavar="FILE", help="For https: the scheduler's client certificate.")
@click.option("--tls-key", metavar="FILE", help="For https: its key.")
def command(
    *,
    settings: Settings,
    mode: str,
    url: str,
    scheduler_name: str,
    lease_namespace: str,
    tls_ca: str | None,
    tls_cert: str | None,
    tls_key: str | None,
) -> None:
    """Print a KubeSchedulerConfiguration that calls the extender."""
    prefix = f"{FULL_ROUTES}/" if mode == "full" else ""
    extender: dict[str, Any] = {
        "urlPrefix": url,
        "filterVerb": f"{prefix}filter",
        "preemptVerb": f"{prefix}preempt",
        "bindVerb": f"{prefix}bind",
        "nodeCacheCapable": True,
        "ignorable": False,
        "httpTimeout": "40s",  # a bind may spend 34 s in admission webhooks
    }
    if mode != "alongside":
        extender |= {"prioritizeVerb": f"{prefix}prioritize", "weight": WEIGHTS[mode]}
    files = {"caFile": tls_ca, "certFile": tls_cert, "keyFile": tls_key}
    if any(files.values()):
        if not url.startswith("https:") or not all(files.values()):
            raise click.UsageError("TLS needs an https URL and all of --tls-ca, --tls-cert and --tls-key.")
        extender |= {"enableHTTPS": True, "tlsConfig": files}
    if scheduler_name not in settings.scheduler_names:
        click.echo(f"note: list {scheduler_name!r} in the extender's schedulerNames", err=True)
    configuration = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "leaderElection": {
            "leaderElect": True,
            # A second scheduler must not compete for the first one's lease.
            "resourceName": "kube-scheduler" if scheduler_name == "default-scheduler" else scheduler_name,
            "resourceNamespace": lease_namespace,
        },
        "profiles": [_profile(scheduler_name, mode, settings)],
        "extenders": [extender],
    }
    click.echo(yaml.safe_dump(configuration, sort_keys=False), nl=False)


def _profile(name: str, mode: str, settings: Settings) -> dict[str, Any]:
    """A plugin that stays on gets our settings for it, so that both judge alike."""
    profile: dict[str, Any] = {"schedulerName": name}
    arguments: dict[str, object] = {}
    if mode in REPLACED:
        profile["plugins"] = {"multiPoint": {"disabled": [{"name": each} for each in REPLACED[mode]]}}
    else:
        arguments["InterPodAffinity"] = {
            "hardPodAffinityWeight": settings.affinity.hard_pod_affinity_weight,
            "ignorePreferredTermsOfExistingPods": settings.affinity.ignore_preferred_terms_of_existing_pods,
        }
    if mode != "full" and (spread := settings.topology_spread) != TopologySpreadSettings():
        constraints = loads(dump_structs(spread.default_constraints))
        arguments["PodTopologySpread"] = {
            "defaultingType": spread.defaulting_type,
            "defaultConstraints": constraints,
        }
    for own in settings.profiles:
        if own.scheduler_name == name:
            arguments |= {plugin.name: loads(dump_structs(plugin.args)) for plugin in own.plugin_config}
    if arguments:
        profile["pluginConfig"] = [{"name": plugin, "args": args} for plugin, args in arguments.items()]
    return profile
