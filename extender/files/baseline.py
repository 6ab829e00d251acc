"""An earlier report, as `report -o json` wrote it. It is a stored format: every version must stay readable.

Of version 1, only each finding's `id` and `severity` are read.
"""

from pathlib import Path
from typing import Literal

from extender.files.documents import MIB, naming, read_text
from extender.model.shape import Shape
from extender.util.codec import decode
from extender.util.errors import BadInput

VERSION = 1
MAX_BYTES = 256 * MIB


class _Versioned(Shape):
    report_version: int | None = None


class _RawFinding(Shape):
    id: str
    severity: Literal["unknown", "low", "medium", "high", "critical"]


class _RawReport(Shape):
    findings: list[_RawFinding]


def read_baseline(path: Path) -> dict[str, str]:
    """The severity of each finding."""
    with naming(path):
        data = read_text(path, MAX_BYTES)
        try:
            version = decode(data, _Versioned).report_version
        except BadInput as error:
            raise BadInput(f"{error}. Write a baseline with `report -o json`") from error
        if version is None:
            raise BadInput("is not a report. Write a baseline with `report -o json`")
        if version > VERSION:
            raise BadInput(
                f"is a report of version {version}, and this kube-extender reads up to {VERSION}. Upgrade it"
            )
        return {each.id: each.severity for each in decode(data, _RawReport).findings}
