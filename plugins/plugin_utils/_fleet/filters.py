"""What the filters share."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ansible.errors import AnsibleFilterError

from ...module_utils._errors import GpufleetError


@contextlib.contextmanager
def filter_errors() -> Iterator[None]:
    try:
        yield
    except GpufleetError as error:
        raise AnsibleFilterError(str(error)) from None
