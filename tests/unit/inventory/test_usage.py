"""Usage is a query of its own, joined by UUID."""

import pytest

from tests.simulator import nvidia
from tests.support.facts import column, facts_of, problem_codes


def test_usage_follows_the_uuid_when_the_order_changes(host):
    cards = nvidia.cards(3)
    driver = nvidia.install(host, cards)
    driver.update({"reverse_later": 1})

    devices = facts_of(host, usage=True)["devices"]

    assert [call.device for call in driver.log() if call.function == "nvmlDeviceGetPowerUsage"] == [2, 1, 0]
    assert [device["usage"]["memory_used_mib"] for device in devices] == [1000, 1111, 1222]


def test_a_uuid_seen_twice_gets_no_usage(host):
    cards = nvidia.cards(3)
    cards[2].uuid = cards[0].uuid
    nvidia.install(host, cards)

    facts = facts_of(host, usage=True)

    assert [device["usage"] and device["usage"]["power_w"] for device in facts["devices"]] == [None, 62, None]
    assert column(facts["devices"], "device_nodes") == [["/dev/nvidia2"], ["/dev/nvidia0"], ["/dev/nvidia1"]]
    assert problem_codes(facts) == ["ambiguous_uuid"]


@pytest.mark.parametrize(("kind", "cause"), [("crash", "crashed"), ("hang", "unresponsive")])
def test_a_failed_usage_query_keeps_the_inventory(host, kind, cause):
    driver = nvidia.install(host, nvidia.cards(2))
    inventory = facts_of(host, topology=True)
    driver.fault("nvmlDeviceGetPowerUsage", kind)

    facts = facts_of(host, usage=True, topology=True, timeout=3)

    assert {**facts, "problems": []} == inventory
    assert problem_codes(facts) == ["usage_failed"]
    assert cause in facts["problems"][0]["message"]


@pytest.mark.parametrize(
    ("status", "healthy", "codes"), [(3, True, []), (999, None, ["usage_failed"]), (15, False, ["usage_failed"])]
)
def test_one_failed_metric_is_null_and_costs_no_other(host, status, healthy, codes):
    nvidia.install(host, nvidia.cards(2)).fault("nvmlDeviceGetPowerUsage", status, device=0)

    facts = facts_of(host, usage=True)

    usages = column(facts["devices"], "usage")
    assert (column(usages, "power_w"), column(usages, "temperature_c")) == ([None, 62], [31, 32])
    assert (usages[0]["healthy"], problem_codes(facts)) == (healthy, codes)


def test_faults_say_why_a_card_is_not_healthy(host):
    cards = nvidia.cards(4)
    cards[1].ecc_uncorrected, cards[2].remap_pending, cards[3].remap_failed = 2, 1, 1
    nvidia.install(host, cards)

    usages = column(facts_of(host, usage=True)["devices"], "usage")

    assert column(usages, "healthy") == [True, False, False, False]
    assert column(usages, "faults") == [
        [],
        ["2 uncorrected ECC errors since the driver was loaded"],
        ["a memory row remapping waits for a reset"],
        ["a memory row remapping failed"],
    ]


def test_an_absurd_figure_is_unknown(host):
    driver = nvidia.install(host, nvidia.cards(1))
    for function in ("nvmlDeviceGetPowerUsage", "nvmlDeviceGetUtilizationRates", "nvmlDeviceGetNumGpuCores"):
        driver.fault(function, "garbage")

    (device,) = facts_of(host, usage=True)["devices"]

    assert (device["usage"]["power_w"], device["usage"]["utilization_percent"], device["cores"]) == (None, None, None)
