"""gpustack-runtime, through the vendor's own Python binding, and we read the same libmtml."""

import json
import subprocess

import pytest

from tests.simulator import mthreads
from tests.support import peer
from tests.support.facts import facts_of

# gpustack-runtime asks for none of these, so the vendor's binding is called directly.
_NODES_AND_INSTANCES = """
import json, pymtml as m

def nodes(device):
    return [call(device) for call in (m.mtmlDeviceGetGpuPath, m.mtmlDeviceGetPrimaryPath, m.mtmlDeviceGetRenderPath)]

m.mtmlLibraryInit()
card = m.mtmlLibraryInitDeviceByIndex(1)
instances = [m.mtmlDeviceGetMpcInstanceByIndex(card, slot) for slot in range(m.mtmlDeviceCountMpcInstances(card))]
profiles = map(m.mtmlDeviceGetMpcProfileInfo, instances)
parts = [[nodes(instance), profile.name, profile.memorySizeMB] for instance, profile in zip(instances, profiles)]
print(json.dumps([m.mtmlDeviceGetSerialNumber(card), nodes(card), parts], default=bytes.decode))
"""


@pytest.mark.parametrize("old", [False, True], ids=["new driver", "old driver"])
def test_both_read_the_same_cards(host, old):
    mthreads.install(host, mthreads.cards(4), old=old)

    theirs, ours = peer.detect(host, "mthreads"), facts_of(host, usage=True)

    assert len(theirs) == len(ours["devices"]) == 4
    for their, our in zip(theirs, ours["devices"]):
        usage = our["usage"]
        assert (their["index"], their["name"], their["uuid"]) == (our["index"], our["name"], our["uuid"])
        assert (their["appendix"]["bdf"], their["memory"]) == (our["pci_address"], our["memory_mib"])
        assert (their["cores"], their["driver_version"]) == (
            our["cores"],
            ours["vendors"]["mthreads"]["driver_version"],
        )
        assert (their["memory_used"], their["temperature"]) == (usage["memory_used_mib"], usage["temperature_c"])
        assert their["cores_utilization"] == usage["utilization_percent"]
        # A known difference: it passes the header's milliwatts on as watts.
        assert their["power_used"] == usage["power_w"] * 1000


def test_the_vendors_binding_finds_the_same_nodes_and_instances(host):
    cards = mthreads.cards(2)
    mthreads.split(cards[1], 2)
    mthreads.install(host, cards)
    prefix, variables = peer.inside(host)

    theirs = subprocess.check_output([*prefix, peer.peer_bin() / "python", "-c", _NODES_AND_INSTANCES], env=variables)

    card = facts_of(host)["devices"][1]
    parts = [[part["device_nodes"], part["profile"], part["memory_mib"]] for part in card["partitions"]]
    assert json.loads(theirs) == [card["serial"], card["device_nodes"], parts]
    assert len(parts) == 2
