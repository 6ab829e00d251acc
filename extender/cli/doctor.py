"""`kube-extender doctor`"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import click
from click.core import ParameterSource

from extender.cli.options import FILE, Source, config_option, output_option, source_options
from extender.cli.reading import read_cluster, warn
from extender.cli.terminal import BAD, GOOD, Line, show, show_json
from extender.config import Settings
from extender.doctor.advice import Advice, recommend
from extender.doctor.examination import examine
from extender.doctor.installation import Installation, find_installations
from extender.doctor.report import Report
from extender.doctor.scheduler_file import RawConfiguration, read_configuration
from extender.doctor.survey import Survey
from extender.files.documents import naming, read_text
from extender.files.settings import MAX_SETTINGS_BYTES
from extender.model.kinds import FLAVORS, PODS
from extender.util.text import counted


def _read(_context: click.Context, _parameter: click.Parameter, path: Path | None) -> RawConfiguration | None:
    if path is None:
        return None
    with naming(path):
        return read_configuration(read_text(path, MAX_SETTINGS_BYTES))


@click.command("doctor")
@click.option(
    "--scheduler-config",
    "configuration",
    type=FILE,
    metavar="FILE",
    callback=_read,
    help="A KubeSchedulerConfiguration to check.",
)
@output_option
@source_options
@config_option
def command(configuration: RawConfiguration | None, output: str, source: Source, settings: Settings) -> None:
    """Say whether it would help a cluster, and check an installation.

    It only reads. Without --config it takes the installation's own. Exits 1 if it finds a problem.
    """
    given = click.get_current_context().get_parameter_source("settings") is not ParameterSource.DEFAULT
    survey = Survey()
    reading = read_cluster(source, settings, also=[FLAVORS], observer=survey)
    installations, now = find_installations(survey), time.time() if reading.live else None
    report = examine(reading.cluster, survey, installations, settings if given else None, configuration, now)
    advice, gaps = recommend(reading.cluster), reading.warnings({PODS})
    if output == "json":
        show_json(
            {
                "recommendedMode": advice.mode,
                "reason": advice.reason,
                "installations": [each.title for each in installations],
                "problems": [each._asdict() for each in report.problems],
                "unchecked": report.unchecked,
                "warnings": [*report.warnings, *gaps],
            }
        )
    else:
        show(_lines(advice, installations, report))
    warn(*report.warnings, *gaps)
    sys.exit(1 if report.problems else 0)


def _lines(advice: Advice, installations: list[Installation], report: Report) -> Iterator[Line]:
    yield from (Line(f"Recommended mode: {advice.mode}", bold=True), Line(advice.reason), Line())
    yield from (
        Line(f"Installed: {each.title}, as {', '.join(each.scheduler_names)}") for each in installations
    )
    if report.problems:
        yield Line(f"{counted(len(report.problems), 'problem')}:", BAD, bold=True)
    else:
        yield Line(f"No problem found{'' if installations else ', and no installation'}.", GOOD, bold=True)
    for problem in report.problems:
        yield from (Line(), Line(problem.message), Line(f"  Fix: {problem.fix}"))
    yield from [Line()] * bool(report.unchecked)
    yield from (Line(f"Not checked: {each}.") for each in report.unchecked)
