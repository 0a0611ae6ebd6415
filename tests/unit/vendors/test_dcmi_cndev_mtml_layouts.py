"""Our ctypes structs against the C compiler's layout, and against the figures of the vendors' headers."""

import ctypes

import pytest

from ansible_collections.gpufleet.core.plugins.module_utils._vendors.ascend import structs as dcmi
from ansible_collections.gpufleet.core.plugins.module_utils._vendors.asking import blank
from ansible_collections.gpufleet.core.plugins.module_utils._vendors.cambricon import structs as cndev
from ansible_collections.gpufleet.core.plugins.module_utils._vendors.mthreads import binding as mtml
from tests.simulator.build import c_layout

LAYOUTS = {
    "ascend": {
        dcmi.ChipInfo: (100, [0, 32, 64, 96]),
        dcmi.ChipInfoV2: (132, [0, 32, 64, 96, 100]),
        dcmi.DieId: (20, [0]),
        dcmi.PcieInfoAll: (64, [0, 4, 8, 12, 16, 20, 24, 28, 32]),
        dcmi.PcieInfo: (28, [0, 4, 8, 12, 16, 20, 24]),
        dcmi.BoardInfo: (16, [0, 4, 8, 12]),
        dcmi.HbmInfo: (32, [0, 8, 16, 24, 28]),
        dcmi.MemoryInfoV3: (112, [0, 8, 16, 24, 32, 40, 48, 52]),
        dcmi.MemoryInfo: (16, [0, 8, 12]),
        dcmi.EccInfo: (36, [0, 4, 8, 12, 16, 20, 24, 28, 32]),
    },
    "cambricon": {
        cndev.Number: (8, [0, 4]),
        cndev.Uuid: (56, [0, 4, 48]),
        cndev.CardSn: (24, [0, 8, 16]),
        cndev.VersionInfo: (28, [0, 4, 16]),
        cndev.PcieInfoV2: (64, [0, 4, 8, 10, 12, 16, 20, 24, 28, 30, 32]),
        cndev.PcieInfo: (48, [0, 4, 8, 12, 14, 16, 20, 24, 28, 32, 40]),
        cndev.MemoryInfoV2: (176, [0, 8, 16, 24, 32, 40, 48]),
        cndev.MemoryInfo: (216, [0, 8, 16, 24, 32, 40, 48, 208]),
        cndev.DevicePowerInfo: (84, [0, 4, 8, 12, 16, 20]),
        cndev.PowerInfo: (32, [0, 4, 8, 12, 16, 20, 24, 26, 28]),
        cndev.UtilizationInfo: (328, [0, 4, 8]),
        cndev.TemperatureInfo: (148, [0, 4, 8, 88, 120, 124, 128, 132, 136, 140, 144]),
        cndev.CardHealthState: (16, [0, 4, 8, 12]),
        cndev.CardHealthStateV2: (34612, [0, 4, 8, 12, 16, 20, 34580]),
        cndev.EccInfo: (72, [0, 8, 16, 24, 32, 40, 48, 56, 64]),
        cndev.LinkStatusV2: (44, [0, 4, 8, 12, 16]),
        cndev.LinkRemoteInfo: (376, [0, 8, 16, 24, 28, 32, 48, 88, 92, 96, 104, 112, 118]),
    },
    "mthreads": {
        mtml.PciInfo: (104, [0, 32, 36, 40, 44, 48, 52, 56, 60, 64, 68, 72, 76, 80]),
        mtml.MtLinkSpec: (28, [0, 4, 8, 12]),
        mtml.MpcProfile: (88, [0, 4, 8, 16, 48]),
    },
}


@pytest.mark.parametrize(("vendor", "struct"), [(vendor, struct) for vendor in LAYOUTS for struct in LAYOUTS[vendor]])
def test_size_and_offsets(vendor, struct):
    size, offsets = ctypes.sizeof(struct), {name: getattr(struct, name).offset for name, _kind in struct._fields_}

    assert (size, offsets) == c_layout(f"{vendor}_types.h", struct.__name__, list(offsets))
    assert (size, list(offsets.values())) == LAYOUTS[vendor][struct]


@pytest.mark.parametrize(
    ("name", "value", "word"),
    [("virtCap", 1, 0x1), ("virtRole", 7, 0xE), ("mpcCap", 1, 0x10), ("mpcType", 7, 0xE0), ("mtLinkCap", 1, 0x100)],
)
def test_mthreads_property_bits(name, value, word):
    size, _offsets = c_layout("mthreads_types.h", "DeviceProperty", [])

    assert bytes(mtml.DeviceProperty(**{name: value})) == word.to_bytes(size, "little")


def test_an_output_has_room_for_a_longer_struct():
    (buffer,) = blank(dcmi.DieId)._objects.values()

    assert bytes(buffer) == bytes(20 + 1024)
