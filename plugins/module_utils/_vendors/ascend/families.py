"""Chip families. The family is the model in the facts, so that it is the same with and without a driver."""

from __future__ import annotations

import re

BY_DEVICE_ID = {
    0xD100: "310",
    0xD105: "310b",
    0xD500: "310p",
    0xD501: "310p",
    0xD801: "910",
    0xD802: "910b",
    0xD803: "910c",
    0xD804: "910b",
    0xD805: "910b",
    0xD806: "950",
}
GENERATIONS = {"910b": "A2", "910c": "A3", "950": "A5"}

_A3_BOARDS = (0x81, 0x83, 0xB0, 0xB1, 0xB2, 0xB3, 0xB4, 0xD1, 0xD3)
# The first match counts. A `910B` without a digit is a first-generation 910.
_BY_NAME = (
    (r"950|910_95", "950"),
    (r"910_93", "910c"),
    (r"310P|I2", "310p"),
    (r".*310B", "310b"),
    (r".*310", "310"),
    (r"(910B|A2G)\d", "910b"),
    (r"910", "910"),
)


def family(chip_name: str | None, board_id: int | None) -> str | None:
    """For a chip with no known PCI id. An A3 may call itself plain `Ascend910`: only its board tells."""
    if board_id in _A3_BOARDS:
        return "910c"
    name = (chip_name or "").removeprefix("Ascend")
    return next((found for pattern, found in _BY_NAME if re.match(pattern, name)), None)
