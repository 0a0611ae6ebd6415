"""The argument spec of cdi_spec, which the refresh unit's options follow too."""

from __future__ import annotations

from typing import Any

from ansible.module_utils.common.parameters import env_fallback

from .directories import DEFAULT_SEARCH_DIRS
from .settings import HOOKS, ON_CONFLICT, STATES

SPEC_OPTIONS: dict[str, dict[str, Any]] = {
    "state": {"type": "str", "choices": STATES, "default": "present"},
    "vendors": {"type": "list", "elements": "str"},
    "spec_dir": {"type": "path", "default": "/etc/cdi"},
    "search_dirs": {"type": "list", "elements": "path", "default": list(DEFAULT_SEARCH_DIRS)},
    "kinds": {"type": "dict"},
    "max_version": {"type": "str"},
    "hooks": {"type": "str", "choices": HOOKS, "default": "auto"},
    "create_nodes": {"type": "bool", "default": True},
    "on_conflict": {"type": "str", "choices": ON_CONFLICT, "default": "defer"},
    "timeout": {"type": "float", "default": 60},
    "root": {"type": "path", "default": "/", "fallback": (env_fallback, ["GPUFLEET_ROOT"])},
}
