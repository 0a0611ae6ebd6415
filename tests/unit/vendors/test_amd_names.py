"""The order of names, for AMD and Hygon: a library is loaded only while a card still has no name."""

from dataclasses import replace

import pytest

from tests.simulator import amd, hygon, kfd
from tests.simulator.host import LIBRARIES
from tests.support.facts import column, facts_of, problem_codes


def named(cards, source):
    return {card.address: f"{source} {card.index}" for card in cards}


def names_of(host, **options):
    return column(facts_of(host, **options)["devices"], "name")


def called(libraries):
    return [source for source, library in libraries.items() if library.calls()]


@pytest.fixture
def cards():
    return amd.cards(2)


@pytest.fixture
def libraries(host, cards):
    """A host with no pci.ids, on which each library has names of its own."""
    amd.install(host, cards, pci_ids=False)
    return {
        "hsa": kfd.install_hsa(host, amd.ROCM_LIBRARIES, cards, named(cards, "hsa")),
        "libdrm": kfd.install_libdrm(host, LIBRARIES, cards, named(cards, "libdrm")),
        "amdsmi": amd.install_amdsmi(host, cards[::-1], named(cards, "amdsmi")),
        "rsmi": kfd.install_rsmi(host, amd.ROCM_LIBRARIES, cards[::-1], named(cards, "rsmi")),
    }


def test_with_a_name_in_pci_ids_no_library_is_loaded(host, cards, libraries):
    kfd.add_pci_ids(host, cards)

    assert names_of(host, usage=True, topology=True) == ["AMD Instinct MI300X OAM"] * 2
    assert called(libraries) == []


@pytest.mark.parametrize("position", range(4), ids=["hsa", "libdrm", "amdsmi", "rsmi"])
def test_each_library_is_asked_only_if_those_before_it_gave_nothing(host, libraries, position):
    sources = list(libraries)
    for source in sources[:position]:
        libraries[source].update({"0.name": "", "1.name": None})

    assert names_of(host) == [f"{sources[position]} 0", f"{sources[position]} 1"]
    assert called(libraries) == sources[: position + 1]


def test_a_later_source_names_only_the_cards_that_are_left(host, libraries):
    libraries["hsa"].update({"0.name": ""})  # it lists the last card first

    assert names_of(host) == ["hsa 0", "libdrm 1"]
    assert libraries["libdrm"].calls() == ["amdgpu_device_initialize", "amdgpu_get_marketing_name"]


def test_libdrms_table_spares_its_library_and_settles_a_shared_id(host):
    cards = amd.cards(2, "rx7800xt")
    cards[1].revision = 0xFF
    amd.install(host, cards, pci_ids=False)
    library = kfd.install_libdrm(host, LIBRARIES, cards)
    table = "# ids\n\n1.0.0\n747E,\tC8,\tAMD Radeon RX 7800 XT\n747E,\tFF,\tAMD Radeon RX 7700 XT"
    host.write("/usr/share/libdrm/amdgpu.ids", table)

    assert names_of(host) == ["AMD Radeon RX 7800 XT", "AMD Radeon RX 7700 XT"]
    assert library.calls() == []
    kfd.add_pci_ids(host, [replace(cards[0], name="Navi 32 [Radeon RX 7700 XT / 7800 XT]")])
    assert column(facts_of(host)["devices"], "model") == ["rx-7800-xt", "rx-7700-xt"]


def test_the_boards_own_name_spares_the_management_library(host, cards):
    amd.install(host, cards, pci_ids=False)
    library = amd.install_amdsmi(host, cards)
    for card in cards:
        host.write(f"{card.path}/product_name", f"Board {card.index}")

    assert (names_of(host), library.calls()) == (["Board 0", "Board 1"], [])


def test_rocm_6_0s_short_struct_gives_the_name_but_a_bare_id_is_none(host, cards):
    amd.install(host, cards, pci_ids=False)
    amd.install_amdsmi(host, cards, {cards[1].address: "0x74a1"}, old=True)

    facts = facts_of(host)

    assert column(facts["devices"], "name") == ["AMD Instinct MI300X OAM", None]
    assert (facts["model"], facts["problems"]) == ("mi300x", [])


def test_hsa_tells_domains_apart_and_ignores_the_callers_filter(host, cards, monkeypatch):
    cards[0].address, cards[1].address = "0000:06:00.0", "0001:06:00.0"
    amd.install(host, cards, pci_ids=False)
    kfd.install_hsa(host, amd.ROCM_LIBRARIES, cards, named(cards, "hsa"))
    monkeypatch.setenv("ROCR_VISIBLE_DEVICES", "1")

    assert names_of(host) == ["hsa 0", "hsa 1"]


def test_no_fault_of_a_naming_library_costs_more_than_its_names(host, libraries):
    for source, library in libraries.items():
        healthy = facts_of(host)["devices"]
        assert column(healthy, "name") == [f"{source} 0", f"{source} 1"]
        for function in sorted(set(library.calls())):
            for kind in (1, "garbage", "missing"):
                library.fault(function, kind)

                facts = facts_of(host)

                library.heal()
                assert facts["problems"] == [], (function, kind)
                for device, before in zip(facts["devices"], healthy):
                    assert {**device, "name": None} == {**before, "name": None}, (function, kind)
                    assert device["name"] is None or device["name"].endswith(f" {device['index']}"), (function, kind)
        library.path.unlink()


@pytest.mark.parametrize(("kind", "code"), [("hang", "driver_timeout"), ("crash", "driver_crashed")])
def test_after_a_hang_or_crash_the_next_library_is_asked(host, cards, libraries, kind, code):
    libraries["hsa"].fault("hsa_init", kind)

    facts = facts_of(host, usage=True, timeout=6)

    assert column(facts["devices"], "name") == ["libdrm 0", "libdrm 1"]
    assert column(facts["devices"], "cdi_name") == ["amd.com/gpu=0", "amd.com/gpu=1"]
    assert facts["devices"][1]["usage"]["memory_used_mib"] == cards[1].memory_used_mib
    assert problem_codes(facts) == [code]
    assert "libhsa-runtime64.so.1" in facts["problems"][0]["message"]


def test_hygon_has_the_same_order_with_its_own_copies(host):
    cards = hygon.cards(2)
    own = hygon.install(host, cards, pci_ids=False)
    amds = kfd.install_hsa(host, LIBRARIES, cards, named(cards, "amd's hsa"))
    assert (names_of(host), amds.calls()) == (["K100_AI"] * 2, [])

    kfd.install_libdrm(host, hygon.HYHAL_LIBRARIES, cards, named(cards, "libdrm"))
    own.forget_calls()
    assert names_of(host) == ["libdrm 0", "libdrm 1"]

    kfd.install_hsa(host, hygon.HYHAL_LIBRARIES, cards, named(cards, "hsa"))
    assert names_of(host) == ["hsa 0", "hsa 1"]
    assert "rsmi_dev_name_get" not in own.calls()
