"""A malformed object is reported and spoils only itself."""

import copy
import json

import pytest

from ansible_collections.gpufleet.core.plugins.module_utils._errors import OptionError
from tests.support.kueue import (
    GPU,
    admission_check,
    card,
    flavor,
    ledger,
    model_labels,
    node,
    on_hosts,
    partition,
    partitioned_card,
    pod,
    role,
    slice_of,
    workload,
)
from tests.unit.admission.judging import READY, answer, retry, verdict, verdicts

INVENTORY = "gpufleet.core/inventory"
GROUP = {"vendor": "nvidia", "model": "h100", "name": "H100", "count": 2, "partitioned": 0, "partitions": {"1g": 1}}


def test_a_malformed_workload_is_held_and_the_next_is_judged():
    warnings = []
    broken, sound = verdicts(
        node("n", 1), workload(role(cards={GPU: "two"}), name="a"), workload(name="b"), warnings=warnings
    )
    assert (broken.state, broken.cause, sound.state) == ("Retry", "workload_unreadable", "Ready")
    assert "'two' is not a Kubernetes quantity" in broken.message
    assert "team/a is malformed" in warnings[0]


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        ([node("bad", {GPU: "many"}, model_labels(h100=8))], "'many' is not"),
        ([node("bad", 8, model_labels(h100=8), annotations={INVENTORY: "{"})], "is damaged"),
        ([node("bad", 8, model_labels(h100=8), annotations={INVENTORY: '{"format": 2}'})], "has format 2"),
        ([node("bad", 8, model_labels(h100=8)), pod("odd", "bad", {GPU: "-1"})], "its Pod odd is malformed"),
    ],
)
def test_an_unreadable_node_is_neither_supply_nor_a_shortage(objects, words):
    warnings, cluster = [], [*objects, node("good", 1, model_labels(l4=1))]
    found = verdict(*cluster, workload(role(flavor="h100")), warnings=warnings)
    assert (found.state, found.cause) == retry("node_unreadable")
    assert words in found.message
    assert "node bad" in warnings[0]
    assert answer(*cluster, workload()) == READY
    assert answer(*cluster, workload(role(count=2, flavor="l4"))) == retry("shortage")


def test_unquoted_yaml_values_mean_what_quoted_ones_do():
    typed = {"gpufleet.core/nvidia-h100": True, "gpufleet.core/nvidia-h100.count": 2}
    cluster = [node("n", 2, model_labels(h100=2), ready=True), flavor("typed", typed)]
    job = workload(role(flavor="typed"))
    job["status"]["conditions"][0]["status"] = True
    assert answer(*cluster, job) == READY


def paths(value, path=()):
    if isinstance(value, (dict, list)):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from paths(value[key], (*path, key))


def spoiled(value):
    """The value with each of its parts in turn removed or replaced by junk."""
    for path in paths(value):
        for junk in (..., None, "x", -3, [7], {"x": []}):
            changed = parent = copy.deepcopy(value)
            for key in path[:-1]:
                parent = parent[key]
            if junk is ...:
                del parent[path[-1]]
            else:
                parent[path[-1]] = junk
            yield changed


def suspects():
    zone = {"zone": "b"}
    term = {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["b"]}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}
    tolerations = [{"key": "t", "operator": "Exists"}]
    shared = {"flavor": "b", "nodeSelector": zone, "tolerations": tolerations}
    cards = partitioned_card(("3g.40gb", 0))
    cards[0]["physicalSliced"]["profiles"] = cards[0]["physicalSliced"]["profiles"][2:4]
    return {
        "node": node("b", 4, {**zone, **model_labels(h100=2, l4=2)}, taints=[{"key": "t", "effect": "NoSchedule"}]),
        "pod": pod("p", "b", slice_of(10), ownerReferences=[{"uid": "u"}], labels={"kueue.x-k8s.io/podset": "x"}),
        "flavor": flavor("b", {**zone, "gpufleet.core/nvidia-h100": "true"}, tolerations=tolerations),
        "ledger": ledger("b", h100=[card(50), cards]),
        "check": admission_check(),
        "waiting": workload(
            role("x", 1, slice_of(20), assignment=on_hosts(b=1), affinity=affinity, **shared),
            role("y", 1, partition("3g.40gb"), **shared),
            name="a",
        ),
        "admitted": workload(role(assignment=on_hosts(b=1), **shared), name="first", conditions=["Admitted"]),
    }


def assert_others_are_judged(objects):
    bystander = [node("z", {"amd.com/gpu": 1}), workload(role(cards={"amd.com/gpu": 1}), name="z")]
    found = {found.workload.name: found for found in verdicts(*objects, *bystander)}
    assert found["z"].state == "Ready"
    json.dumps([each.as_result(written=False) for each in found.values()])
    return found


@pytest.mark.parametrize("suspect", suspects())
def test_no_field_of_any_object_can_stop_the_others(suspect):
    objects = suspects()
    assert assert_others_are_judged(objects.values())["a"].state == "Ready"
    for changed in spoiled(objects[suspect]):
        if isinstance(changed.get("kind"), str):
            assert_others_are_judged({**objects, suspect: changed}.values())


def test_no_field_of_the_annotation_can_stop_the_others():
    objects = suspects()
    for changed in spoiled({"format": 1, "groups": [GROUP, {**GROUP, "model": "l4"}]}):
        objects["node"]["metadata"]["annotations"] = {INVENTORY: json.dumps(changed)}
        assert_others_are_judged(objects.values())


def test_overlapping_dumps_count_once_and_contradicting_ones_are_refused():
    assert answer(node("n", 1), node("n", 1), workload(role(count=2))) == retry("shortage")
    with pytest.raises(OptionError, match="two different Node objects named n"):
        verdicts(node("n", 1), node("n", 2))
