---
- name: Make each host's accelerators usable by containers, and keep them so
  hosts: "{{ gpufleet_hosts | default('all', true) }}"
  gather_facts: false
  roles:
    - role: gpufleet.core.provision
