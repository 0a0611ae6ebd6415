import pytest

from tests.simulator import nvidia, thead
from tests.simulator.host import LIBRARIES
from tests.support import needs
from tests.support.facts import column, facts_of, problem_codes


@pytest.fixture(autouse=True)
def real_nodes():
    needs.root("Making device nodes")


def test_nodes_stay_right_after_an_earlier_card_has_gone_to_vfio(host):
    cards = thead.cards(4)
    cards[0].listed = False
    thead.install(host, cards)

    facts = facts_of(host)

    assert column(facts["devices"], "index") == [0, 1, 2, None]
    assert column(facts["devices"], "minor_number") == [4, 1, 2, None]
    assert column(facts["devices"], "device_nodes") == [*([f"/dev/alixpu_ppu{n}"] for n in (3, 0, 1)), []]
    assert (facts["devices"][3]["state"], facts["problems"]) == ("passthrough", [])


def test_the_real_minor_decides_whatever_the_node_is_called(host):
    thead.install(host, thead.cards(2))
    host.path("/dev/alixpu_ppu2").rename(host.path("/dev/alixpu_ppu9"))

    assert column(facts_of(host)["devices"], "device_nodes") == [["/dev/alixpu_ppu9"], ["/dev/alixpu_ppu0"]]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda host, library: host.path("/dev/alixpu_ppu2").unlink(), "no /dev/alixpu_ppu<N> has its minor number, 3"),
        (lambda host, library: host.add_node("/dev/alixpu_ppu7", 1, 3), "both have its minor number, 3"),
        (lambda host, library: library.fault("hgmlDeviceGetMinorNumber", 999, device=0), "no minor number"),
    ],
)
def test_a_card_without_exactly_one_node_is_unaddressable(host, spoil, cause):
    spoil(host, thead.install(host, thead.cards(2), old=True))

    facts = facts_of(host)

    assert column(facts["devices"], "state") == ["unaddressable", "ready"]
    assert problem_codes(facts) == ["device_unaddressable"]
    assert cause in facts["problems"][0]["message"]


def test_only_the_peers_of_active_links_are_linked(host):
    cards = thead.cards(3)
    cards[0].nvlinks, cards[1].nvlinks, cards[2].nvlinks = [None, 2], [None, None], [0, None]
    thead.install(host, cards).update({"1.distance.2": 5})

    links = facts_of(host, topology=True)["topology"]["thead"]["links"]

    assert links == [["self", "pix", "icn"], ["pix", "self", "sys"], ["icn", "sys", "self"]]


def test_partitions_have_their_capability_nodes(host):
    cards = thead.cards(1)
    nvidia.slices(cards[0], 1)
    thead.install(host, cards)

    (device,) = facts_of(host)["devices"]

    assert device["cdi_name"] is None
    capabilities = [f"/dev/alixpu-caps/alixpu-cap{minor}" for minor in (326, 327)]
    assert device["partitions"][0]["device_nodes"] == ["/dev/alixpu_ppu2", *capabilities]


def test_the_sdks_look_alike_nvml_does_not_make_an_nvidia_host(host):
    thead.install(host, thead.cards(1))
    look_alike = nvidia.Driver(host, nvidia.cards(1), "575.57.08", LIBRARIES)
    host.add_node("/dev/nvidiactl", 195, 255)

    assert list(facts_of(host)["vendors"]) == ["thead"]
    assert look_alike.calls() == []
