"""Finds the objects in a dump: one file, `kubectl cluster-info dump`, a support bundle or a must-gather."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

from extender.files.archives import Member, TooLarge, gunzipped, is_bundle, members, unpacking
from extender.files.documents import (
    DATA_SUFFIXES,
    MIB,
    STANDARD_INPUT,
    Entry,
    naming,
    read_entries,
    read_text,
    text_of,
)
from extender.model.autoscaler_reports import COMPONENTS
from extender.model.kinds import CLAIMS, VOLUMES, WHOLE_KINDS, AnyKind
from extender.util.errors import BadInput

MAX_SNAPSHOT_BYTES = 4096 * MIB
"""kubectl writes about 15 KB of JSON for a typical pod, and Kubernetes supports 150,000."""

_LOGS_START = re.compile(rb"^==== START logs for (.*) ====[ \r]*$", re.MULTILINE)
_LAST_WORDS = re.compile(rb"^Cluster info dumped to .*\s*\Z", re.MULTILINE)
_STARTS_LIKE_AN_OBJECT = re.compile(rb'\W{0,16}(apiVersion|kind)"?:')
_KIND_NAMES, _AUTOSCALERS = ("|".join(each).encode() for each in ([k.name for k in WHOLE_KINDS], COMPONENTS))
_KNOWN_KIND = re.compile(
    rb'(kind"?:\s*["\']?(%b)(List)?|(name|component)"?:\s*"?(%b))\b' % (_KIND_NAMES, _AUTOSCALERS)
)
_METADATA = re.compile(rb'metadata"?:')
_BY_FILE_NAME: dict[str, AnyKind] = {
    **{name: kind for kind in WHOLE_KINDS for name in (kind.plural, kind.name.lower())},
    "pvcs": CLAIMS,
    "pvs": VOLUMES,
}

Consume = Callable[[Iterator[Entry]], None]


def read_dump(path: Path, consume: Consume, on_skipped: Callable[[str], None]) -> None:
    """`consume` gets the entries of each file. `on_skipped` is told of those that may have had objects."""
    with naming(path):
        if str(path) == STANDARD_INPUT or not (is_bundle(path) or path.suffix.lower() == ".gz"):
            consume(_entries(read_text(path, MAX_SNAPSHOT_BYTES)))
        elif is_bundle(path):
            with unpacking():
                for member in members(path):
                    _read_member(member, consume, lambda problem: on_skipped(f"{path}: {problem}"))
        else:
            with gunzipped(path) as stream:
                data = text_of(stream, MAX_SNAPSHOT_BYTES)
            consume(_entries(data))


def _entries(data: bytes) -> Iterator[Entry]:
    entry = None
    for entry in read_entries(_without_logs(data)):
        yield entry
    if entry is None:
        raise Empty("is empty")


class Empty(BadInput):
    pass


def _read_member(member: Member, consume: Consume, on_skipped: Callable[[str], None]) -> None:
    name = member.name
    if _is_beside_the_point(name):
        return
    is_data = name.suffix.lower() in DATA_SUFFIXES
    kind, began = _named_kind(name) if is_data else None, False

    def entries(data: bytes) -> Iterator[Entry]:
        nonlocal began
        for entry in read_entries(_without_logs(data), kind.name if kind else None):
            began = True
            yield entry

    try:
        with naming(str(name)), unpacking():
            stream = member.open()
            if is_data or _STARTS_LIKE_AN_OBJECT.match(stream.head()):
                data = text_of(stream, MAX_SNAPSHOT_BYTES)
                if kind or (_KNOWN_KIND.search(data) and _METADATA.search(data)):
                    consume(entries(data))
    except BadInput as error:
        if kind or began or isinstance(error.__cause__, TooLarge):
            raise
        on_skipped(str(error))


def _is_beside_the_point(name: PurePosixPath) -> bool:
    """Logs, a collector's list of its own errors, and what macOS adds to an archive."""
    is_log = ".log" in name.suffixes or name.stem == "logs"
    return is_log or name.stem.endswith("-errors") or name.name.startswith("._")


def _named_kind(name: PurePosixPath) -> AnyKind | None:
    """As in `nodes.json`, or `pod-disruption-budgets/shop.json`. Old bundles' items name no kind."""
    if "custom-resources" in name.parts:
        return None
    places = [name.stem, *([name.parent.name] if name.parent.parent.name == "cluster-resources" else [])]
    return next(
        filter(None, (_BY_FILE_NAME.get(each.replace("-", "").lower()) for each in places[::-1])), None
    )


def _without_logs(data: bytes) -> bytes:
    """`kubectl cluster-info dump` prints containers' logs between its lists."""
    if b"==== START logs for " not in data and b"Cluster info dumped to " not in data[-4096:]:
        return data
    parts, position = [], 0
    while start := _LOGS_START.search(data, position):
        parts.append(data[position : start.start()])
        closing = b"==== END logs for %b ====" % start[1]
        position = data.find(closing, start.end()) + len(closing)
        if position < len(closing):
            raise BadInput(f"is cut short, in the logs for {start[1].decode(errors='replace')}")
    return b"".join([*parts, _LAST_WORDS.sub(b"", data[position:])])
