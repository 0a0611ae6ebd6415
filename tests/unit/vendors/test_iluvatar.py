from tests.simulator import iluvatar, nvidia
from tests.support import needs
from tests.support.facts import column, facts_of, problem_codes


def test_memory_falls_back_to_the_first_version_on_any_error(host):
    cards = iluvatar.cards(1)
    library = iluvatar.install(host, cards)
    library.fault("nvmlDeviceGetMemoryInfo_v2", 999)

    facts = facts_of(host, usage=True)

    assert facts["devices"][0]["memory_mib"] == 32768
    assert facts["devices"][0]["usage"]["memory_used_mib"] == cards[0].memory_used_mib + nvidia.RESERVED_MIB
    assert facts["problems"] == []


def test_an_unreadable_minor_is_not_replaced_by_the_index(host):
    iluvatar.install(host, iluvatar.cards(3)).fault("nvmlDeviceGetMinorNumber", 3, device=1)

    facts = facts_of(host)

    assert column(facts["devices"], "state") == ["ready", "unaddressable", "ready"]
    assert column(facts["devices"], "device_nodes") == [["/dev/iluvatar2"], [], ["/dev/iluvatar1"]]
    assert problem_codes(facts) == ["device_unaddressable"]
    assert "no minor number" in facts["problems"][0]["message"]


def test_a_node_with_another_minor_is_refused(host):
    needs.root("Making device nodes")
    iluvatar.install(host, iluvatar.cards(1))
    host.add_node("/dev/iluvatar2", iluvatar.MAJOR, 5)

    facts = facts_of(host)

    assert facts["devices"][0]["cdi_name"] is None
    assert "/dev/iluvatar2 has the minor number 5" in facts["problems"][0]["message"]


def test_a_node_that_two_cards_claim_goes_to_neither(host):
    iluvatar.install(host, iluvatar.cards(3)).update({"1.minor": 2})

    facts = facts_of(host)

    assert column(facts["devices"], "device_nodes") == [[], [], ["/dev/iluvatar1"]]
    assert "another device also claims /dev/iluvatar2" in facts["problems"][0]["message"]


def test_health_bits_are_named(host):
    cards = iluvatar.cards(3)
    cards[1].health, cards[2].ecc_uncorrected = 0x44, 2
    iluvatar.install(host, cards)

    usages = column(facts_of(host, usage=True)["devices"], "usage")

    assert column(usages, "healthy") == [True, False, False]
    assert usages[1]["faults"] == ["temperature fault", "PCIe fault"]
    assert column(usages, "ecc_uncorrected") == [0, 0, 2]


def test_its_symbols_never_mix_with_nvidias(host):
    ours, theirs = iluvatar.cards(2), nvidia.cards(3)
    libraries = iluvatar.install(host, ours), nvidia.install(host, theirs)

    facts = facts_of(host, usage=True)

    assert column(facts["devices"], "uuid") == [card.uuid for card in ours + theirs]
    assert column(facts["vendors"].values(), "driver_version") == ["4.4.0", "575.57.08"]
    first, second = ({call.pid for call in library.log()} for library in libraries)
    assert first and second and not first & second
