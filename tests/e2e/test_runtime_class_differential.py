"""Our merge of a RuntimeClass into a pod, against what the real API server stores."""

import random
from collections import Counter

from msgspec.structs import replace

from extender.cluster.store import Store
from extender.config import RuntimeClassSettings
from extender.kube.client import MERGE_PATCH
from extender.kube.patches import narrowing_patch
from extender.model.pod import parse_pod
from extender.model.runtime_class import parse_runtime_class
from extender.model.toleration import Taint
from extender.scheduling.live_class import caught_up_tolerations, merge_tolerations, runtime_of
from tests.lab.api import ApiError, path_of
from tests.lab.objects import pod, runtime_class
from tests.lab.random_placement import random_labels, random_tolerations

CLASSES, PODS_EACH = 40, 8
TAINTS = [Taint(k, v, e) for k in "abc" for v in ("", "x", "y") for e in ("NoSchedule", "NoExecute")]


def random_class(rng, name):
    # A class may not list two tolerations that differ only in their seconds.
    distinct = {str(each | {"tolerationSeconds": 0}): each for each in random_tolerations(rng)}
    return runtime_class(name, nodeSelector=random_labels(rng), tolerations=list(distinct.values()))


def test_our_merge_equals_what_the_api_server_stores(api):
    rng, outcomes, cluster = random.Random(6), Counter(), Store()
    for stored in api.create_all([random_class(rng, f"class-{index}") for index in range(CLASSES)]):
        live = parse_runtime_class(stored)
        cluster.put(live)
        for _ in range(PODS_EACH):
            manifest = pod("trial", nodeSelector=random_labels(rng), tolerations=random_tolerations(rng))
            alone = api.create(manifest, dryRun="All")  # with the default tolerations
            alone["spec"]["runtimeClassName"] = manifest["spec"]["runtimeClassName"] = live.key
            own = parse_pod(alone)
            ours = runtime_of(own, cluster, RuntimeClassSettings())
            try:
                theirs = parse_pod(api.create(manifest, dryRun="All")).spec
            except ApiError as error:
                theirs = error
            if isinstance(theirs, ApiError):
                assert "conflict" in theirs.message
                assert ours.conflict, (manifest, stored)
                outcomes["conflict"] += 1
                continue
            assert (ours.conflict, ours.node_selector) == ("", theirs.node_selector), (manifest, stored)
            assert merge_tolerations(own.spec.tolerations, live.tolerations) == theirs.tolerations
            assert caught_up_tolerations(theirs.tolerations, live) == theirs.tolerations
            outcomes["dropped" if len(theirs.tolerations) < len(ours.tolerations) else "kept"] += 1
    assert min(outcomes[each] for each in ("conflict", "dropped", "kept")) >= 20, outcomes


def time_allowed(tolerations, taint):
    """As the taint eviction controller has it: the first match decides. None if there is no match."""
    for each in tolerations:
        if each.tolerates(taint):
            return float("inf") if each.seconds is None else each.seconds
    return None


def test_catching_up_is_accepted_tolerates_as_a_new_pod_would_and_shortens_nothing(api):
    rng, patched = random.Random(7), 0
    for index in range(100):
        live = parse_runtime_class(random_class(rng, "edited"))
        old = parse_pod(api.create(pod(f"p{index}", tolerations=random_tolerations(rng))))
        wanted = caught_up_tolerations(old.spec.tolerations, live)
        patch = narrowing_patch(old, replace(old.spec, tolerations=wanted))
        reply = api.request("PATCH", path_of("Pod", old.name, "default"), patch, content_type=MERGE_PATCH)
        stored = parse_pod(reply).spec.tolerations

        assert stored == wanted == caught_up_tolerations(stored, live)
        new = merge_tolerations(old.spec.tolerations, live.tolerations)
        for taint in TAINTS:
            before, after = time_allowed(old.spec.tolerations, taint), time_allowed(stored, taint)
            assert (after is None) == (time_allowed(new, taint) is None)
            assert before is None or after >= before, (old.spec.tolerations, live, taint)
        patched += stored != old.spec.tolerations
    assert patched >= 30
