"""KFD trees captured on real hosts. They have no PCI or DRM side, which is built here from their nodes."""

import tarfile

from tests.simulator import drm, kfd
from tests.support.facts import column, facts_of, problem_codes
from tests.support.shared import data


def unpack(host, name, skip=None):
    """The GPU nodes' properties, by node number."""
    with tarfile.open(data(f"sysfs/{name}.tar.gz")) as archive:
        for member in archive:
            if member.isfile() and not (skip and skip in member.name):
                host.write(f"{kfd.KFD}/{member.name}", archive.extractfile(member).read())
    nodes = {int(path.name): properties(path) for path in host.path(kfd.NODES).iterdir()}
    nodes = {number: node for number, node in sorted(nodes.items()) if node["simd_count"]}
    for node in nodes.values():
        address, minor = address_of(node), node["drm_render_minor"]
        if node["location_id"] % 8:
            drm.install(host, f"/sys/devices/platform/amdgpu_xcp_{minor - 129}", minor - 127, minor)
        elif not host.path(f"/sys/bus/pci/devices/{address}").exists():
            drm.install(host, host.add_pci(address, 0x1002, node["device_id"], 0x1200, "amdgpu"), minor - 127, minor)
    return nodes


def properties(directory):
    return {key: int(value) for key, value in map(str.split, (directory / "properties").read_text().splitlines())}


def address_of(node):
    return f"{node.get('domain', 0):04x}:{node['location_id'] // 256:02x}:00.0"


def render_minors(records):
    return [int(record["device_nodes"][1].removeprefix("/dev/dri/renderD")) for record in records]


def test_mi308x_in_two_domains_with_four_partitions_each(host):
    unpack(host, "kfd-mi308x-cpx", skip="caches")

    facts = facts_of(host, topology=True)

    devices = facts["devices"]
    assert (facts["count"], facts["model"], facts["problems"]) == (8, "mi308x", [])
    assert [address[3:7] for address in column(devices, "pci_address")] == (
        ["0:0a", "0:80", "0:a4", "0:c8", "1:0b", "1:81", "1:a5", "1:c9"]
    )
    assert (devices[0]["uuid"], devices[5]["uuid"]) == ("GPU-084cafeae17e7696", "GPU-0e805368d138ba99")
    assert {(card["memory_mib"], card["cores"], card["compute_capability"]) for card in devices} == {
        (196592, 80, "gfx942")
    }
    assert column(devices[1]["partitions"], "memory_mib") == [49152, 49152, 49152, 49136]
    assert [render_minors(card["partitions"]) for card in devices] == [
        list(range(first, first + 4)) for first in range(128, 192, 8)
    ]
    assert column(devices[7]["partitions"], "cdi_name") == [f"amd.com/gpu={number}" for number in range(28, 32)]
    assert {link for row in facts["topology"]["amd"]["links"] for link in row} == {"self", "xgmi"}


def test_mi300x_with_one_partition_short_and_repeated_ids(host):
    unpack(host, "kfd-mi300x-cpx", skip="io_links")

    facts = facts_of(host)

    devices = facts["devices"]
    partitions = [partition for card in devices for partition in card["partitions"]]
    assert (facts["count"], facts["model"], facts["problems"]) == (8, "mi300x", [])
    assert [len(card["partitions"]) for card in devices] == [8] * 7 + [7]
    assert column(devices, "cores") == [304] * 7 + [266]
    assert (devices[0]["uuid"], devices[0]["memory_mib"]) == ("GPU-e3aa140f9a5f9e31", None)
    assert set(column(partitions, "uuid")) == {None}
    assert render_minors(partitions) == list(range(128, 191))
    assert column(partitions, "cdi_name") == [f"amd.com/gpu={number}" for number in range(63)]


def test_mi210_in_two_hives_with_kfd_order_unlike_address_order(host):
    nodes = unpack(host, "kfd-mi210-two-hives")

    facts = facts_of(host, topology=True)

    devices = facts["devices"]
    assert (facts["model"], facts["problems"]) == ("mi210", [])
    assert [address[5:7] for address in column(devices, "pci_address")][:4] == ["03", "26", "43", "63"]
    assert render_minors(devices) == [130, 131, 129, 128, 134, 135, 133, 132]
    assert {(card["cores"], card["compute_capability"], card["architecture"]) for card in devices} == {
        (104, "gfx90a", "CDNA 2")
    }
    # The reader goes by hive ids; the captured links are a second witness.
    links = [properties(path) for path in host.path(kfd.NODES).glob("*/io_links/*")]
    captured = {
        (address_of(nodes[link["node_from"]]), address_of(nodes[link["node_to"]]))
        for link in links
        if link["type"] == 11
    }
    reported = {
        (one["pci_address"], other["pci_address"])
        for one, row in zip(devices, facts["topology"]["amd"]["links"])
        for other, link in zip(devices, row)
        if link == "xgmi"
    }
    assert reported == captured
    assert len(captured) == 24


def test_vega10_on_an_old_kernel_with_two_nodes_at_one_address(host):
    unpack(host, "kfd-vega10-old-kernel")

    facts = facts_of(host, topology=True)

    card, double = facts["devices"]
    assert (card["state"], card["pci_address"], card["partitions"]) == ("ready", "0000:19:00.0", [])
    assert (card["uuid"], card["memory_mib"], card["cores"]) == (f"GPU-{14073402507705256556:x}", 16368, 64)
    assert (render_minors([card]), card["compute_capability"]) == ([128], None)
    assert (double["state"], double["cdi_name"], double["device_nodes"]) == ("unaddressable", None, [])
    assert problem_codes(facts) == ["device_unaddressable"]
    assert "node 2 at 0000:19:00.0" in facts["problems"][0]["message"]
