"""`kube-extender serve`"""

import logging
import socket
from pathlib import Path

import click
import uvloop

from extender.cli.address import parse_address
from extender.cli.options import Source, config_option, source_options
from extender.cluster.store import Store
from extender.config import Settings
from extender.files.snapshot import load_snapshot
from extender.model.flavor import flavor_from
from extender.server.listener import Address
from extender.server.tls import RotatingTls
from extender.server.wiring import Lease, Listeners, serve_live, serve_snapshot
from extender.util.logs import configure_logs

log = logging.getLogger(__name__)

_FILE = click.Path(path_type=Path, exists=True, dir_okay=False)


def _lease(_context: click.Context, _parameter: click.Parameter, text: str | None) -> str | None:
    if text is not None and (text.count("/") != 1 or not all(text.split("/"))):
        raise click.BadParameter("must be NAMESPACE/NAME, such as kube-system/kube-scheduler")
    return text


@click.command("serve")
@source_options
@config_option
@click.option(
    "--listen",
    default="127.0.0.1:8888",
    show_default=True,
    metavar="HOST:PORT",
    callback=parse_address,
    help="Where the scheduler calls. Anything but loopback needs TLS or --insecure-listen.",
)
@click.option(
    "--probe-listen", metavar="HOST:PORT", callback=parse_address, help="Also serve probes and metrics here."
)
@click.option("--tls-cert", type=_FILE, help="The server's certificate.")
@click.option("--tls-key", type=_FILE, help="Its key.")
@click.option("--tls-client-ca", type=_FILE, help="Admit only clients with a certificate from this CA.")
@click.option("--insecure-listen", is_flag=True, help="Let whoever reaches the address place pods.")
@click.option(
    "--leader-lease",
    metavar="NAMESPACE/NAME",
    callback=_lease,
    help="The scheduler's Lease. Controllers write only while our scheduler is the leader.",
)
@click.option(
    "--leader-identity", default=socket.gethostname, help="Our scheduler's host name. Default: ours."
)
@click.option("--config-pipe", type=(_FILE, Path), metavar="FILE PIPE", help="Write FILE to PIPE when ready.")
@click.option("--log-format", type=click.Choice(["text", "json"]), default="text", show_default=True)
@click.option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
    default="info",
    show_default=True,
)
def command(
    *,
    source: Source,
    settings: Settings,
    listen: Address,
    probe_listen: Address | None,
    tls_cert: Path | None,
    tls_key: Path | None,
    tls_client_ca: Path | None,
    insecure_listen: bool,
    leader_lease: str | None,
    leader_identity: str,
    config_pipe: tuple[Path, Path] | None,
    log_format: str,
    log_level: str,
) -> None:
    """Run the extender. On a snapshot, bind changes memory only."""
    configure_logs(log_level, as_json=log_format == "json")
    for configured in settings.flavors:
        if warning := flavor_from(configured.name, configured).warning:
            log.warning("%s", warning)
    tls = None
    if tls_cert and tls_key and tls_client_ca:
        tls = RotatingTls(tls_cert, tls_key, tls_client_ca).context
    elif tls_cert or tls_key or tls_client_ca:
        raise click.UsageError("TLS needs all of --tls-cert, --tls-key and --tls-client-ca.")
    elif not listen.is_loopback:
        if not insecure_listen:
            raise click.UsageError(
                f"{listen} is not loopback, and whoever reaches /bind can place pods. "
                "Pass --tls-cert, --tls-key and --tls-client-ca, or else --insecure-listen."
            )
        log.warning("insecure: whoever reaches %s can place pods", listen)
    listeners = Listeners(listen, probe_listen, tls, config_pipe)
    if source.snapshots:
        cluster = Store()
        for warning in load_snapshot(source.snapshots, cluster).warnings:
            log.warning("%s", warning)
        uvloop.run(serve_snapshot(cluster, settings, listeners))
    else:
        lease = Lease(leader_lease, leader_identity) if leader_lease else None
        uvloop.run(serve_live(source.access, settings, listeners, lease))
