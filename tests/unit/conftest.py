"""Unit tests get no downloaded program, so they cannot start a control plane."""

from unittest import mock

import pytest

from tests.lab import binaries


def _refuse(spec):
    pytest.fail(f"A unit test asked for {spec}. Tests that need such a program belong in tests/e2e.")


@pytest.hookimpl(wrapper=True)
def _without_programs():
    with mock.patch.object(binaries, "installed", _refuse):
        return (yield)


# Hooks, since a fixture would not cover imports or fixtures of a wider scope.
pytest_make_collect_report = _without_programs
pytest_runtest_setup = pytest_runtest_call = pytest_runtest_teardown = _without_programs
