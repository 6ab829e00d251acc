"""The lock files, the image and the chart keep in step with pyproject.toml and the version."""

import re
import tomllib

import pytest
import yaml
from click.testing import CliRunner
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from extender import __version__
from extender.cli.main import main
from extender.util import metrics
from tests.lab import chart
from tests.lab.chart import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = [line for extra in PROJECT["optional-dependencies"].values() for line in extra]
DOCKERFILE = (ROOT / "Dockerfile").read_text()


def pins(lock):
    """Name to versions. Anything but an exact pin, such as an index or a path, fails to parse."""
    text = re.sub(r"\\\n\s*--hash=\S+ ?", "", (ROOT / "requirements" / lock).read_text())
    found = {}
    for line in text.splitlines():
        if not line.startswith("#"):
            requirement = Requirement(line)
            (pin,) = requirement.specifier
            assert pin.operator == "=="
            found.setdefault(canonicalize_name(requirement.name), set()).add(pin.version)
    return found


@pytest.mark.parametrize(
    ("lock", "declared"),
    [("runtime.txt", PROJECT["dependencies"]), ("dev.txt", PROJECT["dependencies"] + EXTRAS)],
)
def test_the_locks_satisfy_what_is_declared(lock, declared):
    locked = pins(lock)
    for requirement in map(Requirement, declared):
        if requirement.name != PROJECT["name"]:
            versions = locked.get(canonicalize_name(requirement.name))
            assert versions, f"{requirement} is not locked; run `make lock`"
            assert all(version in requirement.specifier for version in versions), (
                f"{requirement}; run `make lock`"
            )


def test_the_tests_run_on_the_versions_that_ship():
    assert pins("runtime.txt").items() <= pins("dev.txt").items()


def test_the_image_runs_as_the_charts_numeric_user():
    security = chart.one(chart.shipped(), "Deployment")["spec"]["template"]["spec"]["securityContext"]
    last_stage = DOCKERFILE.rpartition("\nFROM ")[2]

    assert security["runAsUser"] != 0
    assert re.findall(r"(?m)^USER (.*)", last_stage) == ["{runAsUser}:{runAsGroup}".format(**security)]


def test_the_build_context_holds_just_what_the_image_copies():
    copied = " ".join(re.findall(r"(?m)^COPY (?!--from)(.*) \S+$", DOCKERFILE)).split()

    assert sorted(copied) == sorted(re.findall(r"(?m)^!(.*)", (ROOT / ".dockerignore").read_text()))


def test_the_chart_the_manifests_and_the_recipe_name_this_release():
    about = yaml.safe_load((chart.CHART / "Chart.yaml").read_text())
    plain = chart.one(chart.shipped(), "Deployment")["spec"]["template"]
    recipe = yaml.safe_load((chart.DEPLOY / "kubeadm/patches/kube-scheduler+strategic.yaml").read_text())
    tags = [chart.containers(pod)["extender"]["image"].rpartition(":")[2] for pod in (plain, recipe)]
    tags += re.findall(r"image: kube-extender:(.*)", chart.REBALANCE_JOB.read_text())

    assert {about["version"], about["appVersion"], *tags} == {__version__}


def test_the_chart_has_the_read_only_role():
    assert chart.ROLE_IN_CHART.read_text() == chart.READ_ONLY_ROLE.read_text(), "run `make manifests`"


def test_the_program_reports_this_release():
    assert CliRunner().invoke(main, ["--version"]).output == f"kube-extender, version {__version__}\n"
    assert metrics.REGISTRY.get_sample_value("kube_extender_build_info", {"version": __version__}) == 1
