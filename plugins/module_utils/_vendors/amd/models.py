"""AMD's device ids, and models from names."""

from __future__ import annotations

import re

from ..._models import model_slug

# An id that several products share, such as the RX 7900's, is left to the name.
_IDS = {
    "mi100": "738c 738e",
    "mi210": "740f",
    "mi250": "740c",
    "mi250x": "7408",
    "mi300a": "74a0",
    "mi300x": "74a1 74b5 74a9 74bd",
    "mi308x": "74a2",
    "mi325x": "74a5 74b9",
    "mi350x": "75a0",
    "mi355x": "75a3",
    "mi350p": "75a8",
    "v620": "73a1 73ae",
    "v710": "7460 7461",
    "w7800": "745e",
    "w7900": "7448",
    "r9700": "7551",
}
BY_DEVICE_ID = {int(device_id, 16): name for name, ids in _IDS.items() for device_id in ids.split()}

_INTEGRATED = "1114 13c0 1506 150e 1586 15bf 15c8 15d8 15dd 15e7 1636 1638 163f 164c 164e 1681 1900 1901"
INTEGRATED_IDS = frozenset(int(device_id, 16) for device_id in _INTEGRATED.split())
APU_IDS = INTEGRATED_IDS | {0x74A0}  # the MI300A shares its memory with the processor, but is the accelerator itself
BMC_IDS = frozenset({0x4752, 0x5159, 0x515E})  # Rage XL, Radeon 7000 and ES1000: a server's console

_PRODUCT = re.compile(r"(?:^|-)(mi\d+[a-z]?|rx-\d{3,4}[a-z]?(?:-(?:xtx|xt|gre))?|[rvw]\d{3,4}x?|\d{3,4}[ms])(?:-|$)")
_ARCHITECTURES = (
    ("gfx908", "CDNA"),
    ("gfx90a", "CDNA 2"),
    ("gfx94", "CDNA 3"),
    ("gfx95", "CDNA 4"),
    ("gfx90", "Vega"),
    ("gfx101", "RDNA"),
    ("gfx103", "RDNA 2"),
    ("gfx110", "RDNA 3"),
    ("gfx115", "RDNA 3.5"),
    ("gfx120", "RDNA 4"),
)


def model(device_id: int | None, name: str | None) -> str | None:
    if device_id in BY_DEVICE_ID:
        return BY_DEVICE_ID[device_id]
    # pci.ids writes `chip [product]`, and lists with slashes the products that it cannot tell apart.
    product = re.sub(r".*\[(.*)\].*", r"\1", name or "")
    slug = None if "/" in product else model_slug(product)
    match = _PRODUCT.search(slug or "")
    return match.group(1) if match else slug


def architecture(gfx_target: str | None) -> str | None:
    return next((name for prefix, name in _ARCHITECTURES if (gfx_target or "").startswith(prefix)), None)
