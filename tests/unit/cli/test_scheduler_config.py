from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from extender.cli.main import main
from extender.config import Settings
from extender.files.settings import load_settings

CONFIG = Path(__file__).parents[3] / "config"
URL = ["--url", "http://127.0.0.1:8888/"]


def printed(*flags):
    result = CliRunner().invoke(main, ["scheduler-config", *flags])
    assert result.exit_code == 0, result.output
    return yaml.safe_load(result.stdout)


def test_offload_replaces_the_plugin_and_its_weight():
    config = printed("--mode", "offload", *URL)
    (profile,), (extender,) = config["profiles"], config["extenders"]
    assert profile["plugins"] == {"multiPoint": {"disabled": [{"name": "InterPodAffinity"}]}}
    assert (extender["prioritizeVerb"], extender["weight"]) == ("prioritize", 2)
    assert (extender["nodeCacheCapable"], extender["ignorable"]) == (True, False)
    assert extender["urlPrefix"] == "http://127.0.0.1:8888"


def test_alongside_leaves_scoring_to_the_plugin_and_a_second_scheduler_has_its_own_lease():
    config = printed("--mode", "alongside", "--scheduler-name", "second", *URL)
    assert "plugins" not in config["profiles"][0]
    assert "prioritizeVerb" not in config["extenders"][0]
    assert config["leaderElection"]["resourceName"] == config["profiles"][0]["schedulerName"] == "second"


@pytest.mark.parametrize("url", ["127.0.0.1:8888", "http://", "http://host:port"])
def test_a_bad_url_is_named(url):
    result = CliRunner().invoke(main, ["scheduler-config", "--mode", "offload", "--url", url])
    assert result.exit_code == 2
    assert "--url" in result.stderr


@pytest.mark.parametrize("mode", ["alongside", "offload", "full"])
def test_the_example_is_what_the_command_prints(mode):
    assert yaml.safe_load((CONFIG / f"scheduler-{mode}.yaml").read_text()) == printed("--mode", mode, *URL)


def test_the_example_configuration_shows_the_defaults():
    assert load_settings(CONFIG / "extender.yaml") == Settings()


def test_full_mode_replaces_both_plugins_and_has_routes_of_its_own():
    config = printed("--mode", "full", *URL)
    (profile,), (extender,) = config["profiles"], config["extenders"]
    assert [each["name"] for each in profile["plugins"]["multiPoint"]["disabled"]] == [
        "InterPodAffinity",
        "PodTopologySpread",
    ]
    verbs = ("filter", "prioritize", "preempt", "bind")
    assert ([extender[f"{verb}Verb"] for verb in verbs], extender["weight"]) == (
        [f"full/{verb}" for verb in verbs],
        1,
    )
