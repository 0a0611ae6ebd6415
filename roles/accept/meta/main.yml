---
galaxy_info:
  author: gpufleet.core maintainers
  description: Hold each host's accelerators against an expectation and a baseline
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
