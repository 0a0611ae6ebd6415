"""What a container needs to use a Hygon card. Unlike Hygon's toolkit, this never passes /dev/mem or debugfs."""

from __future__ import annotations

from collections import Counter

from ..._host import Host
from ..._records import VendorReport
from ..edits import Mount, Node, VendorEdits

_HYHAL = "/opt/hyhal"  # the driver's user-space half, where images expect it
_OTHER_HYHAL = "/usr/local/hyhal"


def container_edits(host: Host, report: VendorReport) -> VendorEdits:
    serials = Counter(device.serial for device in report.devices)
    return VendorEdits(
        shared_nodes=[Node("/dev/kfd"), Node("/dev/mkfd")],
        # Drivers from before hyhal have none; their images bring the libraries.
        mounts=[Mount(_HYHAL if host.exists(_HYHAL) else _OTHER_HYHAL, _HYHAL, optional=True)],
        # Unset, it falls back to NVIDIA_VISIBLE_DEVICES, by which Hygon's runtime would add further cards.
        env={"HCU_VISIBLE_DEVICES": "void"},
        aliases={
            device.cdi_id: [f"hcu-{device.serial}"]
            for device in report.devices
            if device.cdi_id and device.serial and device.serial.isalnum() and serials[device.serial] == 1
        },
        refresh_command="hcu-ctk cdi generate --output={path}",
    )
