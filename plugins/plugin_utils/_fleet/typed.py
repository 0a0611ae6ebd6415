"""Values as people type them and surveys send them. An empty string is always "not set"."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import yaml
from ansible.module_utils.common.validation import check_type_dict
from ansible.module_utils.parsing.convert_bool import boolean

from ...module_utils._errors import OptionError


def is_unset(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def plain(value: Any) -> Any:
    """A copy made of dicts and lists. Ansible's own containers do work at every access."""
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    return value


def parse_flag(option: str, value: object) -> bool:
    if is_unset(value):
        return False
    try:
        return bool(boolean(value))
    except TypeError:
        raise OptionError(option, f"{value!r} is neither true nor false. Write true or false.") from None


def parse_count(option: str, value: object) -> int:
    whole, _point, fraction = str(value).strip().partition(".")
    if not whole.isdecimal() or len(whole) > 9 or fraction.strip("0"):
        raise OptionError(option, f"{value!r} is not a whole number. Write it like 8.")
    return int(whole)


def parse_structure(option: str, value: object) -> Any:
    """A dictionary or list, from one or from its JSON, YAML or `key=value` text. Text yields only strings as leaves."""
    if not isinstance(value, str):
        return plain(value)
    try:
        # The base loader keeps `550.90` from turning into the number 550.9. YAML refuses the tabs that JSON allows.
        parsed = yaml.load(value.expandtabs(), Loader=yaml.BaseLoader)
        return check_type_dict(parsed) if isinstance(parsed, str) and parsed else parsed
    except (yaml.YAMLError, TypeError, ValueError) as error:
        cause = " ".join(str(getattr(error, "problem", None) or "it has no keys").split())
        raise OptionError(
            option,
            f"cannot read {value.strip()!r} as JSON, YAML or key=value pairs: {cause}. "
            'On a command line, pass it as JSON: -e \'{"name": {"key": "value"}}\'.',
        ) from None
