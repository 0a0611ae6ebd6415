---
galaxy_info:
  author: gpufleet.core maintainers
  description: Write a page, a spreadsheet and JSON about the fleet's accelerators
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
