"""What the refresh unit runs: the code of cdi_spec, with no Ansible."""

from __future__ import annotations

import sys
from typing import Any

from .._cdi.sync import sync_specs
from .._errors import GpufleetError


def main(options: dict[str, Any]) -> int:
    if sys.argv[1:] not in ([], ["--check"]):
        print(f"Usage: {sys.argv[0]} [--check]\nRefreshes nodes and CDI specs with {options}", file=sys.stderr)
        return 2
    check_mode = bool(sys.argv[1:])
    try:
        result, failure = sync_specs(**options, check_mode=check_mode), None
    except GpufleetError as error:
        result, failure = error.result, str(error)
    for problem in result.get("problems", ()):
        print(f"Warning: {problem['message']}", file=sys.stderr)
    if result.get("changed"):
        print(f"{'Stale' if check_mode else 'Refreshed'}:\n{result['diff']['prepared']}", end="")
    elif not failure:
        print("Nodes and specs are current.")
    if failure:
        print(failure, file=sys.stderr)
    return int(bool(failure or (check_mode and result["changed"])))
