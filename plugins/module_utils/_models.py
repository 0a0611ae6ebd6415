"""Model names: `h100`, `rtx-4090`, `mi300x`."""

from __future__ import annotations

import re

from ._vendor_table import VENDORS

_MAKER_WORDS = {word for row in VENDORS.values() for word in re.findall(r"[a-z]+", f"{row.name} {row.title}".lower())}
_BRAND_WORDS = {"geforce", "tesla", "instinct", "radeon", "huawei", "mtt", "ppu", "dcu"}


def model_slug(text: str) -> str | None:
    """Lower-case words joined by hyphens, less the leading maker and brand: `GeForce RTX 4090` is `rtx-4090`."""
    words = re.findall(r"[a-z]+[a-z0-9]*|[0-9][a-z0-9]*", text.lower())
    # Single letters stay: the `t` of T-Head is also the `T` of a `T 4`.
    while len(words) > 1 and len(words[0]) > 1 and words[0] in _MAKER_WORDS | _BRAND_WORDS:
        del words[0]
    return "-".join(words) or None


def is_model(wanted: str, model: str | None, name: str | None = None) -> bool:
    """Whether a typed model is this device's model or whole name. Never a prefix: an L4 is not an L40."""
    key = _key(wanted)
    return bool(key) and key in (_key(model or ""), _key(name or ""))


def _key(text: str) -> str:
    return (model_slug(text) or "").replace("-", "")
