"""gpustack-runtime and we read the same libcndev. It has no fallbacks, so it cannot read the old library."""

from tests.simulator import cambricon
from tests.support import peer
from tests.support.facts import facts_of


def test_both_read_the_same_cards(host):
    cards = cambricon.cards(4)
    cards[2].health = 0
    cambricon.install(host, cards)

    theirs = peer.detect(host, "cambricon", env={"GPUSTACK_RUNTIME_DETECT_NO_HEALTH_CHECK": "false"})
    ours = facts_of(host, usage=True)

    assert len(theirs) == len(ours["devices"]) == 4
    summary = ours["vendors"]["cambricon"]
    for their, our in zip(theirs, ours["devices"]):
        usage = our["usage"]
        assert (their["index"], their["name"], their["uuid"]) == (our["index"], our["name"], our["uuid"])
        assert (their["appendix"]["bdf"], their["memory"]) == (our["pci_address"], our["memory_mib"])
        assert their["driver_version"] == summary["driver_version"]
        assert their["runtime_version_original"] == summary["runtime_version"]
        assert (their["memory_used"], their["temperature"]) == (usage["memory_used_mib"], usage["temperature_c"])
        assert (their["cores_utilization"], their["power_used"]) == (usage["utilization_percent"], usage["power_w"])
        assert (their["memory_status"] == "healthy") == usage["healthy"] == (our["index"] != 2)
