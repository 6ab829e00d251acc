"""Fills the page's template. Jinja escapes all that comes from the cluster."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from itertools import groupby
from typing import NamedTuple

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from extender.explain.answer import Answer
from extender.explain.report.finding import Check, Finding, Severity
from extender.explain.report.sweep import Report, WorkloadRow
from extender.model.quantity import format_amount
from extender.model.shape import ObjectName
from extender.render import phrases
from extender.util.text import counted, listed, printable, timestamp

MAX_FINDINGS, MAX_ROWS, MAX_TEXT = 1000, 300, 600
"""They keep the page under 5 MB."""
COLUMNS = ("Drain", "Node lost", "Zone lost", "Rollout", "Rules", "Pending")


class _Row(NamedTuple):
    workload: WorkloadRow
    cells: list[tuple[int, Finding] | bool]
    """A finding with its number, or else whether it was tried."""


def report_html(report: Report) -> str:
    read = {
        name: files(__package__).joinpath(f"report.{name}").read_text("utf-8")
        for name in ("html", "css", "js")
    }
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, finalize=_as_text
    )
    shown = list(enumerate(report.findings[:MAX_FINDINGS], 1))
    groups = {place: list(rows) for place, rows in groupby(report.nodes, lambda row: (row.pool, row.zone))}
    return environment.from_string(read["html"]).render(
        report=report,
        style=Markup(read["css"]),
        script=Markup(read["js"]),
        script_hash=b64encode(sha256(read["js"].encode()).digest()).decode(),
        findings=shown,
        groups=[(use, groups[use.pool, use.zone]) for use in report.use],
        rows=_grid(report, shown),
        columns=COLUMNS,
        Answer=Answer,
        Check=Check,
        severities=[each.name.lower() for each in reversed(Severity)],
        phrases=phrases,
        amount=format_amount,
        counted=counted,
        listed=listed,
        timestamp=timestamp,
    )


def _as_text(value: object) -> object:
    """Invisible characters could reorder or hide what a reader sees."""
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    return printable(value if len(value) <= MAX_TEXT else f"{value[:MAX_TEXT]}…")


def _grid(report: Report, shown: list[tuple[int, Finding]]) -> list[_Row]:
    """The workloads with the worst findings come first."""
    cells: dict[ObjectName, dict[str, tuple[int, Finding]]] = {}
    for number, finding in enumerate(report.findings, 1):
        for name in finding.workloads or [finding.subject]:
            for column in _columns(finding):
                cells.setdefault(name, {}).setdefault(column, (number * (number <= len(shown)), finding))
    rank = {name: place for place, name in enumerate(cells)}
    rows = []
    for row in sorted(report.workloads, key=lambda row: rank.get(row.name, len(rank)))[:MAX_ROWS]:
        moves = row.replicas > 0 and row.name.kind != "DaemonSet"
        tried = (moves, moves, moves and bool(report.zones), row.has_template, row.replicas > 0, True)
        own = cells.get(row.name, {})
        rows.append(_Row(row, [own.get(column, was) for column, was in zip(COLUMNS, tried, strict=True)]))
    return rows


def _columns(finding: Finding) -> list[str]:
    if finding.check is Check.OUTAGE:
        return ["Node lost"] * bool(finding.nodes) + ["Zone lost"] * bool(finding.zones)
    return [
        {Check.DRAIN: "Drain", Check.ROLLOUT: "Rollout", Check.AUDIT: "Rules", Check.PENDING: "Pending"}[
            finding.check
        ]
    ]
