# Copyright (c) 2026, the gpufleet.core maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
name: select_accelerators
short_description: Choose accelerators from the facts
version_added: 1.0.0
author:
  - gpufleet.core maintainers (@gpufleet)
description:
  - Applies the placement rules of M(gpufleet.core.gpu_workload) to the facts, for use with another container module.
  - It fails, with the cause, rather than return fewer devices than were asked for.
  - It sees no containers and keeps no cursor, so the same facts give the same devices. Name busy ones in O(exclude).
  - Gather the facts with C(usage) to skip sick devices, and with C(topology) for the best-connected set.
positional: gpus
options:
  _input:
    description: The C(accelerators) fact of M(gpufleet.core.accelerator_facts).
    type: dict
    required: true
  gpus:
    description: How many devices, or V(all). By default 1. Several are of one vendor and model.
    type: raw
  vendor:
    description: Take only this vendor's devices. This or O(model) is required where several vendors could serve.
    type: str
  model:
    description: Take only this model, such as V(h100).
    type: str
  min_memory:
    description: Take only devices with this much memory, within 7 %, such as V(80G). A bare number is MiB.
    type: str
  partition:
    description: Take partitions of this profile, or V(any), instead of whole devices.
    type: str
  exclude:
    description: Devices never to take, by index, UUID, PCI address or CDI name. A string is split at commas.
    type: list
    elements: str
  attribute:
    description: The fact to return for each device, such as V(uuid), V(index) or V(device_nodes).
    type: str
    default: cdi_name
"""

EXAMPLES = r"""
- name: Read the inventory, with health and links
  gpufleet.core.accelerator_facts:
    usage: true
    topology: true

- name: Show the CDI names of two well-connected cards with 40 GiB or more
  ansible.builtin.debug:
    msg: "{{ ansible_facts.accelerators | gpufleet.core.select_accelerators(gpus=2, min_memory='40G') }}"

- name: Show the UUIDs of all cards but the first
  ansible.builtin.debug:
    msg: "{{ ansible_facts.accelerators | gpufleet.core.select_accelerators('all', exclude=[0], attribute='uuid') }}"
"""

RETURN = r"""
_value:
  description: O(attribute) of each chosen device, in the host's order.
  type: list
  elements: raw
  sample: [nvidia.com/gpu=0, nvidia.com/gpu=1]
"""

from collections.abc import Callable, Mapping
from typing import Any

from ansible.errors import AnsibleFilterError

from ansible_collections.gpufleet.core.plugins.module_utils._errors import GpufleetError, OptionError
from ansible_collections.gpufleet.core.plugins.module_utils._placement.choose import choose, choose_on_wsl
from ansible_collections.gpufleet.core.plugins.module_utils._placement.units import units_of
from ansible_collections.gpufleet.core.plugins.module_utils._placement.wanted import parse_wanted

_FILTERS = ("vendor", "model", "min_memory", "partition", "exclude")


def select_accelerators(facts: Any, gpus: Any = None, attribute: str = "cdi_name", **filters: Any) -> list[Any]:
    try:
        return _select(facts, attribute, {"gpus": gpus, **filters})
    except GpufleetError as error:
        raise AnsibleFilterError(f"select_accelerators: {error}") from error


def _select(facts: Any, attribute: str, options: dict[str, Any]) -> list[Any]:
    for unknown in options.keys() - {"gpus", *_FILTERS}:
        raise OptionError(unknown, f"is not an option. Choose from: gpus, {', '.join(_FILTERS)}, attribute.")
    if not isinstance(facts, Mapping) or "devices" not in facts:
        raise GpufleetError("The input is not the accelerators fact. Give ansible_facts.accelerators.")
    wanted, units = parse_wanted(options), units_of(facts)
    if wanted.count == 0:
        return []
    on_wsl = facts.get("wsl") and units
    chosen = choose_on_wsl(units, wanted) if on_wsl else choose(units, wanted, topology=facts.get("topology")).units
    records = [{**unit.device, **unit.facts} for unit in chosen]
    if attribute not in records[0]:
        raise OptionError(
            "attribute", f"{attribute!r} is not a fact of a device. Choose from: {', '.join(records[0])}."
        )
    values = [record[attribute] for record in records]
    # On WSL2 all cards have one name.
    return list(dict.fromkeys(values)) if attribute == "cdi_name" else values


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"select_accelerators": select_accelerators}
