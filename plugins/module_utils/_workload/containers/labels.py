"""The labels by which a container is ours, and holds its devices."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import NamedTuple

from ..._errors import FormatError
from ..recorded import FORMAT, NAME_LABEL, REQUEST_LABEL, encode, read_stored
from ..request import LABEL_PREFIX, Request

DEVICES_LABEL = LABEL_PREFIX + "devices"

SUCCESSOR_SUFFIX = ".gpufleet-next"


class Placed(NamedTuple):
    names: list[str]  # by index, or as the task gave them
    given: list[str]  # to the engine
    uuids: list[str]
    exclusive: bool = False

    @property
    def tokens(self) -> frozenset[str]:
        return frozenset((*self.given, *self.uuids))


def successor_name(name: str) -> str:
    """A replacement's name while the container that it replaces is still there."""
    return name + SUCCESSOR_SUFFIX


def workload_name(container_name: str, labels: Mapping[str, str]) -> str | None:
    """None unless it is ours. The labels alone do not show that: they are copied into images made from a container."""
    name = labels.get(NAME_LABEL)
    return name if name and container_name in (name, successor_name(name)) else None


def labels_for(name: str, request: Request, placed: Placed) -> dict[str, str]:
    devices = json.dumps({"format": FORMAT, "devices": placed._asdict()}, separators=(",", ":"))
    return {**request.labels, NAME_LABEL: name, REQUEST_LABEL: encode(request), DEVICES_LABEL: devices}


def read_placed(name: str, labels: Mapping[str, str]) -> Placed:
    what = f"The list of devices recorded with {name}"
    stored = read_stored(labels.get(DEVICES_LABEL, ""), "devices", dict, what)
    lists = [stored.get(key) for key in ("names", "given", "uuids")]
    if not all(isinstance(each, list) and all(isinstance(item, str) for item in each) for each in lists):
        raise FormatError(f"{what} is damaged. Remove the workload with the engine's own tool.")
    return Placed(stored["names"], stored["given"], stored["uuids"], bool(stored.get("exclusive")))
