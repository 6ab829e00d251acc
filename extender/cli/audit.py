"""`kube-extender audit`"""

import click

from extender.cli.options import Source, question_options_with
from extender.cli.reading import read_cluster
from extender.cli.terminal import respond
from extender.config import Settings
from extender.explain.audit_result import audit_cluster
from extender.render.json import audit_json
from extender.render.junit import audit_junit
from extender.render.text.audit import audit_text


@click.command("audit")
@click.option("--fail-on-drift", is_flag=True, help="Exit 1 for drift too.")
@question_options_with("junit")
def command(fail_on_drift: bool, output: str, source: Source, settings: Settings) -> None:
    """List running pods whose required rules no longer hold.

    Checks pod affinity, pod anti-affinity and RuntimeClass node selectors. Exits 1 if any is broken.
    Also reports drift: spread, node selectors and affinity, and budgets that can never allow an eviction.
    """
    reading = read_cluster(source, settings)
    result = audit_cluster(reading.cluster, settings, fail_on_drift=fail_on_drift)
    respond(result, reading, output, audit_text, audit_json, junit=audit_junit)
