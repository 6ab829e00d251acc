"""The file that `kube-extender snapshot` writes. It is a stored format: every version must stay readable.

Version 1 is a JSON `List` of redacted objects. Its last item, of the kind `Snapshot`, says what was read.
"""

import gzip
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, cast

from extender.files.documents import STANDARD_INPUT, Entry, naming
from extender.files.redaction import Json, redacted
from extender.model.shape import Shape
from extender.util.codec import dump_structs, dumps, loads
from extender.util.errors import BadInput

KIND, API_VERSION, VERSION = "Snapshot", "kube-extender.dev/v1", 1


class _Versioned(Shape):
    version: int


class Contents(_Versioned):
    listed: list[str]
    """The kinds of which it has every object, if there were any."""
    names_every_gap: bool
    """Every other kind was left unread. False for a copy of a kubectl dump, which does not say."""
    server_version: str = ""
    doubts: list[str] | None = None
    """About the dump that it was copied from."""


def contents_in(entry: Entry) -> Contents | None:
    if entry.kind != KIND or entry.api_version.partition("/")[0] != API_VERSION.partition("/")[0]:
        return None
    if (version := entry.read(_Versioned).version) > VERSION:
        raise BadInput(
            f"is a snapshot of version {version}, and this kube-extender reads up to {VERSION}. Upgrade it"
        )
    return entry.read(Contents)


class SnapshotWriter:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.counts: Counter[str] = Counter()
        file.write(b'{"apiVersion": "v1", "kind": "List", "items": [\n')

    def add(self, obj: Json) -> None:
        self.counts[obj["kind"]] += 1
        self._file.write(dumps(redacted(obj)) + b",\n")

    def finish(self, contents: Contents) -> None:
        last = {"apiVersion": API_VERSION, "kind": KIND, **loads(dump_structs(contents))}
        self._file.write(dumps(last) + b"\n]}\n")


@contextmanager
def writing(path: Path) -> Iterator[SnapshotWriter]:
    """An earlier file of that name stays until the new one is whole."""
    if str(path) == STANDARD_INPUT:
        yield SnapshotWriter(sys.stdout.buffer)
        return
    with naming(path):
        if (path := path.resolve()).exists() and not path.is_file():
            raise BadInput("is not a plain file. Write - for standard output")
        handle, draft = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)
    try:
        with ExitStack() as stack:
            file: IO[bytes] = stack.enter_context(os.fdopen(handle, "wb"))
            if path.suffix.lower() == ".gz":
                file = cast("IO[bytes]", stack.enter_context(gzip.GzipFile("", "wb", 6, file)))
            yield SnapshotWriter(file)
        os.replace(draft, path)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror or error}") from error
    finally:
        Path(draft).unlink(missing_ok=True)
