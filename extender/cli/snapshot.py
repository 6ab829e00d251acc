"""`kube-extender snapshot`"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import click

from extender.cli.options import FILE, Source, question_options
from extender.cli.progress import progress
from extender.cli.terminal import show, show_json, warn
from extender.cluster.store import Store
from extender.config import Settings
from extender.doctor import survey
from extender.files.documents import STANDARD_INPUT, Entry
from extender.files.snapshot import kind_of, load_snapshot
from extender.files.snapshot_file import VERSION, Contents, SnapshotWriter, writing
from extender.kube.client import connect
from extender.kube.errors import Forbidden, NotFound
from extender.kube.kubeconfig import Access
from extender.kube.listing import Page, all_pages, wanted_record
from extender.model.kinds import ALL_KINDS, FINISHED_PODS, AnyKind, lacking_permission
from extender.model.shape import RawMetadata
from extender.render.text.lines import Line
from extender.util.codec import loads
from extender.util.text import counted

_PARTS = {kind.name for kind in ALL_KINDS if kind.part_of}


@click.command("snapshot")
@click.argument("file", type=FILE)
@question_options
def command(file: Path, output: str, source: Source, settings: Settings) -> None:
    """Write what the other commands read to FILE, with nothing secret.

    FILE may end in .gz, and - is standard output. Use it with --snapshot.
    """
    with (
        writing(file) as writer,
        progress("Reading the cluster", at_once=bool(source.snapshots)) as show_count,
    ):
        if source.snapshots:
            contents, warnings = _copy(source, writer)
        else:
            contents, warnings = asyncio.run(_take(source.access, writer, show_count))
        writer.finish(contents)
    counts, to_pipe = writer.counts, str(file) == STANDARD_INPUT
    if output == "json" and not to_pipe:
        objects = {kind: counts[kind] for kind in (*contents.listed, *counts) if kind not in _PARTS}
        show_json({"file": str(file), "version": VERSION, "objects": objects, "warnings": warnings})
    else:
        size = f"{counted(counts['Node'], 'node')}, {counted(counts['Pod'], 'pod')}"
        others = counted(counts.total() - counts["Node"] - counts["Pod"], "other object")
        show([Line(f"Wrote {size} and {others} to {'standard output' if to_pipe else file}.")], err=to_pipe)
    warn(*warnings)


async def _take(
    access: Access, writer: SnapshotWriter, show_count: Callable[[str], None]
) -> tuple[Contents, list[str]]:
    listed, unread = list[str](), list[AnyKind]()

    def write(kind: AnyKind, page: Page) -> None:
        for item in page.items:
            if not kind.picks or wanted_record(kind, item):
                writer.add({"apiVersion": page.api_version, "kind": kind.api_name, **loads(item)})
        show_count(counted(writer.counts.total(), "object"))

    async with connect(access) as api:
        for kind in ALL_KINDS:
            try:
                for each in (kind, FINISHED_PODS) if kind.plural == FINISHED_PODS.plural else (kind,):
                    async for page in all_pages(api, each):
                        write(kind, page)
                listed.append(kind.name)
            except Forbidden:
                if kind.essential:
                    raise
                unread.append(kind)
        for kind in (each for each in survey.KINDS if each.name not in {known.name for known in ALL_KINDS}):
            with suppress(Forbidden, NotFound):
                async for page in survey.pages_of(api, kind):
                    write(kind, page)
                listed.append(kind.name)
        version = await survey.server_version(api)
    return Contents(VERSION, listed, True, version), [lacking_permission(unread, "list")] if unread else []


def _copy(source: Source, writer: SnapshotWriter) -> tuple[Contents, list[str]]:
    """Makes a dump fit to share."""
    found = survey.Survey()

    def write(entry: Entry, metadata: RawMetadata | None) -> None:
        surveyed = found.see(entry, metadata)
        if kind := kind_of(entry) if metadata else surveyed:
            body = entry.plain(kind.shape)
            writer.add({"apiVersion": entry.api_version or kind.api_versions[0], **body, "kind": entry.kind})

    loaded = load_snapshot(source.snapshots, Store(), on_entry=write)
    listed = sorted({*loaded.listed, *(kind.name for kind in survey.KINDS if found.has(kind))})
    contents = Contents(VERSION, listed, loaded.names_every_gap, found.server_version, loaded.doubts or None)
    return contents, loaded.warnings
