"""gpustack-runtime and we read the same NVML-shaped libraries."""

import pytest

from tests.simulator import nvidia
from tests.simulator.vendors import simulator
from tests.support import peer
from tests.support.facts import facts_of


@pytest.mark.parametrize("vendor", ["nvidia", "iluvatar", "thead"])
@pytest.mark.parametrize("old", [False, True], ids=["new driver", "old driver"])
def test_both_read_the_same_cards(host, vendor, old):
    simulator(vendor).install(host, simulator(vendor).cards(4), old=old)

    theirs, ours = peer.detect(host, vendor), facts_of(host, usage=True)

    assert len(theirs) == len(ours["devices"]) == 4
    for their, our in zip(theirs, ours["devices"]):
        assert (their["index"], their["name"], their["uuid"]) == (our["index"], our["name"], our["uuid"])
        assert (their["appendix"]["bdf"], their["appendix"]["minor_number"]) == (
            our["pci_address"],
            our["minor_number"],
        )
        assert (their["memory"], their["power"]) == (our["memory_mib"], our["power_limit_w"])
        assert their["compute_capability"] == our["compute_capability"]
        assert their["driver_version"] == ours["vendors"][vendor]["driver_version"]
        usage = our["usage"]
        assert (their["temperature"], their["power_used"]) == (usage["temperature_c"], usage["power_w"])
        assert their["cores_utilization"] == usage["utilization_percent"]
        # A known difference: on T-Head it uses only the first memory call, which counts the driver's reserve as used.
        reserve = nvidia.RESERVED_MIB if vendor == "thead" and not old else 0
        assert their["memory_used"] == usage["memory_used_mib"] + reserve
