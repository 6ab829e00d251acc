"""Archives that are damaged, or made to exhaust memory. Each ends in exit 2 and one line."""

import bz2
import gzip
import json
import resource
import struct
import subprocess
import tarfile
import zipfile

import pytest

from tests.lab.command_line import answer, run
from tests.lab.objects import node, pod
from tests.lab.scheduler_config import KUBE_EXTENDER

MIB = 2**20
CLUSTER = json.dumps([node("n1"), pod("web", node="n1")]).encode()
METHODS = {"stored": zipfile.ZIP_STORED, "deflate": 8, "bzip2": zipfile.ZIP_BZIP2, "lzma": zipfile.ZIP_LZMA}


def zipped(path, content=CLUSTER, method=zipfile.ZIP_STORED, name="cluster.json"):
    with zipfile.ZipFile(path, "w", method) as archive:
        archive.writestr(zipfile.ZipInfo(name), content, method)
    return path.read_bytes()


def bzip2_bomb(path):
    """The archive says that it holds 1,000 bytes, and it holds 2 GiB."""
    content = bytearray(zipped(path, bz2.compress(b" " * 8 * MIB) * 256))
    for header, method_at, size_at in ((b"PK\3\4", 8, 22), (b"PK\1\2", 10, 24)):
        struct.pack_into("<H", content, content.rindex(header) + method_at, zipfile.ZIP_BZIP2)
        struct.pack_into("<I", content, content.rindex(header) + size_at, 1000)
    return content


def long_name(_path):
    header = tarfile.TarInfo("././@LongLink")
    header.type, header.size = tarfile.GNUTYPE_LONGNAME, 600 * MIB
    return gzip.compress(header.tobuf(tarfile.GNU_FORMAT)) + gzip.compress(b"a" * MIB) * 600


def huge_dictionary(path):
    content = bytearray(zipped(path, method=zipfile.ZIP_LZMA))
    struct.pack_into("<I", content, content.index(b"cluster.json") + len("cluster.json") + 5, 2**32 - 1)
    return content


def spaces(_path):
    return gzip.compress(b" " * MIB) * 2048


@pytest.mark.parametrize(
    ("name", "make"),
    [("a.zip", bzip2_bomb), ("a.tar.gz", long_name), ("a.zip", huge_dictionary), ("a.json.gz", spaces)],
)
def test_a_bomb_under_a_cap_of_one_gibibyte(tmp_path, name, make):
    (path := tmp_path / name).write_bytes(make(path))
    done = subprocess.run(
        [KUBE_EXTENDER, "audit", "--snapshot", path],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (1024 * MIB, 1024 * MIB)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, len(done.stderr.splitlines()), name in done.stderr) == (2, 1, True), done.stderr


@pytest.mark.parametrize("method", METHODS)
def test_every_method_is_read_and_no_flipped_byte_ends_in_a_traceback(tmp_path, method):
    content = zipped(path := tmp_path / "a.zip", method=METHODS[method])
    assert answer("audit", "--snapshot", path)["checked"] == 1
    refused = 0
    for at in {*range(60), *range(60, len(content), 17), *range(len(content) - 80, len(content))}:
        path.write_bytes(content[:at] + bytes([content[at] ^ 0xA5]) + content[at + 1 :])
        result = run("audit", "--snapshot", path)
        assert (result.exit_code, len(result.stderr.splitlines())) in ((0, 0), (2, 1)), (at, result.output)
        refused += result.exit_code == 2
    assert refused > 30


def test_a_member_whose_name_is_empty_or_not_utf_8(tmp_path):
    path = tmp_path / "a.zip"
    for content in (zipped(path, name=""), zipped(path, name="é.json").replace("é".encode(), b"\xff\xfe")):
        path.write_bytes(content)
        result = run("audit", "--snapshot", path)
        assert (result.exit_code, len(result.stderr.splitlines())) == (2, 1)
    for name in ("", "\udcff\udcfe.json"):
        member = tarfile.TarInfo(name)
        member.size = 5
        (path := tmp_path / "a.tar").write_bytes(
            member.tobuf(tarfile.GNU_FORMAT) + b"[{...".ljust(2048, b"\0")
        )
        result = run("audit", "--snapshot", path)
        assert (result.exit_code, len(result.stderr.splitlines())) == (2, 1)
