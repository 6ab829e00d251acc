"""`kube-extender doctor`"""

import time
from pathlib import Path

import click
from click.core import ParameterSource

from extender.cli.options import FILE, Source, question_options
from extender.cli.reading import read_cluster
from extender.cli.terminal import respond
from extender.config import Settings
from extender.doctor.advice import recommend
from extender.doctor.examination import examine
from extender.doctor.installation import find_installations
from extender.doctor.scheduler_file import RawConfiguration, read_configuration
from extender.doctor.survey import Survey
from extender.files.documents import naming, read_text
from extender.files.settings import MAX_SETTINGS_BYTES
from extender.model.kinds import FLAVORS
from extender.render.json import doctor_json
from extender.render.text.doctor import doctor_text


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
@question_options
def command(configuration: RawConfiguration | None, output: str, source: Source, settings: Settings) -> None:
    """Say whether it would help a cluster, and check an installation.

    It only reads. Without --config it checks the installed configuration. Exits 1 if it finds a problem.
    """
    given = click.get_current_context().get_parameter_source("settings") is not ParameterSource.DEFAULT
    survey = Survey()
    reading = read_cluster(source, settings, also=[FLAVORS], observer=survey)
    installations, now = find_installations(survey), time.time() if reading.live else None
    report = examine(reading.cluster, survey, installations, settings if given else None, configuration, now)
    installed = {each.title: each.scheduler_names for each in installations}
    result = report.result(recommend(reading.cluster), installed)
    respond(result, reading, output, doctor_text, doctor_json, may_be_unknown=False)
