---
- name: Publish each node's accelerators on Kubernetes, and set up the admission check
  hosts: "{{ gpufleet_hosts | default('all', true) }}"
  gather_facts: false
  roles:
    - role: gpufleet.core.kubernetes
