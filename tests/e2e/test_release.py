"""The workflows, which can run only on GitHub, and the changelog."""

import os
import re
import subprocess

import pytest
import yaml

from extender import __version__
from tests.lab.binaries import binary, run
from tests.lab.chart import ROOT

WORKFLOWS = ROOT / ".github" / "workflows"


def test_the_workflows_pass_actionlint():
    shellcheck = f"-shellcheck={binary('shellcheck')}"
    assert run(binary("actionlint"), shellcheck, *WORKFLOWS.glob("*.yaml"), cwd=ROOT) == ""


@pytest.mark.parametrize(
    ("tag", "outputs"),
    [(f"v{__version__}", f"version={__version__}\nregistry=ghcr.io/some-one\n"), ("v0.0.1", "")],
)
def test_only_the_tag_of_this_release_is_published_and_under_the_owner(tmp_path, tag, outputs):
    steps = yaml.safe_load((WORKFLOWS / "release.yaml").read_text())["jobs"]["publish"]["steps"]
    [script] = (step["run"] for step in steps if step.get("id") == "release")
    (output := tmp_path / "output").touch()
    given = {"GITHUB_REF_NAME": tag, "GITHUB_REPOSITORY_OWNER": "Some-One", "GITHUB_OUTPUT": str(output)}

    done = subprocess.run(["bash", "-ec", script], cwd=ROOT, env=os.environ | given, capture_output=True)

    assert (done.returncode, output.read_text()) == (0 if outputs else 1, outputs)


def test_the_changelog_begins_with_this_release():
    assert re.search(r"(?m)^## (.*)", (ROOT / "CHANGELOG.md").read_text())[1] == __version__
