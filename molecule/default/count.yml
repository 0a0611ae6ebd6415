---
# Each start of a host's interpreter adds a line to /run/modules.
- name: Count modules
  hosts: healthy
  gather_facts: false
  tasks:
    - name: Set the tally aside, without running a module
      ansible.builtin.raw: mv /run/modules /run/modules-{{ counted }}
      changed_when: false
