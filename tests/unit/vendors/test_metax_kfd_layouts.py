"""Each struct, as ctypes lays it out, as the compiler does, and as the vendor's header has it."""

import ctypes

import pytest

from ansible_collections.gpufleet.core.plugins.module_utils._vendors.amd import amdsmi
from ansible_collections.gpufleet.core.plugins.module_utils._vendors.kfd import rsmi
from ansible_collections.gpufleet.core.plugins.module_utils._vendors.metax import binding
from tests.simulator.build import c_layout

LAYOUTS = [
    ("metax_types.h", binding.DeviceInfo, 184, [0, 4, 8, 40, 44, 48, 144, 148, 152]),
    ("metax_types.h", binding.MemoryInfo, 48, [0, 8, 16, 24, 32, 40]),
    ("metax_types.h", binding.EccErrorCount, 20, [0, 4, 8, 12, 16]),
    ("metax_types.h", binding.BoardWay, 12, [0, 4, 8]),
    ("metax_types.h", binding.UnavailableReason, 68, [0, 4]),
    ("metax_types.h", binding.DeviceIds, 516, [0, 4]),
    ("kfd_types.h", rsmi.ErrorCount, 64, [0, 8, 16, 24]),
]


@pytest.mark.parametrize(("header", "struct", "size", "offsets"), LAYOUTS, ids=[row[1].__name__ for row in LAYOUTS])
def test_layout(header, struct, size, offsets):
    fields = [name for name, _type in struct._fields_]
    ours = ctypes.sizeof(struct), {name: getattr(struct, name).offset for name in fields}

    assert ours == c_layout(header, struct.__name__, fields) == (size, dict(zip(fields, offsets)))


def test_amd_smis_struct_starts_with_the_name_and_fits_the_buffer():
    size, offsets = c_layout("kfd_types.h", "AsicInfo", ["market_name", "asic_serial"])

    assert (size, offsets) == (896, {"market_name": 0, "asic_serial": 532})
    assert size < amdsmi.ASIC_INFO_SIZE
