---
- name: End the scenario's lab
  hosts: localhost
  gather_facts: false
  tasks:
    - name: End it
      ansible.builtin.import_tasks: tasks/fleet.yml
      vars:
        fleet_command: [stop]
