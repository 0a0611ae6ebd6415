"""The few facts of a shared library's ELF headers that decide where it goes in a container."""

from __future__ import annotations

import mmap
import struct
from typing import NamedTuple

_TRIPLETS = {62: "x86_64-linux-gnu", 183: "aarch64-linux-gnu"}
_FILE_HEADER = struct.Struct("<4sB13xH12xQ14xHH")  # magic, class, machine; segment table: offset, item size, count
_SEGMENT = struct.Struct("<I4xQQ8xQ")  # type, offset, address, size
_DYNAMIC_ITEM = struct.Struct("<qQ")
_CLASS_64 = 2
_LOAD, _DYNAMIC = 1, 2
_STRING_TABLE, _SONAME = 5, 14


class Elf(NamedTuple):
    is_32_bit: bool = False
    triplet: str | None = None
    soname: str | None = None


def read_elf(path: str) -> Elf:
    """Nothing is known of a file that is not a sound ELF file."""
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as image:
            magic, width, machine, table, item_size, count = _FILE_HEADER.unpack_from(image)
            if magic != b"\x7fELF":
                return Elf()
            if width != _CLASS_64:
                return Elf(is_32_bit=True)
            segments = [_SEGMENT.unpack_from(image, table + number * item_size) for number in range(count)]
            return Elf(False, _TRIPLETS.get(machine), _soname(image, segments))
    except (OSError, ValueError, OverflowError, struct.error):
        return Elf()


def _soname(image: mmap.mmap, segments: list[tuple[int, ...]]) -> str | None:
    items: dict[int, int] = {}
    for kind, offset, _, size in segments:
        if kind == _DYNAMIC:
            items.update(_DYNAMIC_ITEM.iter_unpack(image[offset : offset + size]))
    if _SONAME not in items or _STRING_TABLE not in items:
        return None
    wanted = items[_STRING_TABLE] + items[_SONAME]
    for kind, offset, address, size in segments:
        if kind == _LOAD and address <= wanted < address + size:
            start = offset + wanted - address
            name = image[start : start + 255].partition(b"\0")[0].decode()
            return name if "/" not in name else None
    return None
