"""gpustack-runtime and we read the same libdcmi."""

import json

import pytest

from tests.simulator import ascend
from tests.support import peer
from tests.support.facts import facts_of
from tests.support.shared import data


def _padded(uuid):
    """A known difference: it joins unpadded words by spaces, which is not the vendor's form and no CDI name."""
    return "-".join(word.zfill(8) for word in uuid.split())


@pytest.mark.parametrize(
    ("model", "old"), [("910b", False), ("910b", True), ("310p", False), ("310p", True), ("950", False)]
)
def test_both_read_the_same_chips(host, model, old):
    mcu = {"910b": [(57, 1, 1)], "310p": [(57, 2, 1)], "950": []}[model]
    ascend.install(host, ascend.cards(4, model), old=old, other_units=mcu)

    theirs, ours = peer.detect(host, "ascend"), facts_of(host, usage=True)

    assert len(theirs) == len(ours["devices"]) == 4
    summary = ours["vendors"]["ascend"]
    for their, our in zip(theirs, ours["devices"]):
        numbers, usage = their["appendix"], our["usage"]
        assert (their["index"], their["name"], _padded(their["uuid"])) == (our["index"], our["name"], our["uuid"])
        assert (their["index"], numbers["physical_id"]) == (our["logic_id"], our["physical_id"])
        assert (numbers.get("card_id"), numbers.get("device_id")) == (our["card_id"], our["chip_id"])
        assert (their["memory"], their["cores"]) == (our["memory_mib"], our["cores"])
        assert (their["memory_used"], their["temperature"]) == (usage["memory_used_mib"], usage["temperature_c"])
        assert their["cores_utilization"] == usage["utilization_percent"]
        assert their["runtime_version_original"] == summary["runtime_version"]
        # Known differences. The older call has no PCI domain: it assumes 0, and we look on the bus.
        assert numbers["bdf"] == (f"0000{our['pci_address'][4:]}" if old else our["pci_address"])
        # It does not bind the 950's call for the driver's version, nor ask a 310P's MCU for power.
        assert their["driver_version"] == (None if model == "950" else summary["driver_version"])
        assert (their["power_used"] and round(their["power_used"])) == (None if model == "310p" else usage["power_w"])


def test_a_captured_910b2_host_reads_the_same_through_the_simulator(host):
    captured = json.loads(data("hosts/detect_output_ascend_910b2.json").read_text())
    cards = [
        ascend.Card(
            chip["index"],
            *(chip["appendix"][key] for key in ("card_id", "device_id", "physical_id")),
            uuid=_padded(chip["uuid"]),
            address=chip["appendix"]["bdf"],
            numa=int(chip["appendix"]["numa"]),
        )
        for chip in captured
    ]
    ascend.install(host, cards)

    theirs, ours = peer.detect(host, "ascend"), facts_of(host)["devices"]

    keys = ("index", "name", "uuid", "memory", "cores", "driver_version", "runtime_version_original")
    assert [[chip[key] for key in keys] for chip in theirs] == [[chip[key] for key in keys] for chip in captured]
    assert ours[1]["uuid"] == "E281A66C-0140C979-2CFBED72-A4500485-104301E3"
    assert [(chip["pci_address"], chip["numa_node"]) for chip in ours] == [(card.address, card.numa) for card in cards]
