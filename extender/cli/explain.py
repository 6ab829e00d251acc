"""`kube-extender explain`"""

from pathlib import Path

import click

from extender.cli.applying import read_input
from extender.cli.named import read_named
from extender.cli.options import (
    Source,
    files_option,
    question_options,
)
from extender.cli.progress import what_if
from extender.cli.reading import read_cluster
from extender.cli.terminal import respond
from extender.config import Settings
from extender.explain.explanation import explain_releases
from extender.explain.pending import explain_pending
from extender.model.kinds import AUTOSCALER_EVENTS, POOL_KINDS
from extender.render.json import explain_json, pending_json
from extender.render.text.explain import explain_text
from extender.render.text.pending import pending_text


@click.command("explain")
@click.argument("pod", required=False)
@files_option(required=False)
@click.option("--pending", is_flag=True, help="Every pending pod, grouped by cause.")
@click.option("-n", "--namespace", help="Also for manifests that have none. Default: the context's.")
@click.option("-A", "--all-namespaces", is_flag=True, help="With --pending: look in every namespace.")
@question_options
def command(
    *,
    pod: str | None,
    files: tuple[Path, ...],
    pending: bool,
    namespace: str | None,
    all_namespaces: bool,
    output: str,
    source: Source,
    settings: Settings,
) -> None:
    """Show where a pod fits, and why not elsewhere.

    POD is NAME or NAMESPACE/NAME. In its place, deploy/NAME, sts/NAME, ds/NAME, job/NAME or cronjob/NAME
    plays that workload's next rollout. Exits 1 if some pod does not fit, and 3 if we cannot tell.
    """
    if bool(pod) + bool(files) + pending != 1:
        raise click.UsageError("Give either a POD or -f FILE, or --pending.")
    if all_namespaces and not pending:
        raise click.UsageError("-A goes with --pending.")
    if pending:
        reading = read_cluster(source, settings, also=(*POOL_KINDS, AUTOSCALER_EVENTS))
        with what_if(reading.cluster, settings, "Judging") as start:
            grouped = explain_pending(None if all_namespaces else namespace or reading.namespace, start)
        respond(grouped, reading, output, pending_text, pending_json)
    given = (
        read_named(pod, namespace, source, settings)
        if pod
        else read_input(files, namespace, source, settings)
    )
    with what_if(given.reading.cluster, settings) as start:
        result = explain_releases(given.bundle, start, thorough=output == "json")
    respond(result, given.reading, output, explain_text, explain_json)
