"""The MTML calls that are used. Every handle is a pointer; none is freed, since the process ends instead."""

from __future__ import annotations

from ctypes import Structure, byref, c_char, c_float, c_int, c_uint, c_uint64, c_void_p, create_string_buffer

from ..._host import Host
from ..asking import Asker, Output, Statuses, blank
from ..native import CallError, load_library, text

STATUSES = Statuses(unsupported=(4,), denied=5, no_driver=(1,), mismatch=(9, 10))

_MEANINGS = {
    1: "the driver is not loaded",
    2: "the driver could not be reached",
    3: "invalid argument",
    4: "not supported",
    5: "no permission",
    6: "the buffer is too small",
    7: "not found",
    8: "out of host memory",
    9: "the driver is too old",
    10: "the driver is too new",
    11: "timeout",
    12: "busy",
    999: "unknown error",
}
_TEXT_BYTES = 128  # more than any of the header's buffer sizes


class PciInfo(Structure):
    _fields_ = (
        ("sbdf", c_char * 32),
        ("segment", c_uint),
        ("bus", c_uint),
        ("device", c_uint),
        ("pciDeviceId", c_uint),
        ("pciSubsystemId", c_uint),
        ("busWidth", c_uint),
        ("pciMaxSpeed", c_float),
        ("pciCurSpeed", c_float),
        ("pciMaxWidth", c_uint),
        ("pciCurWidth", c_uint),
        ("pciMaxGen", c_uint),
        ("pciCurGen", c_uint),
        ("rsvd", c_int * 6),
    )


class MtLinkSpec(Structure):
    _fields_ = (("version", c_uint), ("bandWidth", c_uint), ("linkNum", c_uint), ("rsvd", c_uint * 4))


class DeviceProperty(Structure):
    _fields_ = (
        ("virtCap", c_uint, 1),
        ("virtRole", c_uint, 3),
        ("mpcCap", c_uint, 1),
        ("mpcType", c_uint, 3),
        ("mtLinkCap", c_uint, 1),
        ("rsvd", c_uint, 23),
        ("rsvd2", c_uint),
    )


class MpcProfile(Structure):
    _fields_ = (
        ("id", c_uint),
        ("coreCount", c_uint),
        ("memorySizeMB", c_uint64),
        ("name", c_char * 32),
        ("rsvd", c_uint * 10),
    )


class Handle:
    """One of the library's objects. The handles of one device share an Asker, which collects their failures."""

    def __init__(self, asker: Asker, pointer: c_void_p) -> None:
        self.asker = asker
        self.pointer = pointer

    def get(self, name: str, kind: type[Output], *arguments: object) -> Output | None:
        output = blank(kind)
        return output if self.asker.ask(f"mtml{name}", self.pointer, *arguments, byref(output)) else None

    def number(self, name: str, *arguments: object) -> int | None:
        output = self.get(name, c_int, *arguments)
        return None if output is None else output.value

    def wide_number(self, name: str, *arguments: object) -> int | None:
        output = self.get(name, c_uint64, *arguments)
        return None if output is None else output.value

    def text(self, name: str) -> str | None:
        buffer = create_string_buffer(_TEXT_BYTES + 1)
        return text(buffer.value) if self.asker.ask(f"mtml{name}", self.pointer, buffer, _TEXT_BYTES) else None

    def part(self, name: str, *arguments: object) -> Handle | None:
        """The handle that a call hands out."""
        pointer = self.get(name, c_void_p, *arguments)
        return Handle(self.asker, pointer) if pointer else None

    def anew(self) -> Handle:
        """The same object, with no failures on record."""
        return Handle(Asker(self.asker.library, STATUSES), self.pointer)

    def uuid(self) -> str | None:
        uuid = self.text("DeviceGetUUID")
        return uuid if uuid and uuid.strip("0-") else None

    def serial(self) -> str | None:
        buffer = create_string_buffer(_TEXT_BYTES + 1)
        answered = self.asker.ask("mtmlDeviceGetSerialNumber", self.pointer, _TEXT_BYTES, buffer)  # length first
        return text(buffer.value) if answered else None


def open_mtml(host: Host) -> Handle:
    library, pointer = load_library(host, ("libmtml.so.2", "libmtml.so"), (), _MEANINGS), c_void_p()
    try:
        library.call("mtmlLibraryInit", byref(pointer))
    except CallError as error:
        raise STATUSES.start_failure(error) from error
    return Handle(Asker(library, STATUSES), pointer)
