---
galaxy_info:
  author: gpufleet.core maintainers
  description: Drain hosts in batches, run the site's tasks, verify and restore
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
