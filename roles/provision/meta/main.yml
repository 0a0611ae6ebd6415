---
galaxy_info:
  author: gpufleet.core maintainers
  description: Make each host's accelerators usable by containers, and keep them so
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
