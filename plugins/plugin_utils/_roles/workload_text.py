"""A workload from the text of a survey. The text may hold secrets, so no message repeats it."""

from __future__ import annotations

import contextlib
import json
from typing import Any

import yaml
from ansible.module_utils.common.validation import check_type_dict

from ...module_utils._errors import OptionError

OPTION = "gpufleet_workload"

_MAX_CHARACTERS = 256 * 1024
_NULL = "tag:yaml.org,2002:null"
_TYPED = ("tolerations", "kubeconfig")  # passed on as they are, so their numbers and flags must be real ones
_AS_JSON = """On a command line, pass it as JSON: -e '{"gpufleet_workload": {"name": "job", "image": "IMAGE"}}'."""


def read_workload_text(text: str) -> Any:
    """JSON, YAML or `key=value` pairs. Values stay as they were typed: `1.10`, `no` and `22:22` are not converted."""
    if len(text) > _MAX_CHARACTERS:
        raise OptionError(OPTION, f"is longer than {_MAX_CHARACTERS} characters. Put data in a volume.")
    text = str(text).removeprefix("\ufeff")
    try:
        with contextlib.suppress(ValueError):  # first, since YAML refuses the tabs that JSON allows
            return json.loads(text, parse_float=str, object_pairs_hook=_mapping)
        return _from_yaml(text)
    except (yaml.YAMLError, TypeError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise OptionError(
            OPTION, f"cannot be read as YAML or JSON{place}. Check quotes and indentation, and use no tabs. {_AS_JSON}"
        ) from None


def _from_yaml(text: str) -> Any:
    root = yaml.compose(text, Loader=yaml.SafeLoader)
    if isinstance(root, yaml.ScalarNode):
        return check_type_dict(root.value)
    if not isinstance(root, yaml.MappingNode):
        return []
    return _mapping([(key.value, _option(key.value, node)) for key, node in root.value])


def _option(name: str, node: yaml.Node) -> Any:
    if node.tag == _NULL:
        return None
    return yaml.safe_load(yaml.serialize(node)) if name in _TYPED else _as_typed(node, set())


def _as_typed(node: yaml.Node, seen: set[int]) -> Any:
    if isinstance(node, yaml.ScalarNode):
        return node.value
    if id(node) in seen:
        raise OptionError(OPTION, "repeats a list or mapping through a YAML alias. Write it out.")
    seen.add(id(node))
    if isinstance(node, yaml.SequenceNode):
        return [_as_typed(item, seen) for item in node.value]
    return _mapping([(key.value, _as_typed(item, seen)) for key, item in node.value])


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = {}
    for key, value in pairs:
        if key in mapping:
            raise OptionError(OPTION, f"gives {key} twice. Keep one of the two.")
        mapping[key] = value
    return mapping
