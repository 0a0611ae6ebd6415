"""What the simulated AMD and Hygon hosts share: cards in sysfs, the KFD tree, and the libraries that name cards."""

from __future__ import annotations

from dataclasses import dataclass, field

from tests.simulator import drm
from tests.simulator.library import SimulatedLibrary, device_values

MIB = 1 << 20
KFD = "/sys/class/kfd/kfd"
NODES = f"{KFD}/topology/nodes"
KFD_NODE = (235, 0)


@dataclass
class Card:
    index: int
    address: str
    unique_id: int
    drm_card: int
    render: int
    kfd_order: int
    name: str
    vendor_id: int
    device_id: int
    class_code: int
    gfx_version: int
    cores: int
    memory_mib: int
    power_limit_w: int
    memory_used_mib: int
    utilization: int
    temperature: int
    power_w: int
    serial: str | None = None
    revision: int = 0
    numa: int = 0
    hive: int = 0
    ecc_uncorrected: int = 0
    partitions: int = 1
    modes: tuple[str, str] | None = None
    partition_ids: list[int] | None = None  # as newer kernels give them
    processes: dict = field(default_factory=dict)  # MiB by pid

    @property
    def uuid(self):
        return f"GPU-{self.unique_id:016x}" if self.unique_id else None

    @property
    def path(self):
        return f"/sys/bus/pci/devices/{self.address}"

    @property
    def domain(self):
        return int(self.address.split(":")[0], 16)

    @property
    def location(self):
        _domain, bus, slot = self.address.split(":")
        return int(bus, 16) << 8 | int(slot[:2], 16) << 3 | int(slot[-1])


def own_nodes(card, partition=0):
    return drm.nodes(card.drm_card + partition, card.render + partition)


def add_card(host, card, driver, module, platform_devices=0):
    """The PCI function and its nodes. Later partitions' nodes exist whether or not the mode uses them."""
    directory = host.add_pci(
        card.address,
        card.vendor_id,
        card.device_id,
        card.class_code,
        driver,
        numa=card.numa,
        revision=f"0x{card.revision:02x}",
    )
    host.link(f"/sys/bus/pci/drivers/{driver}/{card.address}", directory)
    host.path(f"/sys/module/{module}/drivers").mkdir(parents=True, exist_ok=True)
    host.link(f"/sys/module/{module}/drivers/pci:{driver}", f"/sys/bus/pci/drivers/{driver}")
    drm.install(host, directory, card.drm_card, card.render)
    prefix = "amdgpu" if module == "amdgpu" else "hyhcu"
    for partition in range(1, max(card.partitions, platform_devices + 1)):
        platform = f"/sys/devices/platform/{prefix}_xcp_{card.render + partition - 129}"
        drm.install(host, platform, card.drm_card + partition, card.render + partition)
    for kind, mode in zip(("compute", "memory"), card.modes or ()):
        host.write(f"{directory}/current_{kind}_partition", mode)


def add_amdgpu_files(host, card, old=False):
    """An older card has an edge sensor and an average power; an MI300 has neither."""
    hwmon = f"hwmon/hwmon{card.index + 3}"
    files = {
        "unique_id": f"{card.unique_id:016x}" if card.unique_id else None,
        "serial_number": card.serial,
        "mem_info_vram_total": card.memory_mib * MIB,
        "mem_info_vram_used": card.memory_used_mib * MIB + 4096,
        "mem_info_gtt_total": 500_000 * MIB,
        "mem_info_gtt_used": 21 * MIB,
        "gpu_busy_percent": card.utilization,
        "mem_busy_percent": 3,
        f"{hwmon}/temp1_input": card.temperature * 1000 if old else None,
        f"{hwmon}/temp2_input": (card.temperature + (9 if old else 0)) * 1000,
        f"{hwmon}/temp3_input": 25000,
        f"{hwmon}/power1_{'average' if old else 'input'}": card.power_w * 10**6,
        f"{hwmon}/power1_cap": card.power_limit_w * 10**6,
        f"{hwmon}/power1_cap_max": 999 * 10**6,
        "ras/umc_err_count": f"ue: {card.ecc_uncorrected}\nce: 17" + ("" if old else "\nde: 5"),
    }
    for name, content in files.items():
        if content is not None:
            host.write(f"{card.path}/{name}", content)


