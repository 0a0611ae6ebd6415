"""gpustack-runtime and we read the same AMD, Hygon and MetaX hosts.

On AMD the two share no code path: it goes through AMD's own Python binding to the simulated amd-smi, and we read sysfs.
"""

import re

import pytest

from tests.simulator import amd, hygon, kfd, metax
from tests.simulator.build import SOURCES
from tests.simulator.host import LIBRARIES
from tests.support import peer
from tests.support.environments import environment
from tests.support.facts import facts_of

# The peer takes rocm-smi's types from a file that comes with the driver.
RSMI_BINDINGS = """
import ctypes
from types import SimpleNamespace as Names

rsmi_status_t = Names(RSMI_STATUS_SUCCESS=0, RSMI_STATUS_NOT_SUPPORTED=2)
rsmi_status_verbose_err_out = {}
rsmi_memory_type_t = Names(RSMI_MEM_TYPE_VRAM=0)
rsmi_temperature_metric_t = Names(RSMI_TEMP_CURRENT=0)
rsmi_gpu_block_t = Names(RSMI_GPU_BLOCK_UMC=1)
rsmi_power_type_t = ctypes.c_int

class rsmi_error_count_t(ctypes.Structure):
    _fields_ = [(name, ctypes.c_uint64) for name in ("correctable_err", "uncorrectable_err", *"abcdef")]
"""
both_drivers = pytest.mark.parametrize("old", [False, True], ids=["new driver", "old driver"])


def in_domain_0(cards):
    for card in cards:
        card.address = f"0000{card.address[4:]}"
    return cards


def their_view(device):
    more = device["appendix"]
    return {
        **{key: device[key] for key in ("index", "name", "uuid", "compute_capability", "cores")},
        "pci_address": more["bdf"],
        "device_nodes": [f"/dev/dri/card{more['card_id']}", f"/dev/dri/renderD{more['renderd_id']}"],
        "memory_mib": device["memory"],
        "power_limit_w": device["power"],
        "memory_used_mib": device["memory_used"],
        "utilization_percent": device["cores_utilization"],
        "temperature_c": device["temperature"],
        "power_w": device["power_used"],
        "driver_version": device["driver_version"],
        "runtime_version": device["runtime_version_original"],
    }


def differences(host, vendor, env=None):
    """Their value and ours, by position and fact."""
    theirs, facts = peer.detect(host, vendor, env), facts_of(host, usage=True)
    ours = [{**facts["vendors"][vendor], **device, **device["usage"]} for device in facts["devices"]]
    assert len(theirs) == len(ours) == 4
    return {
        (position, key): (value, our[key])
        for position, (their, our) in enumerate(zip(theirs, ours))
        for key, value in their_view(their).items()
        if value != our[key]
    }


@pytest.mark.parametrize("source", ["pci.ids", "hsa", "libdrm", "amdsmi"])
def test_amd(host, source):
    (binding,) = environment("amdsmi", "amdsmi==7.0.2").parent.glob("lib/*/site-packages/amdsmi")
    # The binding looks up every function of the library when it is imported.
    wanted = set(re.findall(r"\.so'\]\.(\w+)", (binding / "amdsmi_wrapper.py").read_text()))
    simulated = set(re.findall(r"API int (\w+)", (SOURCES / "amdsmi.c").read_text()))
    cards = in_domain_0(amd.cards(4))

    def names(library):
        return {card.address: f"{library} {card.index}" for card in cards}

    amd.install(host, cards, pci_ids=source == "pci.ids")
    host.write("/opt/rocm/.info/version", "7.0.2")
    amd.install_amdsmi(host, cards, names("amdsmi"), unsupported=sorted(wanted - simulated))
    kfd.install_rsmi(host, amd.ROCM_LIBRARIES, cards)
    host.write("/opt/rocm/libexec/rocm_smi/rsmiBindings.py", RSMI_BINDINGS)
    kfd.install_hsa(host, amd.ROCM_LIBRARIES, cards, names("hsa") if source == "hsa" else dict.fromkeys(names("")))
    kfd.install_libdrm(host, LIBRARIES, cards, dict.fromkeys(names("")) if source == "amdsmi" else names("libdrm"))
    host.link(f"{LIBRARIES}/libdrm_amdgpu.so.1.0.0", "libdrm_amdgpu.so.1")  # the name that the peer tries first
    if source != "pci.ids":
        host.write("/usr/share/hwdata/pci.ids", "# hides this machine's own from the peer")

    assert differences(host, "amd", {"PYTHONPATH": str(binding.parent)}) == {}


@both_drivers
def test_hygon(host, old):
    cards = hygon.cards(4)
    in_domain_0(cards[:3])
    hygon.install(host, cards, old=old, library_order=cards)
    kfd.install_hsa(host, hygon.HYHAL_LIBRARIES, cards)
    host.write("/opt/dtk/libexec/rocm_smi/rsmiBindings.py", RSMI_BINDINGS)

    found = differences(host, "hygon", {"ROCM_PATH": "/opt/dtk", "ROCM_SMI_LIB_PATH": hygon.HYHAL_LIBRARIES})

    expected = {
        # It drops an id's leading zero; ROCm selects by all 16 digits.
        (0, "uuid"): ("GPU-700f95cee823041", "GPU-0700f95cee823041"),
        # It looks for the PCI domain in HSA's 32-bit address, so it finds no agent outside domain 0.
        (3, "compute_capability"): (None, "gfx928"),
        (3, "cores"): (None, 120),
    }
    if old:
        # It asks for the average power only where the driver's Python file is old, and this one is not.
        expected.update({(card.index, "power_w"): (None, card.power_w) for card in cards})
    assert found == expected


@both_drivers
def test_metax(host, old):
    metax.install(host, metax.cards(4), old=old)

    assert differences(host, "metax") == {}
