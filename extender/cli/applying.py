"""Manifests put next to the cluster, for `explain -f` and `simulate apply`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import click
from msgspec import structs

from extender.cli.options import Source
from extender.cli.reading import Reading, read_cluster
from extender.cluster.overlay import Overlay
from extender.config import Settings
from extender.explain import dependence
from extender.files.documents import STANDARD_INPUT
from extender.files.manifests import read_manifests
from extender.model.kinds import WHAT_IF_KINDS
from extender.simulate.claims import planned_claims
from extender.simulate.release import Release, release_of, sized_for
from extender.simulate.workloads import Workload
from extender.util.errors import BadInput


@dataclass
class Input:
    reading: Reading
    """Its cluster includes the objects of the manifests, other than their pods."""
    releases: list[Release]
    skipped: Sequence[str] = ()

    @property
    def notes(self) -> list[str]:
        return [f"{each} makes pods, and is not judged" for each in self.skipped]


def read_input(files: Sequence[Path], namespace: str | None, source: Source, settings: Settings) -> Input:
    if list(map(str, (*files, *source.snapshots))).count(STANDARD_INPUT) > 1:
        raise click.UsageError("Standard input can be read only once.")
    # First, so that a mistake in a manifest is reported without waiting for a big cluster.
    manifests = read_manifests(files)
    reading = read_cluster(source, settings, also=WHAT_IF_KINDS)
    cluster, namespace = Overlay(reading.cluster), namespace or reading.namespace
    reading = replace(reading, cluster=cluster)
    for kind, record in manifests.supporting:
        if record.key not in cluster.table(kind):
            cluster.put(record)
            if kind.essential:  # one volume in a manifest says nothing of the cluster's others
                cluster.set_read(kind, True)
    for kind, raw in manifests.policies:
        metadata = structs.replace(raw.metadata, namespace=raw.metadata.namespace or namespace)
        cluster.put(kind.parse(structs.replace(raw, metadata=metadata)))
    workloads = [sized_for(workload, namespace, cluster) for workload in manifests.workloads]
    claims = planned_claims(manifests.claims, workloads, namespace, cluster)
    for made in filter(None, [*claims, *(workload.controller() for workload in workloads)]):
        cluster.put(made)
    return Input(reading, [_release(workload, reading) for workload in workloads], manifests.skipped)


def _release(workload: Workload, reading: Reading) -> Release:
    try:
        return release_of(workload, reading.cluster)
    except BadInput as error:
        if gap := reading.gap(dependence.to_admit(workload.pods[0].spec)):
            raise BadInput(f"{error}. But {gap}") from error
        raise
