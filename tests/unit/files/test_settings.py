import pytest

from extender.config import Settings
from extender.files.settings import load_settings
from extender.util.errors import BadInput


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (path := tmp_path / "settings.yaml").write_text(text, encoding)
        return load_settings(path)

    return load


@pytest.mark.parametrize("text", ["", "# nothing\n---\n", "{}", "affinity:\n  # hardPodAffinityWeight: 5\n"])
def test_saying_nothing_gives_the_defaults(load, text):
    assert load(text) == load_settings(None) == Settings()


def test_values_take_the_type_of_their_key(load):
    text = """
affinity: {hardPodAffinityWeight: 5}
runtimeClasses: {live: no}
---
flavors: [{name: 2024, nodeTaints: [{key: spot, value: true, effect: NoSchedule}]}]
"""
    settings = load(text, "utf-16")
    assert (settings.affinity.hard_pod_affinity_weight, settings.runtime_classes.live) == (5, False)
    assert (settings.flavors[0].name, settings.flavors[0].node_taints[0].value) == ("2024", "true")


def test_json_is_read_too(load):
    assert not load('{\n\t"runtimeClasses": {"live": false}\n}').runtime_classes.live


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("profiles: [{pluginConfig: [{name: VolumeBinding, args: {}}]}]", "is not one of NodeAffinity"),
        ("profiles: [{pluginConfig: [{name: InterPodAffinity, args: {}}]}]", "go under `affinity`"),
        ("profiles: [{pluginConfig: [{name: NodeAffinity, args: {resources: []}}]}]", "takes no resources"),
        ("profiles: [{pluginConfig: [{name: NodeAffinity, args: {added: {}}}]}]", "unknown field `added`"),
        ("profiles: [{schedulerName: a}, {schedulerName: a}]", "listed twice"),
        ("afinity: {}", "unknown field `afinity`"),
        ("preemption: {budgets: strict}", "preemption: object contains unknown field `budgets`"),
        (
            "flavors: [{name: a, nodeTaints: [{key: k, effect: NoSchedule, vaule: v}]}]",
            "unknown field `vaule`",
        ),
        (
            "flavors: [{name: a, tolerations: [{kye: k}]}]",
            "tolerations[0]: object contains unknown field `kye`",
        ),
        ("flavors: [{name: a, nodeTaints: [{key: k, effect: Never}]}]", "effect: invalid enum value 'Never'"),
        ("flavors: [{name: a}, {name: a}]", "'a' is listed twice"),
        ("affinity: {hardPodAffinityWeight: 101}", "hardPodAffinityWeight: expected `int` <= 100"),
        ("affinity: {}\naffinity: {}", "line 2: the key 'affinity' appears twice"),
        ("affinity: {}\n---\naffinity: {}", "an earlier document already sets affinity"),
        ("- a", "expected settings"),
    ],
)
def test_a_mistake_is_named(load, text, cause):
    with pytest.raises(BadInput, match=r"settings\.yaml: ") as caught:
        load(text)
    assert cause in str(caught.value)
