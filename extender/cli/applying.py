"""Reads the manifests of `-f`, and the cluster that they are put next to."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import click

from extender.cli.options import Source
from extender.cli.reading import Reading, read_cluster
from extender.cluster.overlay import Overlay
from extender.config import Settings
from extender.explain import dependence
from extender.files.documents import STANDARD_INPUT
from extender.files.manifests import read_manifests
from extender.model.kinds import WHAT_IF_KINDS
from extender.simulate.applying import Bundle, apply_objects
from extender.simulate.release import Inadmissible
from extender.util.errors import BadInput


class Input(NamedTuple):
    reading: Reading
    """Its cluster includes the objects of the manifests, other than their pods."""
    bundle: Bundle


def read_input(
    files: Sequence[Path], namespace: str | None, source: Source, settings: Settings, *, scales: bool = True
) -> Input:
    if list(map(str, (*files, *source.snapshots))).count(STANDARD_INPUT) > 1:
        raise click.UsageError("Standard input can be read only once.")
    # First, so that a mistake in a manifest is reported without waiting for a big cluster.
    manifests = read_manifests(files)
    reading = read_cluster(source, settings, also=WHAT_IF_KINDS)
    if not files:
        return Input(reading, Bundle())
    reading = replace(reading, cluster=(cluster := Overlay(reading.cluster)))
    try:
        return Input(
            reading, apply_objects(manifests, namespace or reading.namespace, cluster, scales=scales)
        )
    except Inadmissible as error:
        if gap := reading.gap(dependence.to_admit(error.workload.pods[0].spec)):
            raise BadInput(f"{error}. But {gap}") from error
        raise
