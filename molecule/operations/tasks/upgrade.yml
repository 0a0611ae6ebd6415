---
- name: Note what runs during the maintenance
  ansible.builtin.raw: "{{ gpufleet_engine }} ps --quiet >/run/during-maintenance"
  changed_when: true

- name: Upgrade the simulated driver
  ansible.builtin.import_tasks: ../../lab/tasks/fleet.yml
  vars:
    fleet_command: [upgrade, "{{ gpufleet_root }}"]
  when: gpufleet_expect.vendor == 'nvidia'
