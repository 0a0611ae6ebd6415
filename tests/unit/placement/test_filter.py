"""select_accelerators over the facts of simulated hosts."""

import pytest
from ansible.errors import AnsibleFilterError

from ansible_collections.gpufleet.core.plugins.filter.select_accelerators import select_accelerators
from tests.simulator import amd, ascend, nvidia
from tests.support.facts import facts_of


def facts_with(host, cards, **options):
    nvidia.install(host, cards, **options)
    return facts_of(host, usage=True, topology=True)


def indexes(facts, gpus=None, **filters):
    return select_accelerators(facts, gpus, attribute="index", **filters)


def refusal(facts, gpus=None, **filters):
    with pytest.raises(AnsibleFilterError) as raised:
        select_accelerators(facts, gpus, **filters)
    return str(raised.value)


def test_f12_a_bare_request_is_one_card_and_its_node_goes_by_the_minor(host):
    facts = facts_with(host, nvidia.cards(3))
    assert select_accelerators(facts) == ["nvidia.com/gpu=0"]
    assert select_accelerators(facts, attribute="device_nodes") == [["/dev/nvidia2"]]
    assert (indexes(facts, "ALL"), indexes(facts, "2"), indexes(facts, 0)) == ([0, 1, 2], [0, 1], [])


def test_f5_a_card_that_the_driver_does_not_list_is_never_selected(host):
    cards = nvidia.cards(4)
    cards[1].listed = False
    facts = facts_with(host, cards)
    assert select_accelerators(facts, "all", attribute="uuid") == [cards[index].uuid for index in (0, 2, 3)]
    assert f"has 3 usable. {cards[1].address}: its state is lost" in refusal(facts, 4)


def test_f7_selection_works_on_the_rest_of_a_lost_card(host):
    nvidia.install(host, nvidia.cards(4)).fault("*", 15, device=0)
    facts = facts_of(host, usage=True, topology=True)
    assert (indexes(facts), indexes(facts, 2), indexes(facts, "all")) == ([1], [2, 3], [1, 2, 3])


def test_an_unhealthy_card_is_skipped_and_named(host):
    cards = nvidia.cards(2)
    cards[0].remap_failed = 1
    facts = facts_with(host, cards)
    assert indexes(facts) == [1]
    assert "nvidia.com/gpu=0: it is unhealthy" in refusal(facts, 2)


def test_f17_the_parent_of_mig_slices_is_not_offered(host):
    cards = nvidia.cards(2)
    slices = nvidia.slices(cards[0], 3)
    facts = facts_with(host, cards)
    assert indexes(facts, "all") == [1]
    assert "set up for partitions" in refusal(facts, 2)
    assert select_accelerators(facts, 2, partition="1G.10gb") == ["nvidia.com/gpu=0:0", "nvidia.com/gpu=0:1"]
    assert select_accelerators(facts, "all", "uuid", partition="any") == [each.uuid for each in slices]
    assert "No device matches partition 3g.40gb" in refusal(facts, partition="3g.40gb")
    assert "No device matches" in refusal(facts, partition="any", exclude=[cards[0].uuid])


def test_f4_wsl2_has_all_or_nothing(host):
    facts = facts_with(host, nvidia.cards(2), platform="wsl")
    assert select_accelerators(facts) == select_accelerators(facts, 2) == ["nvidia.com/gpu=all"]
    for options in ({"gpus": 1}, {"exclude": [0]}):
        assert "WSL2 gives a container all its GPUs (2) or none" in refusal(facts, **options)


def test_several_are_of_one_model_and_filters_narrow_the_choice(host):
    cards = [*nvidia.cards(5, "l4")[:1], *nvidia.cards(5, "a100")[1:3], *nvidia.cards(5)[3:]]
    facts = facts_with(host, cards)
    assert (indexes(facts, 2), indexes(facts, model="NVIDIA H100")) == ([1, 2], [3])
    assert (indexes(facts, min_memory="80G"), indexes(facts, min_memory=40000)) == ([3], [1])
    assert "2 usable of one model" in refusal(facts, 3)
    assert "nvidia.com/gpu=0 (l4, 23034 MiB)" in refusal(facts, model="l40")
    assert "No device matches min_memory 98304 MiB" in refusal(facts, min_memory="96G")


def test_a_card_is_excluded_by_any_of_its_names(host):
    cards = nvidia.cards(2)
    facts, address = facts_with(host, cards), cards[0].address
    for name in (0, "0", "nvidia.com/gpu=0", cards[0].uuid.upper(), address, address[5:], f"0000{address}"):
        assert indexes(facts, "all", exclude=[name]) == [1], name
    assert indexes(facts, "all", exclude=["amd.com/gpu=0"]) == [0, 1]


def test_nvlink_beats_a_shared_pci_switch(host):
    cards = nvidia.cards(4)
    cards[1].nvlinks, cards[3].nvlinks = [3], [1]
    facts = facts_with(host, cards)
    assert (indexes(facts, 2), indexes(facts, 2, exclude=[1])) == ([1, 3], [2, 3])


def test_the_two_dies_of_an_ascend_module_beat_hccs(host):
    ascend.install(host, ascend.cards(4, "910c"))
    facts = facts_of(host, topology=True)
    assert facts["topology"]["ascend"]["links"][2] == ["hccs", "hccs", "self", "sio"]
    assert indexes(facts, 2, exclude=[facts["devices"][0]["cdi_name"]]) == [2, 3]


def test_a_host_too_large_to_try_every_set_still_gets_the_linked_one(host):
    cards, linked = nvidia.cards(24), list(range(1, 24, 3))
    for index in linked:
        cards[index].nvlinks = [nvidia.SWITCH]
    assert indexes(facts_with(host, cards), 8) == linked


def test_several_vendors_need_a_choice_but_an_integrated_gpu_does_not_count(host):
    amd.install(host, amd.cards(1))
    facts = facts_with(host, nvidia.cards(1, first_domain=7))
    assert "vendor: devices of amd and nvidia could serve" in refusal(facts)
    assert select_accelerators(facts, vendor="AMD") == select_accelerators(facts, model="mi300x") == ["amd.com/gpu=0"]
    by_vendor = {device["vendor"]: device for device in facts["devices"]}
    by_vendor["amd"]["integrated"] = True
    assert select_accelerators(facts) == ["nvidia.com/gpu=0"]
    by_vendor["nvidia"]["state"] = "lost"
    assert "its state is lost" in refusal(facts)
    by_vendor["nvidia"]["state"] = "passthrough"
    assert select_accelerators(facts) == ["amd.com/gpu=0"]


def test_bad_input_is_named(host):
    assert "This host has: none" in refusal(facts_of(host))
    facts = facts_with(host, nvidia.cards(1))
    assert "not the accelerators fact" in refusal({"accelerators": facts})
    assert "count: is not an option" in refusal(facts, count=2)
    assert "attribute: 'uid' is not a fact" in refusal(facts, attribute="uid")
    assert "gpus: [0, 1] is not a count" in refusal(facts, [0, 1])
