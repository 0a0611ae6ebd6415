"""What the template shows, worked out here so that the template only lays it out."""

from __future__ import annotations

from collections import Counter, defaultdict

from ..facts import Record, model_mix, model_title, reading
from ..summary import device_totals

# Any other name is a vendor's own fast link.
_BUS_LINKS = {
    "board": ("near", "same board"),
    "pix": ("near", "one PCIe switch"),
    "pxb": ("near", "several PCIe switches"),
    "phb": ("middle", "a PCIe host bridge"),
    "node": ("middle", "within a NUMA node"),
    "sys": ("far", "across NUMA nodes"),
}
_SEARCHED_FACTS = ("name", "model", "uuid", "serial", "pci_address", "state")


def size(mib: int | None) -> str:
    if mib is None:
        return "unknown"
    if mib >= 1024**2:
        return f"{mib / 1024**2:,.1f} TiB"
    return f"{mib / 1024:.{0 if mib >= 10 * 1024 else 1}f} GiB" if mib >= 1024 else f"{mib} MiB"


def host_view(host: Record) -> Record:
    devices = host["devices"]
    holders = Counter(holder["name"] for device in devices for holder in device["holders"])
    drivers = [summary["driver_version"] for summary in host["vendors"].values() if summary.get("driver_version")]
    words = [
        *(host["name"], host["status"], *host["vendors"], *drivers, *holders, *model_mix(devices)),
        *(finding["code"] for finding in host["findings"]),
        *(device.get(key) for device in devices for key in _SEARCHED_FACTS),
    ]
    return {
        **host,
        "cards": [_card(device) for device in devices],
        "totals": device_totals(devices),
        "models": model_mix(devices),
        "drivers": drivers,
        "has_driver": any(summary.get("driver_loaded") for summary in host["vendors"].values()),
        "holders": [name for name, _cards in holders.most_common()],
        "matrices": [_matrix(vendor, each, devices) for vendor, each in (host["topology"] or {}).items() if each],
        "search": " ".join(dict.fromkeys(str(word).lower() for word in words if word)),
    }


def grouped_problems(problems: list[Record]) -> list[Record]:
    """One entry for each kind of problem on a host, so that eight like cards do not push the other hosts down."""
    groups: dict[tuple[str, str, str], list[Record]] = defaultdict(list)
    for problem in problems:
        groups[problem["host"], problem["severity"], problem["code"]].append(problem)
    return [{**group[0], "title": _title(group[0]["code"]), "others": len(group) - 1} for group in groups.values()]


def _title(code: str) -> str:
    return code.replace("_", " ").capitalize().replace("Ecc", "ECC").replace("uuid", "UUID")


def _card(device: Record) -> Record:
    used, memory = reading(device, "memory_used_mib"), device.get("memory_mib")
    link = device.get("link") or {}
    return {
        "index": device.get("index"),
        "title": device.get("name") or model_title(device),
        "state": device["state"],
        "availability": device["availability"],
        "address": device.get("pci_address"),
        "identity": [(key, device[key]) for key in ("uuid", "serial") if device.get(key)],
        "slot": device.get("pci_slot"),
        "numa_node": device.get("numa_node"),
        "width": link.get("width"),
        "max_width": link.get("max_width"),
        "partitions": Counter(each.get("profile") or "partition" for each in device.get("partitions") or []),
        "memory": memory,
        "unified": device.get("unified_memory"),
        "used": used,
        "used_percent": round(100 * used / memory) if memory and used is not None else None,
        "utilization": reading(device, "utilization_percent"),
        "temperature": reading(device, "temperature_c"),
        "power": reading(device, "power_w"),
        "holders": device["holders"],
    }


def _matrix(vendor: str, topology: Record, devices: list[Record]) -> Record:
    indexes = {device.get(key): device.get("index") for device in devices for key in ("uuid", "pci_address")}
    labels = ["?" if indexes.get(name) is None else indexes[name] for name in topology["devices"]]
    names = dict.fromkeys(link for row in topology["links"] for link in row if link not in ("self", None))
    legend = {name: _BUS_LINKS.get(name, ("fast", "direct link")) for name in names}
    cells = {"self": ("self", ""), None: ("none", "?"), **{name: (legend[name][0], name) for name in names}}
    return {
        "vendor": vendor,
        "labels": labels,
        "rows": [(label, [cells[link] for link in row]) for label, row in zip(labels, topology["links"])],
        "legend": legend,
    }
