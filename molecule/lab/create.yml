---
- name: Start the scenario's hosts in the lab
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Start them, and write their inventory
      ansible.builtin.import_tasks: tasks/fleet.yml
      vars:
        fleet_command: [start, "{{ molecule_scenario_directory | basename }}"]
