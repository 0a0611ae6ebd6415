---
- name: Hold each host's accelerators against an expectation and a baseline
  hosts: "{{ gpufleet_hosts | default('all', true) }}"
  gather_facts: false
  roles:
    - role: gpufleet.core.accept
