"""The files whose change calls for a refresh."""

from __future__ import annotations

from typing import Any

from .._cdi.settings import is_among


def watched_paths(options: dict[str, Any], kernel_release: str) -> list[str]:
    """depmod and ldconfig end every driver installation; another tool's new spec may take the place of ours."""
    root = options["root"].rstrip("/")
    others = [directory for directory in options["search_dirs"] if not is_among(directory, [options["spec_dir"]])]
    return [f"{root}/lib/modules/{kernel_release}/modules.dep", f"{root}/etc/ld.so.cache", *others]
