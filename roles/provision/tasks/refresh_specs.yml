---
# For other roles: the specs exactly as provisioning writes them, with no other change.
- name: Find the engines
  ansible.builtin.import_tasks: engines.yml
  vars:
    __gpufleet_provision_configure: false

- name: Write the CDI specs
  ansible.builtin.import_tasks: specs.yml
