---
- name: Write a page, a spreadsheet and JSON about the fleet's accelerators
  hosts: "{{ gpufleet_hosts | default('all', true) }}"
  gather_facts: false
  roles:
    - role: gpufleet.core.report
