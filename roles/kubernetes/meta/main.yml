---
galaxy_info:
  author: gpufleet.core maintainers
  description: Publish each node's accelerators on Kubernetes, and set up the admission check
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
