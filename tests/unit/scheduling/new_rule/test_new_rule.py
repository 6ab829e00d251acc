import subprocess
import sys
from pathlib import Path


def test_every_command_knows_a_new_rule_from_its_one_file(pytestconfig):
    """In a process of its own, since modules read the registry as they are imported."""
    checks, plugin = Path(__file__).with_name("checks.py"), "tests.unit.scheduling.new_rule.registration"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-p", plugin, checks]
    done = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
