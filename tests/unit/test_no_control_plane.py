"""`make check` stays quick and needs no download, because no unit test can get at the lab's programs."""

import pytest

from tests.lab import chart
from tests.lab.binaries import binary
from tests.lab.control_plane import ControlPlane
from tests.lab.kubectl import kubectl


def refusal(function, *arguments):
    with pytest.raises(pytest.fail.Exception) as refused:
        function(*arguments)
    return str(refused.value)


ON_IMPORT = refusal(binary, "kube-apiserver")


@pytest.fixture(scope="module")
def in_a_shared_fixture():
    return refusal(chart.render)


def test_each_program_is_refused_wherever_it_is_asked_for(in_a_shared_fixture, tmp_path):
    assert "kubernetes-server" in ON_IMPORT
    assert "helm" in in_a_shared_fixture
    assert "etcd" in refusal(ControlPlane, tmp_path)
    assert "belong in tests/e2e" in refusal(kubectl, "version", "--client")
