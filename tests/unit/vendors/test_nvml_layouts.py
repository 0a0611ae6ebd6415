"""Our ctypes structs against the C compiler's layout, and against the vendors' published one."""

import ctypes

import pynvml
import pytest

from ansible_collections.gpufleet.core.plugins.module_utils._vendors.nvml import binding
from ansible_collections.gpufleet.core.plugins.module_utils._vendors.thead import reader as thead
from tests.simulator.build import c_layout


def _layout(struct):
    return ctypes.sizeof(struct), {name: getattr(struct, name).offset for name, _kind in struct._fields_}


@pytest.mark.parametrize(
    ("ours", "nvidias", "size", "offsets"),
    [
        (binding.PciInfo, pynvml.nvmlPciInfo_t, 68, [0, 16, 20, 24, 28, 32, 36]),
        (binding.Memory, pynvml.c_nvmlMemory_t, 24, [0, 8, 16]),
        (binding.MemoryV2, pynvml.c_nvmlMemory_v2_t, 40, [0, 8, 16, 24, 32]),
        (binding.Utilization, pynvml.c_nvmlUtilization_t, 8, [0, 4]),
        (binding.Temperature, pynvml.c_nvmlTemperature_v1_t, 12, [0, 4, 8]),
        (binding.ProcessInfo, pynvml.c_nvmlProcessInfo_v2_t, 24, [0, 8, 16, 20]),
        (binding.FabricInfo, pynvml.c_nvmlGpuFabricInfo_t, 28, [0, 16, 20, 24]),
        (binding.FabricInfoV2, pynvml.c_nvmlGpuFabricInfo_v2_t, 36, [0, 4, 20, 24, 28, 32]),
    ],
)
def test_nvml_structs(ours, nvidias, size, offsets):
    layout = _layout(ours)

    assert layout == _layout(nvidias) == c_layout("nvml_types.h", ours.__name__, list(layout[1]))
    assert (layout[0], list(layout[1].values())) == (size, offsets)


def test_t_heads_pci_info_ends_in_a_global_id():
    layout = _layout(thead.PciInfo)

    assert layout == c_layout("thead_types.h", "PciInfo", list(layout[1]))
    assert (layout[0], list(layout[1].values())) == (68, [0, 16, 20, 24, 28, 32, 36, 64])
