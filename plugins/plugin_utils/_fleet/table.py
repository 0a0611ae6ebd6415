"""Text for a terminal."""

from __future__ import annotations

from collections.abc import Sequence

_MAX_CELL = 44


def printable(text: str) -> str:
    """Text from a host can hold line breaks and escape sequences."""
    return text if text.isprintable() else "".join(each if each.isprintable() else " " for each in text)


def text_table(rows: Sequence[Sequence[object]]) -> list[str]:
    """Aligned lines. None is shown as `?`."""
    cells = [[_shortened(printable("?" if value is None else str(value))) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip() for row in cells]


def _shortened(text: str) -> str:
    return text if len(text) <= _MAX_CELL else f"{text[: _MAX_CELL - 3]}..."
