"""Runs a command in this process."""

import json

import yaml
from click.testing import CliRunner

from extender.cli.main import main


def run(*arguments, manifests=None):
    if manifests is not None:
        arguments += ("-f", "-")
    text = yaml.safe_dump_all(manifests or [])
    return CliRunner().invoke(main, list(map(str, arguments)), input=text, catch_exceptions=False)


def answer(*arguments, manifests=None):
    """The JSON, with the exit status under `exit`."""
    result = run(*arguments, "-o", "json", manifests=manifests)
    assert result.exit_code in (0, 1, 3), result.stderr
    return json.loads(result.stdout) | {"exit": result.exit_code}


def first_line(*arguments, manifests=None):
    result = run(*arguments, manifests=manifests)
    return result.exit_code, (result.stdout or result.stderr).splitlines()[0]
