---
- name: Provision
  ansible.builtin.import_playbook: ../../playbooks/provision.yml
