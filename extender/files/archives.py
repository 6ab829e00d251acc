"""The files in a folder or an archive. Nothing is unpacked to disk."""

import bz2
import copy
import gzip
import lzma
import os
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from io import BufferedReader, RawIOBase
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple, cast

from extender.files.documents import MIB, Readable
from extender.util.errors import BadInput

MAX_EXPANDED_BYTES = 16 * 1024 * MIB
FREE_BYTES, MAX_GROWTH = 64 * MIB, 500
"""Dumps shrink to a fiftieth or so. Only what is made to be a bomb nears deflate's limit of a thousandth."""

MAX_HEADER_BYTES = 64 * 1024
"""For a long name or other attributes in a tar file, which `tarfile` reads whole."""
LZMA_STEP = 4096
"""`zipfile` unpacks at once all that it reads. This much LZMA is at most 30 MB."""

_TARS = (".tar", ".tar.gz", ".tgz")
_EXTENDED_HEADERS = (
    tarfile.GNUTYPE_LONGNAME,
    tarfile.GNUTYPE_LONGLINK,
    tarfile.XHDTYPE,
    tarfile.XGLTYPE,
    b"X",
)
_DAMAGE = (
    *(tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, lzma.LZMAError),
    *(NotImplementedError, ValueError, OverflowError, IndexError, struct.error),
)


class Member(NamedTuple):
    """Valid until the next one is asked for."""

    name: PurePosixPath
    """Without any `.gz`."""
    open: Callable[[], "Expanding"]


class Allowance:
    def __init__(self, packed_bytes: Callable[[], int]) -> None:
        """`packed_bytes` may grow as a stream is read, so that a bomb is stopped near its start."""
        self._packed_bytes, self._spent = packed_bytes, 0

    def spend(self, size: int) -> None:
        self._spent += size
        if self._spent > (limit := min(FREE_BYTES + MAX_GROWTH * self._packed_bytes(), MAX_EXPANDED_BYTES)):
            raise TooLarge(
                f"expands past the limit of {limit // MIB:,} MiB ({FREE_BYTES // MIB} MiB "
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
    except BadInput:
        raise
    except _DAMAGE as error:
        raise BadInput(f"is damaged or cut short, or is not what its name says: {error}") from error


@contextmanager
def gunzipped(path: Path) -> Iterator[Expanding]:
    with unpacking(), path.open("rb") as packed, gzip.open(packed) as stream:
        yield Expanding(stream, Allowance(_bytes_read(packed)))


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
                yield _member(path.relative_to(root).as_posix(), stream, Allowance(_size_of(path)))


def _open_within(stack: ExitStack, path: Path) -> IO[bytes]:
    return stack.enter_context(path.open("rb"))


def _of_zip(path: Path) -> Iterator[Member]:
    allowance = Allowance(_size_of(path))
    with zipfile.ZipFile(path) as archive:
        if not all(each.filename for each in archive.infolist()):
            raise BadInput("is damaged: one of its members has no name")
        files = [each for each in archive.infolist() if not each.is_dir()]
        allowance.spend(sum(each.file_size for each in files))
        if any(each.flag_bits & 1 for each in files):
            raise BadInput("is protected by a password")
        for each in sorted(files, key=lambda each: each.filename):
            # Windows PowerShell 5 writes backslashes.
            yield _member(each.filename.replace("\\", "/"), partial(_unzipped, archive, each), allowance)


def _unzipped(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    """`zipfile` bounds what a read unpacks only for deflate."""
    if member.compress_type == zipfile.ZIP_BZIP2:
        packed = copy.copy(member)
        packed.compress_type, packed.file_size = zipfile.ZIP_STORED, member.compress_size
        del packed.CRC  # it is that of the unpacked bytes, and bzip2 has checks of its own
        return BufferedReader(_Bounded(bz2.BZ2File(archive.open(packed)), member.file_size, MIB))
    if member.compress_type == zipfile.ZIP_LZMA:
        return BufferedReader(_Bounded(archive.open(member), member.file_size, LZMA_STEP))
    return archive.open(member)


class _Bounded(RawIOBase):
    """Reads in small steps, and no more than was declared and paid for."""

    def __init__(self, stream: Readable, size: int, step: int) -> None:
        self._stream, self._left, self._step = stream, size, step

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._stream.read(min(len(buffer), self._step))
        self._left -= len(chunk)
        if self._left < 0:
            raise TooLarge("is damaged: it unpacks to more than the archive says")
        buffer[: len(chunk)] = chunk
        return len(chunk)


class _SmallHeaders(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        """`tarfile` calls this for each header, before it reads what follows."""
        if self.type in _EXTENDED_HEADERS and self.size > MAX_HEADER_BYTES:
            raise TooLarge(f"has a name or a header above the limit of {MAX_HEADER_BYTES // 1024} KiB")
        return super()._proc_member(archive)  # type: ignore[misc]


def _of_tar(path: Path) -> Iterator[Member]:
    allowance = Allowance(_size_of(path))
    # gzip, unlike tarfile's own decompression, notices a file that is cut short.
    with path.open("rb") as packed, gzip.open(packed) as unpacked:
        stream = Expanding(
            packed if path.suffix.lower() == ".tar" else unpacked, Allowance(_bytes_read(packed))
        )
        with tarfile.open(fileobj=cast("IO[bytes]", stream), mode="r|", tarinfo=_SmallHeaders) as archive:
            while each := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]
                allowance.spend(each.size)
                if each.isfile():
                    yield _member(each.name, partial(_extracted, archive, each), allowance)
        while stream.read(MIB):
            pass


def _size_of(path: Path) -> Callable[[], int]:
    size = path.stat().st_size
    return lambda: size


def _bytes_read(file: IO[bytes]) -> Callable[[], int]:
    """A named pipe has neither a place nor a size."""
    return file.tell if file.seekable() else lambda: 0


def _extracted(archive: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes]:
    return cast("IO[bytes]", archive.extractfile(member))
