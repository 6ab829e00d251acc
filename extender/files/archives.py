"""The files in a folder or an archive. Nothing is unpacked to disk."""

import gzip
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from io import BufferedReader
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, cast

from extender.files.documents import MIB, Readable
from extender.util.errors import BadInput

MAX_EXPANDED_BYTES = 16 * 1024 * MIB
FREE_BYTES, MAX_GROWTH = 64 * MIB, 500
"""Dumps shrink to a fiftieth or so. Only what is made to be a bomb nears deflate's limit of a thousandth."""

_TARS = (".tar", ".tar.gz", ".tgz")


class Member(NamedTuple):
    """Valid until the next one is asked for."""

    name: PurePosixPath
    """Without any `.gz`."""
    open: Callable[[], "Expanding"]


class Allowance:
    def __init__(self, packed_bytes: int) -> None:
        self._limit = self._left = min(FREE_BYTES + MAX_GROWTH * packed_bytes, MAX_EXPANDED_BYTES)

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise TooLarge(
                f"expands past the limit of {self._limit // MIB:,} MiB ({FREE_BYTES // MIB} MiB "
                f"and {MAX_GROWTH} times its size, up to {MAX_EXPANDED_BYTES // MIB:,} MiB)"
            )


class TooLarge(BadInput):
    pass


class Expanding:
    """A stream that is paid for as it is read, unless its size was known and paid already."""

    def __init__(self, stream: Readable, allowance: Allowance | None) -> None:
        self._stream, self._allowance = stream, allowance

    def head(self) -> bytes:
        return cast(BufferedReader, self._stream).peek(1)

    def read(self, size: int, /) -> bytes:
        chunk = self._stream.read(size)
        if self._allowance:
            self._allowance.spend(len(chunk))
        return chunk


def is_bundle(path: Path) -> bool:
    return path.is_dir() or path.name.lower().endswith((*_TARS, ".zip"))


@contextmanager
def unpacking() -> Iterator[None]:
    """Turns the libraries' many errors into ours."""
    try:
        yield
    except EOFError as error:
        raise BadInput("is cut short") from error
    except (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, NotImplementedError) as error:
        raise BadInput(f"is damaged or cut short, or is not what its name says: {error}") from error


@contextmanager
def gunzipped(path: Path) -> Iterator[Expanding]:
    with unpacking(), gzip.open(path) as stream:
        yield Expanding(stream, Allowance(path.stat().st_size))


def members(path: Path) -> Iterator[Member]:
    if path.is_dir():
        return _of_folder(path)
    return _of_zip(path) if path.suffix.lower() == ".zip" else _of_tar(path)


def _member(name: str, stream: Callable[[], IO[bytes]], allowance: Allowance) -> Member:
    if name.lower().endswith(".gz"):
        return Member(PurePosixPath(name[:-3]), lambda: Expanding(gzip.open(stream()), allowance))
    return Member(PurePosixPath(name), lambda: Expanding(stream(), None))


def _of_folder(root: Path) -> Iterator[Member]:
    def fail(error: OSError) -> None:
        raise error

    for folder, folders, names in os.walk(root, onerror=fail):
        folders.sort()
        for path in filter(Path.is_file, map(Path(folder).joinpath, sorted(names))):
            with ExitStack() as opened:
                stream = partial(_open_within, opened, path)
                yield _member(path.relative_to(root).as_posix(), stream, Allowance(path.stat().st_size))


def _open_within(stack: ExitStack, path: Path) -> IO[bytes]:
    return stack.enter_context(path.open("rb"))


def _of_zip(path: Path) -> Iterator[Member]:
    allowance = Allowance(path.stat().st_size)
    with zipfile.ZipFile(path) as archive:
        files = [each for each in archive.infolist() if not each.is_dir()]
        allowance.spend(sum(each.file_size for each in files))
        if any(each.flag_bits & 1 for each in files):
            raise BadInput("is protected by a password")
        for each in sorted(files, key=lambda each: each.filename):
            # Windows PowerShell 5 writes backslashes.
            yield _member(each.filename.replace("\\", "/"), partial(archive.open, each), allowance)


def _of_tar(path: Path) -> Iterator[Member]:
    allowance = Allowance(path.stat().st_size)
    # gzip, unlike tarfile's own decompression, notices a file that is cut short.
    with (open if path.suffix.lower() == ".tar" else gzip.open)(path, "rb") as packed:
        stream = Expanding(packed, Allowance(path.stat().st_size))
        with tarfile.open(fileobj=cast("IO[bytes]", stream), mode="r|") as archive:
            for each in archive:
                allowance.spend(each.size)
                if each.isfile():
                    yield _member(each.name, partial(_extracted, archive, each), allowance)
        while stream.read(MIB):
            pass


def _extracted(archive: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes]:
    return cast("IO[bytes]", archive.extractfile(member))
