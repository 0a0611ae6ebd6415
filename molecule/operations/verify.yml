---
- name: Verify that each workload was stopped, and runs again on its card with the new driver
  hosts: all
  gather_facts: false
  tasks:
    - name: Find that nothing ran during the maintenance
      ansible.builtin.raw: test -e /run/during-maintenance && ! test -s /run/during-maintenance
      changed_when: false

    - name: List the container's nodes and libraries
      ansible.builtin.raw: "{{ gpufleet_engine }} exec {{ gpufleet_workload.name }} find / /dev -xdev"
      register: seen
      changed_when: false

    - name: Check them
      ansible.builtin.assert:
        quiet: true
        that:
          - expected_files | difference(seen.stdout_lines) == []
          - other_cards_nodes | intersect(seen.stdout_lines) == []
