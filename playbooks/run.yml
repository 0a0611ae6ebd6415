---
- name: Run one workload on each host
  hosts: "{{ gpufleet_hosts | default('all', true) }}"
  gather_facts: false
  roles:
    - role: gpufleet.core.run
