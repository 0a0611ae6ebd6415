# Copyright (c) 2026, the gpufleet.core maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  root:
    description:
      - The directory below which C(sys), C(proc), C(dev) and the driver's files are read and vendor libraries are loaded.
      - Use it for a host that is mounted into a container, or for a driver container.
      - If not given, the environment variable E(GPUFLEET_ROOT) is used.
    type: path
    default: /
"""