def add_topology(host, cards, old=False, banks=True):
    """Appends to the tree, which two vendors can share. An old kernel gives no domain, target or hive."""
    host.add_major("kfd", KFD_NODE[0])
    host.add_node("/dev/kfd", *KFD_NODE, 0o660, drm.RENDER_GID)
    host.path(f"{KFD}/proc").mkdir(parents=True, exist_ok=True)
    write_properties(host, f"{NODES}/0", {"cpu_cores_count": 96, "simd_count": 0, "vendor_id": 0, "location_id": 0})
    write_properties(host, f"{NODES}/0/mem_banks/0", {"heap_type": 0, "size_in_bytes": 1 << 40})
    number = len(list(host.path(NODES).iterdir()))
    for card in sorted(cards, key=lambda card: card.kfd_order):
        for partition in range(card.partitions):
            directory, gpu_id = f"{NODES}/{number}", 40000 + number
            newer = {"domain": card.domain, "gfx_target_version": card.gfx_version, "hive_id": card.hive}
            properties = {
                "simd_count": card.cores * 4 // card.partitions,
                "simd_per_cu": 4,
                "vendor_id": card.vendor_id,
                "device_id": card.device_id,
                "location_id": card.location | partition,
                "drm_render_minor": card.render + partition,
                "local_mem_size": 0,
                "unique_id": card.partition_ids[partition] if card.partition_ids else card.unique_id,
            }
            write_properties(host, directory, properties if old else {**properties, **newer})
            host.write(f"{directory}/gpu_id", gpu_id)
            write_properties(host, f"{directory}/io_links/0", {"type": 2, "node_from": number, "node_to": 0})
            if banks:
                size = card.memory_mib * MIB // card.partitions
                write_properties(host, f"{directory}/mem_banks/0", {"heap_type": 1, "size_in_bytes": size})
            for pid in {pid for other in cards for pid in other.processes}:
                host.write(f"{KFD}/proc/{pid}/vram_{gpu_id}", card.processes.get(pid, 0) * MIB // card.partitions)
            number += 1


def write_properties(host, directory, properties):
    host.write(f"{directory}/properties", "\n".join(f"{key} {value}" for key, value in properties.items()))


def add_pci_ids(host, cards):
    """Adds the cards' vendor, with a code name for each device and the product as its subsystem."""
    path = host.path("/usr/share/hwdata/pci.ids")
    lines = [path.read_text() if path.exists() else "# ids", f"{cards[0].vendor_id:04x}  A maker"]
    for device_id, name in {card.device_id: card.name for card in cards}.items():
        lines += [f"\t{device_id:04x}  CODENAME", f"\t\t{cards[0].vendor_id:04x} 0001  {name}"]
    host.write("/usr/share/hwdata/pci.ids", "\n".join(lines))


def description(cards, names=None):
    """For the libraries, in the order given. `names` replaces the cards' own, by address."""
    values = {"count": len(cards)}
    for number, card in enumerate(cards):
        entries = {
            "name": (names or {}).get(card.address, card.name),
            "domain": card.domain,
            "location": card.location,
            "unique_high": card.unique_id >> 32,
            "unique_low": card.unique_id & 0xFFFFFFFF,
            "gfx": f"{card.gfx_version // 10000}{card.gfx_version // 100 % 100:x}{card.gfx_version % 100:x}",
            "memory": card.memory_mib * MIB,
            "memory_used": card.memory_used_mib * MIB,
        }
        plain = "device_id drm_card render cores serial utilization temperature power_w power_limit_w ecc_uncorrected"
        entries.update({key: getattr(card, key) for key in (*plain.split(), "hive")})
        values.update(device_values(number, entries))
    return values


def install_hsa(host, directory, cards, names=None):
    soname = "libhsa-runtime64.so.1"
    return SimulatedLibrary(host, f"{directory}/{soname}", "hsa.c", soname, description(cards[::-1], names))


def install_libdrm(host, directory, cards, names=None):
    """Plain files take the nodes' places, because the caller must open one and no driver is behind it."""
    for card in cards:
        for path in own_nodes(card):
            host.path(path).unlink()
            host.write(path, "")
    soname = "libdrm_amdgpu.so.1"
    return SimulatedLibrary(host, f"{directory}/{soname}", "libdrm.c", soname, description(cards, names))


def install_rsmi(host, directory, cards, names=None, old=False, **settings):
    values = {**description(cards, names), "old": old, **settings}
    return SimulatedLibrary(host, f"{directory}/librocm_smi64.so", "rsmi.c", "librocm_smi64.so", values)
