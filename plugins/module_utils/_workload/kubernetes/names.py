"""What a workload's objects are called, and the marks by which we know them as ours."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..._errors import OptionError
from ..recorded import NAME_LABEL
from ..request import LABEL_PREFIX

RUN_LABEL = LABEL_PREFIX + "run"  # tells a workload's Pods from those of an earlier one of that name
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"

_LONGEST = 63
_WORD = r"[a-z0-9]([a-z0-9-]*[a-z0-9])?"
_SUBDOMAIN = rf"{_WORD}(\.{_WORD})*"
_LABEL_WORD = r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"


class Names(NamedTuple):
    typed: str
    namespace: str

    @property
    def controller(self) -> str:
        """The Job or Deployment."""
        return _fitted(self.typed, _SUBDOMAIN)

    @property
    def container(self) -> str:
        return _fitted(self.typed, _WORD)

    @property
    def service(self) -> str:
        return _fitted(self.typed, rf"(?=[a-z]){_WORD}")

    @property
    def env_secret(self) -> str:
        return f"{self.controller}-env"

    @property
    def pull_secret(self) -> str:
        return f"{self.controller}-pull"

    @property
    def selector(self) -> str:
        return f"{NAME_LABEL}={self.controller}"

    def owns(self, item: Mapping[str, Any]) -> bool:
        return bool(labels_of(item).get(NAME_LABEL) == self.controller)


def labels_of(item: Mapping[str, Any]) -> dict[str, str]:
    return item["metadata"].get("labels") or {}


def parse_namespace(typed: str | None) -> str:
    namespace = (typed or "").strip() or "default"
    if len(namespace) > _LONGEST or not re.fullmatch(_WORD, namespace):
        raise OptionError("namespace", f"{typed!r} cannot name a namespace. Use up to 63 of a-z, 0-9 and hyphens.")
    return namespace


def check_labels(option: str, labels: Mapping[str, str]) -> None:
    for key, value in labels.items():
        if not re.fullmatch(rf"({_SUBDOMAIN}/)?{_LABEL_WORD}", key) or not re.fullmatch(f"({_LABEL_WORD})?", value):
            raise OptionError(
                option,
                f"Kubernetes does not take {key}={value!r} as a label. Use up to 63 letters, digits and _.- "
                "with a letter or digit at each end.",
            )


def _fitted(name: str, pattern: str) -> str:
    """The name, where Kubernetes takes it. Else a likeness, with a digest that keeps `a_b` apart from `A.b`."""
    if len(name) <= _LONGEST and re.fullmatch(pattern, name):
        return name
    digest = hashlib.sha256(name.encode()).hexdigest()[:8]
    likeness = re.sub(r"[^a-z0-9]+", "-", name.lower() if name[0].isalpha() else f"w-{name.lower()}")
    return f"{likeness[: _LONGEST - len(digest) - 1].rstrip('-')}-{digest}"
